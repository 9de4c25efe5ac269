#include "ops/container/array.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "kernel/variant.h"

/* Freeing an array frees its gradients, and theirs. */
enum { MAX_GRADIENT_ORDER = 64 };

typedef struct tn_array_slot {
  tn_tensor *value; /* NULL in a written slot stands for zeros, until it is cleared. */
  bool is_written;
  bool is_read;
  bool is_cleared;
  tn_shape shape; /* Once it is written. */
} slot;

static tn_status *grow(tn_array *array, int64_t size) {
  if (size <= array->size) return NULL;
  if (!tn_reserve(&array->slots, &array->capacity, (size_t)size, sizeof(slot))) {
    return tn_out_of_memory();
  }
  memset(array->slots + array->size, 0, (size_t)(size - array->size) * sizeof(slot));
  array->size = size;
  return NULL;
}

tn_status *tn_array_new(const tn_array_rules *rules, int64_t size, tn_array **out) {
  tn_array *array = tn_object_new(&tn_array_class);
  *out = array;
  if (!array) return tn_out_of_memory();
  pthread_mutex_init(&array->lock, NULL);
  array->rules = *rules;
  return grow(array, size);
}

void tn_array_close(tn_array *array) {
  for (int64_t i = 0; i < array->size; i++) tn_tensor_release(array->slots[i].value);
  array->size = 0;
  array->is_closed = true;
}

static void destroy_array(tn_object *object) {
  tn_array *array = (tn_array *)object;
  tn_array_close(array);
  while (array->gradients) {
    tn_array *gradient = array->gradients;
    array->gradients = gradient->next_gradient;
    tn_object_release(gradient);
  }
  tn_free(array->slots);
  tn_bytes_free(&array->source);
  pthread_mutex_destroy(&array->lock);
}

const tn_class tn_array_class = {
    .name = "tensor array", .size = sizeof(tn_array), .destroy = destroy_array};

tn_status *tn_array_extend(tn_array *array, int64_t size) {
  return array->rules.grows ? grow(array, size) : NULL;
}

static tn_status *check_index(const tn_array *array, int64_t index) {
  if (index >= 0 && index < array->size) return NULL;
  return tn_invalid("there is no element %" PRId64 " in a tensor array of %" PRId64, index,
                    array->size);
}

static tn_status *add_to_slot(tn_call *c, tn_array *array, slot *target, const tn_tensor *value) {
  TN_TRY(tn_check_item(value, value->dtype, &target->shape));
  if (!target->value) return tn_tensor_keep(value, &target->value);
  tn_tensor *sum;
  TN_TRY(tn_sum_of(c, target->value, value, &sum));
  tn_tensor_release(target->value);
  target->value = sum;
  array->has_summed = true;
  return NULL;
}

tn_status *tn_array_write(tn_call *c, void *array, int64_t index, const tn_tensor *value) {
  tn_array *into = array;
  tn_array_rules *rules = &into->rules;
  TN_TRY(tn_array_extend(into, index + 1));
  TN_TRY(check_index(into, index));
  TN_TRY(tn_check_item(value, rules->element.dtype, &rules->element.shape));
  if (rules->has_identical_shapes) rules->element.shape = value->shape;

  slot *target = &into->slots[index];
  if (target->is_read || (target->is_written && !rules->is_gradient)) {
    return tn_invalid("element %" PRId64
                      " of the tensor array has already been %s; each is written "
                      "once, before it is read",
                      index, target->is_read ? "read" : "written");
  }
  if (target->is_written) return add_to_slot(c, into, target, value);
  TN_TRY(tn_tensor_keep(value, &target->value));
  target->is_written = true;
  target->shape = value->shape;
  return NULL;
}

static tn_status *fill_with_zeros(tn_call *c, const tn_array *array, int64_t index) {
  slot *target = &array->slots[index];
  if (!target->is_written) {
    if (!tn_shape_is_known(&array->rules.element.shape)) {
      return tn_invalid("element %" PRId64
                        " of the tensor array was never written, and cannot be "
                        "zeros, since the element shape %s is incomplete",
                        index, tn_shape_text(&array->rules.element.shape).text);
    }
    target->shape = array->rules.element.shape;
    target->is_written = true;
  }
  tn_dtype dtype = array->rules.element.dtype;
  TN_TRY(tn_tensor_new(c->run->recycler, dtype, &target->shape, &target->value));
  tn_clear_elements(dtype, target->value->data, target->value->count);
  return NULL;
}

tn_status *tn_array_read(tn_call *c, tn_array *array, int64_t index, tn_tensor **value) {
  if (array->rules.is_gradient) TN_TRY(grow(array, index + 1));
  TN_TRY(check_index(array, index));
  slot *source = &array->slots[index];
  if (source->is_cleared) {
    return tn_invalid("element %" PRId64
                      " of the tensor array was cleared when it was first read; "
                      "set clear_after_read to false to read it again",
                      index);
  }
  if (!source->value) TN_TRY(fill_with_zeros(c, array, index));

  source->is_read = true;
  source->is_cleared = array->rules.clears_after_read;
  *value = source->is_cleared ? source->value : tn_tensor_retain(source->value);
  if (source->is_cleared) source->value = NULL;
  return NULL;
}

static tn_status *prepend(const tn_shape *leading, const tn_shape *shape, tn_shape *result) {
  *result = shape->rank == TN_UNKNOWN_RANK ? *shape : *leading;
  return shape->rank == TN_UNKNOWN_RANK ? NULL : tn_shape_extend(result, shape, 0, shape->rank);
}

/* Elements that were written start as zeros of their shape. */
static tn_status *new_gradient(const tn_array *array, tn_str source, const tn_shape *leading,
                               tn_array **out) {
  tn_array_rules rules = {
      .element.dtype = array->rules.element.dtype, .clears_after_read = true, .is_gradient = true};
  TN_TRY(prepend(leading, &array->rules.element.shape, &rules.element.shape));
  TN_TRY(tn_array_new(&rules, array->size, out));
  tn_array *gradient = *out;
  gradient->split_count = array->split_count;
  gradient->order = array->order + 1;
  for (int64_t i = 0; i < array->size; i++) {
    if (!array->slots[i].is_written) continue;
    gradient->slots[i].is_written = true;
    TN_TRY(prepend(leading, &array->slots[i].shape, &gradient->slots[i].shape));
  }
  tn_bytes_append_str(&gradient->source, source);
  return tn_bytes_check(&gradient->source);
}

tn_status *tn_array_gradient(tn_array *array, tn_str source, const tn_shape *leading,
                             tn_array **gradient) {
  if (array->has_summed || array->order == MAX_GRADIENT_ORDER) {
    return tn_invalid("a tensor array that sums gradients cannot be differentiated further");
  }
  array->rules.grows = false;
  for (*gradient = array->gradients; *gradient; *gradient = (*gradient)->next_gradient) {
    if (tn_str_equal(tn_bytes_str(&(*gradient)->source), source)) return NULL;
  }
  tn_status *err = new_gradient(array, source, leading, gradient);
  if (err) {
    tn_object_release(*gradient);
    return err;
  }
  (*gradient)->next_gradient = array->gradients;
  array->gradients = *gradient;
  return NULL;
}
