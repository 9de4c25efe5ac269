/* MapDefun: calls a function on each row of some tensors, and stacks what it gives. */
#include "ops/container/items.h"
#include "ops/data/batch.h"

static tn_status *check_declaration(tn_attrs attrs) {
  int dtypes = tn_attr_list(attrs, "output_types")->count;
  int shapes = tn_attr_list(attrs, "output_shapes")->count;
  if (dtypes == shapes) return NULL;
  return tn_invalid("there are %d output_shapes for %d output_types", shapes, dtypes);
}

static tn_status *map_defun_shape(tn_infer *c) {
  TN_TRY(check_declaration(c->attrs));
  int64_t rows = TN_UNKNOWN_DIM;
  for (int i = 0; i < tn_attr_list(c->attrs, "Targuments")->count; i++) {
    const tn_shape *argument = tn_infer_input(c, i);
    TN_TRY(tn_infer_check_rank(c, i, 1, TN_MAX_RANK));
    if (argument->rank > 0) TN_TRY(tn_dim_merge(&rows, argument->dims[0]));
  }
  for (int i = 0; i < c->output_count; i++) {
    tn_shape shape = tn_attr_list(c->attrs, "output_shapes")->shapes[i];
    if (shape.rank != TN_UNKNOWN_RANK) TN_TRY(tn_shape_insert(&shape, 0, rows));
    TN_TRY(tn_infer_set(c, i, &shape));
  }
  return NULL;
}

static tn_status *map_defun_prepare(tn_kernel *kernel) {
  TN_TRY(check_declaration(kernel->attrs));
  return kernel->host->find_function(kernel->host, tn_attr_func(kernel->attrs, "f"), false,
                                     kernel->state);
}

static tn_status *check_results(const tn_call *c, tn_element results) {
  const int64_t *dtypes = tn_attr_list(tn_call_attrs(c), "output_types")->integers;
  const tn_shape *shapes = tn_attr_list(tn_call_attrs(c), "output_shapes")->shapes;
  for (int i = 0; i < results.count; i++) {
    TN_TRY(tn_check_item(results.items[i], (tn_dtype)dtypes[i], &shapes[i]));
  }
  return NULL;
}

static tn_status *map_rows(tn_call *c, tn_element arguments, tn_element room, tn_batch *batch) {
  tn_element captured = {arguments.items + arguments.count, c->input_count - arguments.count};
  tn_lambda function = {*(tn_callee *const *)tn_state(c), captured};
  tn_element row = {room.items, arguments.count};
  tn_element results = {room.items + arguments.count, c->output_count};
  while (batch->count < batch->limit) {
    TN_TRY(tn_run_check(c->run));
    TN_TRY(tn_element_row(c->run->recycler, arguments, batch->count, row));
    TN_TRY(tn_lambda_consume(c, &function, row, results));
    TN_TRY(check_results(c, results));
    tn_batch_add(c, batch, results);
    tn_element_clear(c->run->recycler, results);
  }
  return NULL;
}

static tn_status *output_no_rows(tn_call *c) {
  const int64_t *dtypes = tn_attr_list(tn_call_attrs(c), "output_types")->integers;
  for (int i = 0; i < c->output_count; i++) {
    tn_shape shape = tn_attr_list(tn_call_attrs(c), "output_shapes")->shapes[i];
    if (!tn_shape_is_known(&shape)) {
      return tn_error(TN_INTERNAL, "there are no rows, so output_shapes must be complete");
    }
    tn_tensor *empty;
    TN_TRY(tn_shape_insert(&shape, 0, 0));
    TN_TRY(tn_output(c, i, (tn_dtype)dtypes[i], &shape, &empty));
  }
  return NULL;
}

static tn_status *map_defun_run(tn_call *c) {
  tn_element arguments = {(tn_tensor **)c->inputs,
                          tn_attr_list(tn_call_attrs(c), "Targuments")->count};
  tn_batch batch = {.result = {c->outputs, c->output_count}};
  TN_TRY(tn_element_count_rows(arguments, &batch.limit));
  if (batch.limit == 0) return output_no_rows(c);
  tn_element room;
  TN_TRY(tn_element_new(arguments.count + c->output_count, &room));
  tn_status *err = map_rows(c, arguments, room, &batch);
  tn_element_free(&room);
  if (!err) return tn_batch_finish(c, &batch);
  tn_batch_discard(c, &batch);
  return err;
}

const tn_op tn_map_defun_ops[] = {
    {.name = "MapDefun",
     .shape = map_defun_shape,
     .state_size = sizeof(tn_callee *),
     .prepare = map_defun_prepare,
     .run = map_defun_run},
    {0},
};
