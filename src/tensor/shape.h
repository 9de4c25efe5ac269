/* Shapes. A tensor's is complete; during inference the rank or any dimension may be TN_UNKNOWN_DIM.
 */
#ifndef TENON_TENSOR_SHAPE_H
#define TENON_TENSOR_SHAPE_H

#include <stdbool.h>
#include <stdint.h>

#include "base/status.h"

enum { TN_MAX_RANK = 16, TN_UNKNOWN_DIM = -1, TN_UNKNOWN_RANK = -1 };

/* Zeroed, it is a scalar's. */
typedef struct tn_shape {
  int rank;
  int64_t dims[TN_MAX_RANK];
} tn_shape;

extern const tn_shape tn_scalar_shape;
extern const tn_shape tn_unknown_shape;

/* A pointer to a temporary that lasts to the end of the block: TN_SHAPE(rows, columns). */
#define TN_SHAPE(...) (&(const tn_shape){TN_COUNT(((const int64_t[]){__VA_ARGS__})), {__VA_ARGS__}})

/* These fail past TN_MAX_RANK. */
tn_status *tn_shape_from_dims(const int64_t *dims, int64_t rank, tn_shape *shape);
tn_status *tn_shape_of_unknown_dims(int64_t rank, tn_shape *shape);
tn_status *tn_shape_append(tn_shape *shape, int64_t dim);
tn_status *tn_shape_insert(tn_shape *shape, int axis, int64_t dim);

/* Appends from->dims[begin, end). Both ranks are known. */
tn_status *tn_shape_extend(tn_shape *shape, const tn_shape *from, int begin, int end);
void tn_shape_remove(tn_shape *shape, int axis);

bool tn_shape_equal(const tn_shape *a, const tn_shape *b);
bool tn_shape_is_known(const tn_shape *shape); /* The rank and every dimension. */
bool tn_shape_compatible(const tn_shape *a, const tn_shape *b);

/* The element count. Fails on a negative dimension, and if the product of the nonzero dimensions
 * overflows; so no product of a tensor's dimensions does. */
tn_status *tn_shape_count(const tn_shape *shape, int64_t *count);

/* The product of dims[begin, end), or TN_UNKNOWN_DIM if one is unknown or it overflows. */
int64_t tn_shape_product(const tn_shape *shape, int begin, int end);

/* Add what `other` knows to the first argument, or fail if they contradict each other. */
tn_status *tn_dim_merge(int64_t *dim, int64_t other);
tn_status *tn_shape_merge(tn_shape *shape, const tn_shape *other);

/* Keeps only what both shapes agree on. */
void tn_shape_relax(tn_shape *shape, const tn_shape *other);

/* NumPy's rule, for partial shapes too. `result` may be either argument. */
tn_status *tn_shape_broadcast(const tn_shape *a, const tn_shape *b, tn_shape *result);

/* Checks an axis in [-rank, rank) and makes it non-negative. */
tn_status *tn_resolve_axis(int64_t axis, int rank, int *resolved);

/* "[2,?,3]", for messages:  tn_invalid("got %s", tn_shape_text(shape).text). */
typedef struct tn_shape_string {
  char text[TN_MAX_RANK * 21 + 3];
} tn_shape_string;

tn_shape_string tn_shape_text(const tn_shape *shape);

#endif
