/* The reduction driver. It combines elements in a tree, so that long sums stay accurate, and the
 * shapes alone decide the tree: results do not depend on the number of threads. */
#ifndef TENON_TENSOR_REDUCE_H
#define TENON_TENSOR_REDUCE_H

#include "tensor/elementwise.h"

/* Reduces each of `rows` adjacent rows of `width` >= 1 elements to one element. */
typedef void tn_fold_loop(const void *input, int64_t rows, int64_t width, void *output);

typedef struct tn_reducer {
  const tn_binary *combine;
  tn_fold_loop *folds[TN_LOOP_TYPES];
  double identity; /* An infinity stands for an integer dtype's limit. */
} tn_reducer;

extern const tn_reducer tn_sum_reducer;
extern const tn_reducer tn_product_reducer;
extern const tn_reducer tn_min_reducer; /* Of bools: whether all are true. */
extern const tn_reducer tn_max_reducer; /* Of bools: whether any is. */

/* Reduces the axes whose bits are set in `axes`, computing in tn_working_dtype. The output has the
 * input's dtype, and any shape with the right count. `recycler` is optional. */
tn_status *tn_reduce(int threads, tn_recycler *recycler, const tn_reducer *reducer,
                     const tn_tensor *input, uint32_t axes, tn_tensor *output);

/* Sets `count` numbers or bools to `value`. An infinity stands for an integer dtype's limit. */
void tn_fill_number(tn_dtype dtype, double value, void *output, int64_t count);

#endif
