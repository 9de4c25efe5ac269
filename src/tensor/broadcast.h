/* The broadcast driver. It shows a task its operands as contiguous runs of equal length, repeating
 * their elements in small tiles where it must, so that no task deals with strides. */
#ifndef TENON_TENSOR_BROADCAST_H
#define TENON_TENSOR_BROADCAST_H

#include "tensor/tensor.h"

enum { TN_MAX_OPERANDS = 3 };

typedef void tn_run_task(void *context, const void *const *operands, void *output, int64_t count);

typedef struct tn_broadcast {
  const tn_tensor *operands[TN_MAX_OPERANDS]; /* Of any dtypes; NULL after the last. */
  tn_tensor *output; /* Every operand broadcasts to its shape. It may be an operand. */
  tn_run_task *task;
  void *context;
  float nanoseconds; /* Per element, roughly; 0 if memory sets the pace. */
} tn_broadcast;

/* Calls the task until it has covered the output, from up to `threads` threads at once. */
void tn_broadcast_run(int threads, const tn_broadcast *job);

#endif
