/* Keeps the memory of freed tensors for the next ones, so that a steady-state run allocates only
 * what it hands to its caller. The most recently freed block, the warmest, is reused first.
 * Zeroed is empty and ready. Not thread-safe. */
#ifndef TENON_TENSOR_RECYCLER_H
#define TENON_TENSOR_RECYCLER_H

#include "tensor/tensor.h"

/* Class c holds 32 << c bytes of elements; class 0 is never recycled. */
enum { TN_SIZE_CLASSES = 26, TN_MOST_DONATIONS = 8 };

struct tn_recycler {
  tn_tensor *idle[TN_SIZE_CLASSES]; /* Linked through `base`. */
  /* Blocks given out and not returned. Taking back no more than that bounds the idle memory. */
  int64_t lent[TN_SIZE_CLASSES];

  /* For tensors that will last: sizes are not rounded up, and only donated memory is reused. */
  bool is_exact;
  tn_tensor *donations[TN_MOST_DONATIONS];
};

/* Takes over a plain tensor that owns its elements and is unshared, for an exact recycler to use
 * for one of about its size. Fresh pages cost more than packing a weight into them does. */
void tn_recycler_donate(tn_recycler *recycler, tn_tensor *tensor);

/* Writes off the blocks that are still out: at the end of a run, those have left for good. */
void tn_recycler_settle(tn_recycler *recycler);

/* Frees the idle memory. Tensors that are still in use do not depend on the recycler. */
void tn_recycler_clear(tn_recycler *recycler);

/* Frees the few large blocks that the process keeps after they have left their recyclers. */
void tn_recycler_free_spares(void);

#endif
