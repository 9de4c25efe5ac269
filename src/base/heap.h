/* A priority queue of integers, smallest first, in memory that the caller provides. */
#ifndef TENON_BASE_HEAP_H
#define TENON_BASE_HEAP_H

#include <stdint.h>

typedef struct tn_heap {
  int64_t *items; /* With room for all that will be in the queue at once. */
  int64_t count;
} tn_heap;

void tn_heap_push(tn_heap *heap, int64_t item);
int64_t tn_heap_pop(tn_heap *heap); /* Of a queue that is not empty. */

#endif
