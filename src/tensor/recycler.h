/* Keeps the memory of freed tensors for the next ones, so that a steady-state run allocates only
 * what it hands to its caller. The most recently freed block, the warmest, is reused first.
 * Zeroed is empty and ready. Not thread-safe. */
#ifndef TENON_TENSOR_RECYCLER_H
#define TENON_TENSOR_RECYCLER_H

#include "tensor/tensor.h"

/* Class c holds 32 << c bytes of elements; class 0 is never recycled. */
enum { TN_SIZE_CLASSES = 26 };

struct tn_recycler {
  tn_tensor *idle[TN_SIZE_CLASSES]; /* Linked through `base`. */
  /* Blocks given out and not returned. Taking back no more than that bounds the idle memory. */
  int64_t lent[TN_SIZE_CLASSES];
};

/* Writes off the blocks that are still out: at the end of a run, those have left for good. */
void tn_recycler_settle(tn_recycler *recycler);

/* Frees the idle memory. Tensors that are still in use do not depend on the recycler. */
void tn_recycler_clear(tn_recycler *recycler);

#endif
