#include "ops/data/cursor.h"

#include "base/thread.h"

struct tn_cursor {
  tn_object object;
  tn_arena arena;
  tn_attr dtypes;
  tn_attr shapes;

  /* A turn may last long, so it is a flag that others can give up waiting for. */
  pthread_mutex_t lock;
  pthread_cond_t freed;
  bool is_taken;
  tn_iterator *iterator;
};

static void destroy_cursor(tn_object *object) {
  tn_cursor *cursor = (tn_cursor *)object;
  tn_iterator_close(cursor->iterator);
  tn_arena_free(&cursor->arena);
}

const tn_class tn_cursor_class = {"iterator", sizeof(tn_cursor), destroy_cursor, NULL};

static tn_status *init_cursor(tn_object *object, const void *kernel) {
  tn_cursor *cursor = (tn_cursor *)object;
  tn_attrs attrs = ((const tn_kernel *)kernel)->attrs;
  pthread_mutex_init(&cursor->lock, NULL);
  tn_condition_init(&cursor->freed);
  TN_TRY(tn_attr_copy(tn_attr_list(attrs, "output_types"), &cursor->arena, &cursor->dtypes));
  return tn_attr_copy(tn_attr_list(attrs, "output_shapes"), &cursor->arena, &cursor->shapes);
}

tn_status *tn_cursor_new(const tn_kernel *kernel, tn_cursor **out) {
  *out = tn_object_new(&tn_cursor_class);
  tn_status *err = *out ? init_cursor(&(*out)->object, kernel) : tn_out_of_memory();
  if (err) {
    tn_object_release(*out);
    *out = NULL;
  }
  return err;
}

tn_status *tn_cursor_obtain(const tn_kernel *kernel, tn_cursor **out) {
  tn_str name = tn_attr_string(kernel->attrs, "shared_name");
  tn_resource_key key = {&tn_cursor_class, tn_attr_string(kernel->attrs, "container"),
                         name.size ? name : tn_str_of(kernel->name)};
  return tn_resource_obtain(&kernel->host->resources, key, init_cursor, kernel, out);
}

static tn_status *begin_turn(const tn_call *c, tn_cursor *cursor) {
  tn_status *err = NULL;
  pthread_mutex_lock(&cursor->lock);
  while (cursor->is_taken && !err) err = tn_run_wait(c->run, &cursor->freed, &cursor->lock);
  if (!err) cursor->is_taken = true;
  pthread_mutex_unlock(&cursor->lock);
  return err;
}

static tn_status *end_turn(tn_cursor *cursor, tn_status *outcome) {
  pthread_mutex_lock(&cursor->lock);
  cursor->is_taken = false;
  pthread_cond_signal(&cursor->freed);
  pthread_mutex_unlock(&cursor->lock);
  return outcome;
}

static tn_status *check_width(const tn_attr *dtypes, const tn_attr *shapes, int width) {
  if (dtypes->count == width && shapes->count == width) return NULL;
  return tn_invalid("%d dtypes and %d shapes are declared for elements of %d components",
                    dtypes->count, shapes->count, width);
}

static tn_status *check_component(const tn_attr *dtypes, const tn_attr *shapes, int index,
                                  tn_dtype dtype, const tn_shape *shape) {
  tn_dtype declared = (tn_dtype)dtypes->integers[index];
  if (dtype == declared && tn_shape_compatible(shape, &shapes->shapes[index])) return NULL;
  return tn_invalid("component %d is declared as %s %s, but is %s %s", index,
                    tn_dtype_name(declared), tn_shape_text(&shapes->shapes[index]).text,
                    tn_dtype_name(dtype), tn_shape_text(shape).text);
}

static tn_status *replace_pass(tn_call *c, tn_cursor *cursor, tn_dataset *dataset) {
  tn_iterator *fresh = NULL;
  if (dataset) {
    TN_TRY(check_width(&cursor->dtypes, &cursor->shapes, dataset->width));
    for (int i = 0; i < dataset->width; i++) {
      TN_TRY(check_component(&cursor->dtypes, &cursor->shapes, i, (tn_dtype)dataset->dtypes[i],
                             &dataset->shapes[i]));
    }
    TN_TRY(tn_iterator_open(c, dataset, &fresh));
  }
  tn_iterator_close(cursor->iterator);
  cursor->iterator = fresh;
  return NULL;
}

tn_status *tn_cursor_start(tn_call *c, tn_cursor *cursor, tn_dataset *dataset) {
  TN_TRY(begin_turn(c, cursor));
  return end_turn(cursor, replace_pass(c, cursor, dataset));
}

static tn_status *start_from_factory(tn_call *c, tn_cursor *cursor, const tn_lambda *factory) {
  tn_tensor *made = NULL;
  tn_dataset *dataset = NULL;
  TN_TRY(tn_lambda_call(c, factory, (tn_element){0}, (tn_element){&made, 1}));
  TN_TRY(tn_adopt(c, made));
  TN_TRY(tn_dataset_of(made, &dataset));
  return replace_pass(c, cursor, dataset);
}

tn_status *tn_cursor_start_once(tn_call *c, tn_cursor *cursor, const tn_lambda *factory) {
  TN_TRY(begin_turn(c, cursor));
  return end_turn(cursor, cursor->iterator ? NULL : start_from_factory(c, cursor, factory));
}

static tn_status *check_element(const tn_call *c, tn_element element) {
  const tn_attr *dtypes = tn_attr_list(tn_call_attrs(c), "output_types");
  const tn_attr *shapes = tn_attr_list(tn_call_attrs(c), "output_shapes");
  TN_TRY(check_width(dtypes, shapes, element.count));
  for (int i = 0; i < element.count; i++) {
    TN_TRY(check_component(dtypes, shapes, i, element.items[i]->dtype, &element.items[i]->shape));
  }
  return NULL;
}

static tn_status *next_of_pass(tn_call *c, const tn_cursor *cursor, tn_element element) {
  if (cursor->iterator) return tn_iterator_next(c, cursor->iterator, element);
  return tn_error(TN_FAILED_PRECONDITION,
                  "the iterator is not initialized; run its MakeIterator first");
}

tn_status *tn_cursor_next(tn_call *c, tn_cursor *cursor, tn_element element) {
  TN_TRY(begin_turn(c, cursor));
  TN_TRY(end_turn(cursor, next_of_pass(c, cursor, element)));
  tn_status *err = tn_element_is_empty(element) ? NULL : check_element(c, element);
  if (err) tn_element_clear(c->run->recycler, element);
  return err;
}
