#include "base/alloc.h"
#include "ops/data/dataset.h"

tn_status *tn_element_new(int count, tn_element *element) {
  tn_tensor **items = tn_zalloc_array((size_t)count + 1, sizeof(tn_tensor *));
  *element = (tn_element){items, items ? count : 0};
  return items ? NULL : tn_out_of_memory();
}

void tn_element_free(tn_element *element) {
  tn_element_clear(NULL, *element);
  tn_free(element->items);
  *element = (tn_element){0};
}

void tn_element_clear(tn_recycler *recycler, tn_element element) {
  for (int i = 0; i < element.count; i++) {
    if (element.items[i]) tn_tensor_recycle(recycler, element.items[i]);
    element.items[i] = NULL;
  }
}

void tn_element_move(tn_element from, tn_element to) {
  for (int i = 0; i < from.count; i++) {
    to.items[i] = from.items[i];
    from.items[i] = NULL;
  }
}

void tn_element_share(tn_element from, tn_element to) {
  for (int i = 0; i < from.count; i++) to.items[i] = tn_tensor_retain(from.items[i]);
}
