/* A gap is a column of a matrix that holds only zeros. A ReLU unit that no example of a batch
 * excites leaves one in its layer's results and one in their gradient, and many units end so.
 *
 * All gaps give a product the same result, so it multiplies the filled columns and one stand-in for
 * the rest. Unlike leaving them out, that passes on the NaN that zero times an infinity is. */
#ifndef TENON_COMPUTE_GAPS_H
#define TENON_COMPUTE_GAPS_H

#include "compute/multiply.h"
#include "compute/parts.h"

/* The words that tn_find_gaps needs, which its job then points into. */
int64_t tn_gap_words(const tn_multiplication *job);

/* Sets `filled` for each factor that has enough gaps to gain by them. Returns the time that the
 * product will then take, as a share of the full one's. */
double tn_find_gaps(tn_isa isa, tn_multiplication *job, uint64_t *words);

enum { TN_MOST_SORTED = 1024 };

/* The columns of a range, counted from its start: first those that are filled, then the gaps, of
 * which the first is the stand-in. */
typedef struct tn_sorted_columns {
  int64_t filled;
  int64_t total;
  int16_t order[TN_MOST_SORTED];
} tn_sorted_columns;

/* Returns `room`, or NULL if `filled` is NULL or the range has no gap. */
const tn_sorted_columns *tn_sort_columns(const uint64_t *filled, tn_range range,
                                         tn_sorted_columns *room);

/* How many of `total` columns are multiplied. `sorted` is optional. */
static inline int64_t tn_kept_columns(const tn_sorted_columns *sorted, int64_t total) {
  return sorted ? sorted->filled + 1 : total;
}

#endif
