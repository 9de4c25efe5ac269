/* A queue of elements of one width, in a ring that grows as needed. Not thread-safe. */
#ifndef TENON_OPS_DATA_BACKLOG_H
#define TENON_OPS_DATA_BACKLOG_H

#include "ops/data/dataset.h"

/* Zeroed, it is empty and ready. */
typedef struct tn_backlog {
  tn_tensor **items;
  int width;
  int64_t first;
  int64_t count;
  int64_t capacity; /* A power of two. */
} tn_backlog;

/* The element that `index` others are ahead of, until the next push. */
static inline tn_element tn_backlog_at(const tn_backlog *backlog, int64_t index) {
  int64_t slot = (backlog->first + index) & (backlog->capacity - 1);
  return (tn_element){backlog->items + slot * backlog->width, backlog->width};
}

/* Moves an element to the back. A component that a caller could still change is copied. */
tn_status *tn_backlog_push(tn_backlog *backlog, tn_element element);

/* Removes `count` elements from the front, which may have been emptied. */
void tn_backlog_drop(tn_recycler *recycler, tn_backlog *backlog, int64_t count);

/* Pushes the elements of iterator->input until there are `count`, or it ends. */
tn_status *tn_backlog_fill(tn_call *c, tn_backlog *backlog, tn_iterator *iterator, int64_t count);

/* A temporary that holds a dataset of every `stride`th element's components [first, first + count),
 * declared as `source` declares these. */
tn_status *tn_backlog_to_dataset(tn_call *c, const tn_backlog *backlog, int64_t stride,
                                 const tn_dataset *source, int first, int count,
                                 const tn_tensor **dataset);

void tn_backlog_free(tn_backlog *backlog);

#endif
