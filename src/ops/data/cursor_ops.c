/* The ops that make, initialize and advance iterators. */
#include "ops/data/cursor.h"

static tn_status *output_cursor(tn_call *c, tn_cursor *cursor) {
  tn_status *err = tn_output_object(c, 0, TN_RESOURCE, cursor);
  tn_object_release(cursor);
  return err;
}

static tn_status *named_run(tn_call *c) {
  tn_cursor *cursor;
  TN_TRY(tn_cursor_obtain(c->kernel, &cursor));
  return output_cursor(c, cursor);
}

static tn_status *anonymous_run(tn_call *c) {
  tn_cursor *cursor;
  TN_TRY(tn_cursor_new(c->kernel, &cursor));
  return output_cursor(c, cursor);
}

typedef struct one_shot {
  tn_cursor *cursor;
  tn_lambda factory;
} one_shot;

static tn_status *one_shot_prepare(tn_kernel *kernel) {
  one_shot *shot = kernel->state;
  const tn_func_ref *factory = tn_attr_func(kernel->attrs, "dataset_factory");
  if (tn_attr_string(kernel->attrs, "shared_name").size > 0) {
    return tn_invalid("a one-shot iterator cannot have a shared_name");
  }
  TN_TRY(kernel->host->find_function(kernel->host, factory, false, &shot->factory.callee));
  return tn_cursor_obtain(kernel, &shot->cursor);
}

static void one_shot_release(void *state) {
  tn_object_release(((one_shot *)state)->cursor);
}

static tn_status *one_shot_run(tn_call *c) {
  const one_shot *shot = tn_state(c);
  TN_TRY(tn_cursor_start_once(c, shot->cursor, &shot->factory));
  return tn_output_object(c, 0, TN_RESOURCE, shot->cursor);
}

static tn_status *make_run(tn_call *c) {
  tn_dataset *dataset;
  tn_cursor *cursor;
  TN_TRY(tn_dataset_of(tn_input(c, 0), &dataset));
  TN_TRY(tn_input_object(c, 1, &tn_cursor_class, &cursor));
  return tn_cursor_start(c, cursor, dataset);
}

static tn_status *next_shape(tn_infer *c) {
  const tn_attr *shapes = tn_attr_list(c->attrs, "output_shapes");
  TN_TRY(tn_infer_check_rank(c, 0, 0, 0));
  if (shapes->count != c->output_count) {
    return tn_invalid("it has %d outputs, but %d output_shapes", c->output_count, shapes->count);
  }
  for (int i = 0; i < shapes->count; i++) TN_TRY(tn_infer_set(c, i, &shapes->shapes[i]));
  return NULL;
}

static tn_status *next_run(tn_call *c) {
  tn_cursor *cursor;
  tn_element element = {c->outputs, c->output_count};
  TN_TRY(tn_input_object(c, 0, &tn_cursor_class, &cursor));
  TN_TRY(tn_cursor_next(c, cursor, element));
  return tn_element_is_empty(element) ? tn_error(TN_OUT_OF_RANGE, "the sequence has ended") : NULL;
}

const tn_op tn_cursor_ops[] = {
    {.name = "Iterator", .flags = TN_NO_GRADIENT, .shape = tn_infer_scalars, .run = named_run},
    {.name = "IteratorV2", .flags = TN_NO_GRADIENT, .shape = tn_infer_scalars, .run = named_run},
    {.name = "AnonymousIteratorV3",
     .flags = TN_NO_GRADIENT,
     .shape = tn_infer_scalars,
     .run = anonymous_run},
    {.name = "OneShotIterator",
     .flags = TN_NO_GRADIENT,
     .shape = tn_infer_scalars,
     .state_size = sizeof(one_shot),
     .prepare = one_shot_prepare,
     .release = one_shot_release,
     .run = one_shot_run},
    {.name = "MakeIterator", .flags = TN_NO_GRADIENT, .run = make_run},
    {.name = "IteratorGetNext", .flags = TN_NO_GRADIENT, .shape = next_shape, .run = next_run},
    {.name = "IteratorGetNextSync", .flags = TN_NO_GRADIENT, .shape = next_shape, .run = next_run},
    {0},
};
