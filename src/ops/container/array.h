/* The tensor arrays of TF1 loops: resources whose elements are each written once. An array lasts as
 * long as its handles. The caller of these functions holds its lock. */
#ifndef TENON_OPS_CONTAINER_ARRAY_H
#define TENON_OPS_CONTAINER_ARRAY_H

#include <pthread.h>

#include "ops/container/items.h"

typedef struct tn_array_rules {
  tn_content element;
  bool grows;
  bool clears_after_read;
  bool has_identical_shapes; /* The first write completes the element shape. */
  bool is_gradient;          /* Writes to one element add up, and reads may pass the end. */
} tn_array_rules;

typedef struct tn_array {
  tn_object object;
  pthread_mutex_t lock;
  tn_array_rules rules;
  int64_t size;
  int64_t split_count; /* How many elements a split wrote; its gradient joins as many. */
  bool is_closed;
  tn_string name[2]; /* The elements of a V2 handle, which nothing reads. */

  /* Private. */
  struct tn_array_slot *slots;
  size_t capacity;
  bool has_summed;
  struct tn_array *gradients; /* A list that it owns, linked by `next_gradient`. */
  struct tn_array *next_gradient;
  tn_bytes source; /* Of a gradient array. */
  int order;       /* How many gradients away from a forward array it is. */
} tn_array;

extern const tn_class tn_array_class;

/* The caller releases *out, even on failure. */
tn_status *tn_array_new(const tn_array_rules *rules, int64_t size, tn_array **out);

/* Grows the array to `size` if it is smaller and may grow. */
tn_status *tn_array_extend(tn_array *array, int64_t size);

/* `array` is a tn_array. */
tn_status *tn_array_write(tn_call *c, void *array, int64_t index, const tn_tensor *value);

/* The caller releases *value. An element that was not written is zeros, if its shape is known. */
tn_status *tn_array_read(tn_call *c, tn_array *array, int64_t index, tn_tensor **value);

/* The array, borrowed, in which one computation of gradients, named `source`, sums those of this
 * one's elements. Its elements have `leading` before their shape. */
tn_status *tn_array_gradient(tn_array *array, tn_str source, const tn_shape *leading,
                             tn_array **gradient);

void tn_array_close(tn_array *array);

#endif
