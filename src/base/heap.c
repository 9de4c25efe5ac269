#include "base/heap.h"

void tn_heap_push(tn_heap *heap, int64_t item) {
  int64_t at = heap->count++;
  for (; at > 0 && heap->items[(at - 1) / 2] > item; at = (at - 1) / 2) {
    heap->items[at] = heap->items[(at - 1) / 2];
  }
  heap->items[at] = item;
}

int64_t tn_heap_pop(tn_heap *heap) {
  int64_t *items = heap->items;
  int64_t smallest = items[0];
  int64_t moved = items[--heap->count];
  int64_t at = 0;
  for (int64_t child = 1; child < heap->count; child = 2 * at + 1) {
    if (child + 1 < heap->count && items[child + 1] < items[child]) child++;
    if (moved <= items[child]) break;
    items[at] = items[child];
    at = child;
  }
  items[at] = moved;
  return smallest;
}
