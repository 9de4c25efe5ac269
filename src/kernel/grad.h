/* What a gradient is written against. The same function serves graphs, where emitting an op adds a
 * node, and eager tapes, where it runs the op.
 *
 * The first failure sticks to `g`: later emits give NULL, and tn_grad_set returns the failure. So a
 * gradient checks nothing until its end. Values and shapes last until the gradient returns. */
#ifndef TENON_KERNEL_GRAD_H
#define TENON_KERNEL_GRAD_H

#include "graph/attr.h"

typedef struct tn_grad tn_grad;
typedef struct tn_symbol *tn_value; /* A node's output, or an eager tensor. */

typedef struct tn_values {
  const tn_value *items;
  int count;
} tn_values;

#define TN_VALUES(...) \
  ((tn_values){(const tn_value[]){__VA_ARGS__}, TN_COUNT(((const tn_value[]){__VA_ARGS__}))})

/* The op being differentiated. */
const char *tn_grad_op_name(const tn_grad *g);
tn_attrs tn_grad_attrs(const tn_grad *g);
int tn_grad_input_count(const tn_grad *g);
int tn_grad_output_count(const tn_grad *g);

/* Names the computation of gradients that this is part of, where a graph may hold several. */
const char *tn_grad_source(const tn_grad *g);

/* Its values. Unless `grad_keeps` lists one, only its dtype and shape may be asked for, by the
 * three functions below and by tn_emit_shape and tn_emit_zeros_like. */
tn_value tn_grad_input(tn_grad *g, int index);
tn_value tn_grad_output(tn_grad *g, int index);

tn_dtype tn_value_dtype(tn_value value);
const tn_shape *tn_value_shape(tn_value value);     /* As far as it is known now. */
const tn_tensor *tn_value_constant(tn_value value); /* NULL unless it is known now. */

/* The dtype of its gradient: of a handle, that of its variable, or TN_NO_DTYPE if it is unknown. */
tn_dtype tn_value_gradient_dtype(tn_value value);

/* The gradient arriving at an output; zeros if none does. */
tn_value tn_grad_upstream(tn_grad *g, int index);
bool tn_grad_has_upstream(const tn_grad *g, int index);

/* Whether anyone wants the gradient of an input. Skip the work for those that nobody does. */
bool tn_grad_wanted(const tn_grad *g, int index);

/* Gives an input its gradient; an input that is given none has none. */
tn_status *tn_grad_set(tn_grad *g, int index, tn_value gradient);

/* The same for a gradient that is zero but for some rows, which may repeat: `gradient` holds one
 * for each element of `rows`. It stays so for as long as it can, and costs nothing for the other
 * rows. */
tn_status *tn_grad_set_rows(tn_grad *g, int index, tn_value gradient, tn_value rows);

/* Applies an op and gives its first output. Attrs that the inputs imply (types, list lengths) and
 * defaults are filled in. Attrs that the op does not have are ignored, so tn_grad_attrs(g) can be
 * passed on as they are. */
tn_value tn_emit(tn_grad *g, const char *op_name, tn_values inputs, tn_attrs attrs);
tn_value tn_emit1(tn_grad *g, const char *op_name, tn_value a);
tn_value tn_emit2(tn_grad *g, const char *op_name, tn_value a, tn_value b);
tn_value tn_emit3(tn_grad *g, const char *op_name, tn_value a, tn_value b, tn_value c);

/* Another output of the op whose first is `first`. */
tn_value tn_emitted_output(tn_grad *g, tn_value first, int index);

/* `value`, but live only if `predicate` is `side`: one output of a Switch. */
tn_value tn_emit_side(tn_grad *g, tn_value value, tn_value predicate, bool side);

/* Constants: a scalar of any numeric dtype, an int32 scalar, an int32 vector. */
tn_value tn_emit_scalar(tn_grad *g, tn_dtype dtype, double value);
tn_value tn_emit_int(tn_grad *g, int64_t value);
tn_value tn_emit_ints(tn_grad *g, const int64_t *values, int count);
tn_value tn_emit_tensor(tn_grad *g, const tn_tensor *tensor);

tn_value tn_emit_shape(tn_grad *g, tn_value value); /* In int32. */
tn_value tn_emit_zeros_like(tn_grad *g, tn_value value);

/* The shape of a value's gradient, and zeros that serve as a gradient of that dtype. */
tn_value tn_emit_gradient_shape(tn_grad *g, tn_value value);
tn_value tn_emit_zero_gradient(tn_grad *g, tn_value value, tn_dtype dtype);

tn_value tn_emit_cast(tn_grad *g, tn_value value, tn_dtype dtype); /* Nothing, if it has it. */
tn_value tn_emit_conj(tn_grad *g, tn_value value);                 /* Nothing, if it is real. */

/* Sums `gradient` over the axes along which `operand` was broadcast to the gradient's shape. */
tn_value tn_emit_unbroadcast(tn_grad *g, tn_value gradient, tn_value operand);

/* Zeroed memory that lasts until the gradient returns. NULL means failure, which has stuck. */
void *tn_grad_scratch(tn_grad *g, int count, size_t item_bytes);

/* Hands over the failure that has stuck, if any. */
tn_status *tn_grad_status(tn_grad *g);

/* A whole gradient function: each output's gradient passes to the input of the same index. */
tn_status *tn_grad_identity(tn_grad *g);

#endif
