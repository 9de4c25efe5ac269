/* While it multiplies, a tile of a product can prefetch other memory for nothing: a line for every
 * two steps of the depth. An errand says which. So what comes after the product finds its data
 * cached, and does not wait for memory with the FMA units idle. */
#ifndef TENON_COMPUTE_ERRANDS_H
#define TENON_COMPUTE_ERRANDS_H

#include <stdbool.h>
#include <stdint.h>

/* Not a pointer, since it may run past what was asked for. */
typedef struct tn_errand {
  uintptr_t start;
  uintptr_t step;
} tn_errand;

enum { TN_MOST_ERRANDS = 128 };

typedef struct tn_errands {
  int64_t depth; /* Of the tiles that will run them. */
  int count;
  int done;
  tn_errand items[TN_MOST_ERRANDS];
} tn_errands;

/* Leaves the items unwritten. */
static inline void tn_errands_reset(tn_errands *errands, int64_t depth) {
  errands->depth = depth;
  errands->count = errands->done = 0;
}

static inline bool tn_errands_remain(const tn_errands *errands) {
  return errands && errands->done < errands->count;
}

/* Adds as few as will cover a matrix, or as many as there is room for. */
void tn_errands_add(tn_errands *errands, const float *matrix, int64_t stride, int64_t rows,
                    int64_t columns);

#endif
