/* What the dense and the sparse segment ops share: combining rows into segments. */
#ifndef TENON_OPS_MATH_SEGMENT_H
#define TENON_OPS_MATH_SEGMENT_H

#include "ops/math/common.h"

/* For each entry i, row rows[i] of `data` goes into row ids[i] of `totals`, in the order of i. */
typedef struct tn_segments {
  const tn_tensor *data; /* Of the dtype of `totals`, or one that is narrower. */
  const int64_t *rows;   /* NULL means that entry i is row i. */
  const int64_t *ids;    /* An entry whose id is negative is dropped. */
  int64_t count;
  bool is_sorted; /* If so, a segment's first row replaces its total, rather than joining it. */
  tn_tensor *totals;
} tn_segments;

/* The rows and ids have been checked. The totals of a sum start at zero. */
void tn_segments_combine(int threads, const tn_binary *combine, const tn_segments *segments);

/* Divides each row of `rows` by the number of times that `ids` names it, or by its square root. */
tn_status *tn_segments_divide(tn_call *c, const int64_t *ids, int64_t count, bool by_root,
                              tn_tensor *rows);

/* An integer input's elements, widened if need be. */
tn_status *tn_input_ids(tn_call *c, int index, const int64_t **ids);

/* Fails unless every id is in [least, limit). */
tn_status *tn_check_ids(const char *what, const int64_t *ids, int64_t count, int64_t least,
                        int64_t limit);

/* Fails unless the ids start at 0 or more and never fall. Gives the last one plus 1. */
tn_status *tn_check_sorted_ids(const int64_t *ids, int64_t count, int64_t *segment_count);

/* [segment_count], then the dimensions of `data` from `id_rank` on. Either may be partly known. */
tn_status *tn_segments_shape(int64_t segment_count, const tn_shape *data, int id_rank,
                             tn_shape *shape);

#endif
