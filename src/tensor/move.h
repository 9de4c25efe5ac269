/* Moving elements of any dtype. Plain ones move by their width alone, on up to `threads` threads,
 * and cannot fail; strings and objects are assigned one by one. Strides count elements. What is
 * read never overlaps what is written, and nothing here checks bounds. */
#ifndef TENON_TENSOR_MOVE_H
#define TENON_TENSOR_MOVE_H

#include "tensor/tensor.h"

/* Room to split each of a tensor's axes in two. */
enum { TN_MAX_MOVE_AXES = 2 * TN_MAX_RANK };

typedef struct tn_move_axis {
  int64_t size;
  int64_t to_stride;   /* Positive. */
  int64_t from_stride; /* Zero repeats, and a negative one reverses. */
} tn_move_axis;

/* A strided copy: a nest of loops, in any order, that writes no element twice. Slicing, reversing,
 * tiling, broadcasting and transposing are all such nests. */
typedef struct tn_move {
  tn_dtype dtype;
  void *to;
  const void *from;
  int rank;
  tn_move_axis axes[TN_MAX_MOVE_AXES];
} tn_move;

/* Starts a move of one element. */
static inline void tn_move_init(tn_move *move, tn_dtype dtype, void *to, const void *from) {
  move->dtype = dtype;
  move->to = to;
  move->from = from;
  move->rank = 0;
}

static inline void tn_move_add_axis(tn_move *move, int64_t size, int64_t to_stride,
                                    int64_t from_stride) {
  move->axes[move->rank++] = (tn_move_axis){size, to_stride, from_stride};
}

/* Reorders and collapses the loops, and tiles them where they transpose. */
tn_status *tn_move_run(int threads, const tn_move *move);

/* The strides of a dense, row-major tensor. */
void tn_dense_strides(const tn_shape *shape, int64_t strides[TN_MAX_RANK]);

/* Copies a box of the given extent, with a stride for each of its axes on either side. */
tn_status *tn_copy_box(int threads, tn_dtype dtype, const tn_shape *extent, void *to,
                       const int64_t *to_strides, const void *from, const int64_t *from_strides);

/* Copies `rows` runs of `columns` adjacent elements. */
tn_status *tn_copy_rows(int threads, tn_dtype dtype, int64_t rows, int64_t columns, void *to,
                        int64_t to_stride, const void *from, int64_t from_stride);

/* Assigns one element to each of `count`. */
tn_status *tn_fill_elements(int threads, tn_dtype dtype, void *to, const void *element,
                            int64_t count);

/* Axis i of the result is axis order[i] of `from`. `to` has room for as many elements. */
tn_status *tn_transpose(int threads, const tn_tensor *from, const int *order, void *to);

/* Whether that transpose leaves every element where it is, so that a reshape will do. */
bool tn_transpose_is_reshape(const tn_shape *shape, const int *order);

/* Repeats `from` to fill `to`, a shape that it broadcasts to. */
tn_status *tn_broadcast_elements(int threads, const tn_tensor *from, tn_tensor *to);

#endif
