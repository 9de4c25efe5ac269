/* What the array ops share. Most of them work out their result's shape in one function that accepts
 * partial shapes, and so serves both the shape function and the kernel. */
#ifndef TENON_OPS_ARRAY_COMMON_H
#define TENON_OPS_ARRAY_COMMON_H

#include <inttypes.h>

#include "base/integer.h"
#include "kernel/op.h"
#include "tensor/move.h"

/* Arithmetic on dimensions that may be unknown. Each fails on overflow or a negative result. */
tn_status *tn_dim_add(int64_t a, int64_t b, int64_t *sum);
tn_status *tn_dim_subtract(int64_t a, int64_t b, int64_t *difference);
tn_status *tn_dim_multiply(int64_t a, int64_t b, int64_t *product);
tn_status *tn_dim_divide(int64_t a, int64_t divisor, int64_t *quotient); /* Without remainder. */

/* Gives a shape that rank, or fails if it has another. TN_UNKNOWN_RANK asks for nothing. */
tn_status *tn_shape_require_rank(tn_shape *shape, int64_t rank);

/* Fails unless an input may be a vector. */
tn_status *tn_infer_length(const tn_infer *c, int index, int64_t *length);

/* Fails unless an input may have the shape `pattern`, such as TN_SHAPE(TN_UNKNOWN_DIM, 4). The
 * optional `shape` gets what the two know together. */
tn_status *tn_infer_like(const tn_infer *c, int index, const tn_shape *pattern, tn_shape *shape);

/* The same check of a tensor. `what` names it in the message. */
tn_status *tn_check_like(const tn_tensor *tensor, const tn_shape *pattern, const char *what);

/* Sets an output to so many unknown dimensions; leaves it alone for TN_UNKNOWN_RANK. */
tn_status *tn_infer_set_rank(tn_infer *c, int index, int64_t rank);

/* A whole shape function: two vectors give two vectors. */
tn_status *tn_infer_two_vectors(tn_infer *c);

tn_status *tn_check_not_negative(const tn_tensor *numbers, const char *what);

/* An integer input that holds one element, at whatever rank. */
tn_status *tn_input_single_int(const tn_call *c, int index, const char *what, int64_t *value);

/* A vector with one element for each of `rank` axes. */
tn_status *tn_input_per_axis(const tn_call *c, int index, int rank, const char *what,
                             const tn_tensor **input);

/* A new output that starts as a copy of `source`: `source` itself, if that is a reusable input. */
tn_status *tn_output_copy_of(tn_call *c, int index, const tn_tensor *source, tn_tensor **out);

/* Zero, empty or NULL, whatever the dtype. */
extern const tn_string tn_zero_element;

/* For gradients: all the elements as a vector, and their sum. */
tn_value tn_emit_flat(tn_grad *g, tn_value value);
tn_value tn_emit_total(tn_grad *g, tn_value value);

/* Parts of int32 vectors. */
tn_value tn_emit_element(tn_grad *g, tn_value vector, int64_t index);
tn_value tn_emit_prefix(tn_grad *g, tn_value vector, tn_value length); /* `length` is a scalar. */

/* The positions 0, 1, 2... laid out in a shape; *count is their number. */
tn_value tn_emit_positions(tn_grad *g, tn_value shape, tn_value *count);

#endif
