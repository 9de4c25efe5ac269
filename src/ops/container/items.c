#include "ops/container/items.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "kernel/variant.h"

tn_status *tn_items_resize(tn_items *items, int64_t count) {
  if (!tn_reserve(&items->at, &items->capacity, (size_t)count, sizeof(tn_tensor *))) {
    return tn_out_of_memory();
  }
  for (int64_t i = count; i < items->count; i++) tn_tensor_release(items->at[i]);
  for (int64_t i = items->count; i < count; i++) items->at[i] = NULL;
  items->count = count;
  return NULL;
}

void tn_items_free(tn_items *items) {
  for (int64_t i = 0; i < items->count; i++) tn_tensor_release(items->at[i]);
  tn_free(items->at);
  *items = (tn_items){0};
}

tn_status *tn_items_put(tn_items *items, int64_t index, const tn_tensor *item) {
  if (index >= items->count) TN_TRY(tn_items_resize(items, index + 1));
  tn_tensor *kept = NULL;
  if (item) TN_TRY(tn_tensor_keep(item, &kept));
  tn_tensor_release(items->at[index]);
  items->at[index] = kept;
  return NULL;
}

tn_status *tn_items_extend(tn_items *items, const tn_items *more) {
  int64_t first = items->count;
  TN_TRY(tn_items_resize(items, first + more->count));
  for (int64_t i = 0; i < more->count; i++) {
    if (more->at[i]) items->at[first + i] = tn_tensor_retain(more->at[i]);
  }
  return NULL;
}

tn_tensor *tn_items_pop(tn_items *items) {
  return items->at[--items->count];
}

tn_status *tn_items_zeros_like(tn_call *c, const tn_items *items, tn_items *zeros) {
  TN_TRY(tn_items_resize(zeros, items->count));
  for (int64_t i = 0; i < items->count; i++) {
    if (items->at[i]) TN_TRY(tn_zeros_like(c, items->at[i], &zeros->at[i]));
  }
  return NULL;
}

tn_status *tn_items_add(tn_call *c, const tn_items *a, const tn_items *b, tn_items *sums) {
  TN_TRY(tn_items_resize(sums, a->count));
  for (int64_t i = 0; i < a->count; i++) {
    if (a->at[i] && b->at[i]) {
      TN_TRY(tn_sum_of(c, a->at[i], b->at[i], &sums->at[i]));
    } else {
      TN_TRY(tn_items_put(sums, i, a->at[i] ? a->at[i] : b->at[i]));
    }
  }
  return NULL;
}

tn_status *tn_shape_of_row(const tn_shape *shape, tn_shape *row) {
  if (shape->rank == 0) return tn_invalid("a scalar has no first axis to split or to join along");
  *row = *shape;
  if (row->rank > 0) tn_shape_remove(row, 0);
  return NULL;
}

tn_status *tn_shape_of_rows(int64_t count, const tn_shape *row, tn_shape *shape) {
  *shape = *row;
  return shape->rank == TN_UNKNOWN_RANK ? NULL : tn_shape_insert(shape, 0, count);
}

tn_status *tn_check_item(const tn_tensor *item, tn_dtype dtype, const tn_shape *shape) {
  if (item->dtype == dtype && tn_shape_compatible(&item->shape, shape)) return NULL;
  return tn_invalid("an element is %s%s, where %s%s is needed", tn_dtype_name(item->dtype),
                    tn_shape_text(&item->shape).text, tn_dtype_name(dtype),
                    tn_shape_text(shape).text);
}

/* Writes an item, or zeros, of that shape at *position, and moves that on. */
static tn_status *place_item(const tn_tensor *item, const tn_shape *shape, tn_tensor *into,
                             int64_t *position) {
  int64_t count = tn_shape_product(shape, 0, shape->rank);
  void *to = tn_tensor_at(into, *position);
  *position += count;
  if (!item) {
    tn_clear_elements(into->dtype, to, count);
    return NULL;
  }
  TN_TRY(tn_check_item(item, into->dtype, shape));
  return tn_copy_elements(into->dtype, to, item->data, count);
}

tn_status *tn_output_stacked(tn_call *c, int index, tn_dtype dtype, const tn_shape *item_shape,
                             tn_tensor *const *items, int64_t count) {
  tn_shape shape;
  TN_TRY(tn_shape_of_rows(count, item_shape, &shape));
  tn_tensor *stacked;
  TN_TRY(tn_output(c, index, dtype, &shape, &stacked));
  int64_t position = 0;
  for (int64_t i = 0; i < count; i++) TN_TRY(place_item(items[i], item_shape, stacked, &position));
  return NULL;
}

static tn_status *sum_lengths(const tn_tensor *lengths, int64_t *total) {
  const int64_t *length = lengths->data;
  *total = 0;
  for (int64_t i = 0; i < lengths->count; i++) {
    if (length[i] >= 0 && !__builtin_add_overflow(*total, length[i], total)) continue;
    return tn_invalid("length %" PRId64 " is %" PRId64 ", which is negative or too large", i,
                      length[i]);
  }
  return NULL;
}

tn_status *tn_output_concatenated(tn_call *c, tn_dtype dtype, const tn_shape *row_shape,
                                  tn_tensor *const *items, const tn_tensor *lengths) {
  int64_t total;
  TN_TRY(sum_lengths(lengths, &total));
  tn_shape shape;
  TN_TRY(tn_shape_of_rows(total, row_shape, &shape));
  tn_tensor *joined;
  TN_TRY(tn_output(c, 0, dtype, &shape, &joined));
  int64_t position = 0;
  for (int64_t i = 0; i < lengths->count; i++) {
    shape.dims[0] = tn_tensor_int(lengths, i);
    TN_TRY(place_item(items[i], &shape, joined, &position));
  }
  return NULL;
}

/* Parts outlive the run, so they cannot be views of memory that a caller may still write. */
static tn_status *kept_source(tn_call *c, const tn_tensor **tensor) {
  tn_tensor *kept;
  TN_TRY(tn_tensor_keep(*tensor, &kept));
  *tensor = kept;
  return tn_adopt(c, kept);
}

/* Hands over the part of that shape at *position, and moves that on. */
static tn_status *give_part(tn_call *c, const tn_tensor *tensor, const tn_shape *shape,
                            int64_t *position, tn_part_taker *take, void *container,
                            int64_t index) {
  tn_tensor *part;
  TN_TRY(tn_tensor_view(c->run->recycler, tensor, *position, shape, &part));
  *position += part->count;
  tn_status *err = take(c, container, index, part);
  tn_tensor_recycle(c->run->recycler, part);
  return err;
}

tn_status *tn_take_rows(tn_call *c, const tn_tensor *tensor, const tn_tensor *indices,
                        tn_part_taker *take, void *container) {
  tn_shape row;
  TN_TRY(tn_shape_of_row(&tensor->shape, &row));
  int64_t count = tensor->shape.dims[0];
  if (indices && !tn_shape_equal(&indices->shape, TN_SHAPE(count))) {
    return tn_invalid(
        "the indices have shape %s, but must be a vector with one for each of %" PRId64 " rows",
        tn_shape_text(&indices->shape).text, count);
  }
  TN_TRY(kept_source(c, &tensor));
  int64_t position = 0;
  for (int64_t i = 0; i < count; i++) {
    int64_t index = indices ? tn_tensor_int(indices, i) : i;
    if (index < 0) return tn_invalid("index %" PRId64 " is negative: %" PRId64, i, index);
    TN_TRY(give_part(c, tensor, &row, &position, take, container, index));
  }
  return NULL;
}

tn_status *tn_take_runs(tn_call *c, const tn_tensor *tensor, const tn_tensor *lengths,
                        tn_part_taker *take, void *container) {
  int64_t total;
  TN_TRY(sum_lengths(lengths, &total));
  tn_shape shape = tensor->shape;
  if (lengths->shape.rank != 1 || shape.rank == 0 || total != shape.dims[0]) {
    return tn_invalid(
        "the lengths must be a vector that sums to the first dimension of %s, but have "
        "shape %s and sum to %" PRId64,
        tn_shape_text(&shape).text, tn_shape_text(&lengths->shape).text, total);
  }
  TN_TRY(kept_source(c, &tensor));
  int64_t position = 0;
  for (int64_t i = 0; i < lengths->count; i++) {
    shape.dims[0] = tn_tensor_int(lengths, i);
    TN_TRY(give_part(c, tensor, &shape, &position, take, container, i));
  }
  return NULL;
}
