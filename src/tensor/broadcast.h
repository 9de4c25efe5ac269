/* The broadcast driver. It shows a task its operands as contiguous runs of equal length, repeating
 * their elements in small tiles where it must, so that no task deals with strides. */
#ifndef TENON_TENSOR_BROADCAST_H
#define TENON_TENSOR_BROADCAST_H

#include "base/pool.h"
#include "tensor/tensor.h"

enum { TN_MAX_OPERANDS = 3 };

typedef struct tn_runs {
  const void *operands[TN_MAX_OPERANDS];
  int64_t steps[TN_MAX_OPERANDS]; /* 1; or if the job `takes_scalars`, 0 for a repeated element. */
  void *output;
  int64_t count;
} tn_runs;

typedef void tn_run_task(void *context, const tn_runs *runs);

typedef struct tn_broadcast {
  const tn_tensor *operands[TN_MAX_OPERANDS]; /* Of any dtypes; NULL after the last. */
  tn_tensor *output; /* Every operand broadcasts to its shape. It may be an operand. */
  tn_run_task *task;
  void *context;
  bool takes_scalars;
  float nanoseconds; /* Per element, roughly; 0 if memory sets the pace. */
} tn_broadcast;

/* Calls the task until it has covered the output, from up to `threads` threads at once. */
void tn_broadcast_run(int threads, const tn_broadcast *job);

/* tn_parallel_for over elements that each take `nanoseconds`, beyond their trip through memory. */
void tn_share_elements(int threads, int64_t count, float nanoseconds, tn_range_task *task,
                       void *context);

#endif
