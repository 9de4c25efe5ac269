/* Cutting a tensor into a list, and joining a list into a tensor. */
#include <inttypes.h>

#include "ops/container/list.h"

/* The shape of a tensor's rows. */
static tn_value emit_row_shape(tn_grad *g, tn_value tensor) {
  return tn_emit3(g, "Slice", tn_emit_shape(g, tensor), tn_emit_ints(g, (int64_t[]){1}, 1),
                  tn_emit_ints(g, (int64_t[]){-1}, 1));
}

/* TensorListFromTensor, TensorListStack */

/* A tensor with no rows must fit too. Shapes may be partial. */
static tn_status *check_rows_fit(const tn_shape *tensor, const tn_shape *element) {
  tn_shape row;
  TN_TRY(tn_shape_of_row(tensor, &row));
  if (tn_shape_compatible(&row, element)) return NULL;
  return tn_invalid("the rows of a tensor of shape %s do not fit the element shape %s",
                    tn_shape_text(tensor).text, tn_shape_text(element).text);
}

static tn_status *from_tensor_shape(tn_infer *c) {
  tn_shape element;
  TN_TRY(tn_infer_spelled_shape(c, 1, &element));
  if (tn_infer_input(c, 0)->rank > 0) TN_TRY(check_rows_fit(tn_infer_input(c, 0), &element));
  return tn_infer_set_list(c, &element);
}

static tn_status *from_tensor_run(tn_call *c) {
  const tn_tensor *tensor = tn_input(c, 0);
  tn_list *list;
  TN_TRY(tn_output_new_list(c, 1, &list));
  TN_TRY(check_rows_fit(&tensor->shape, &list->element.shape));
  TN_TRY(tn_items_resize(&list->items, tensor->shape.dims[0]));
  return tn_take_rows(c, tensor, NULL, tn_list_put, list);
}

static tn_status *from_tensor_grad(tn_grad *g) {
  tn_value element = emit_row_shape(g, tn_grad_input(g, 0));
  return tn_grad_set(
      g, 0, tn_emit_list_op(g, "TensorListStack", TN_VALUES(tn_grad_upstream(g, 0), element)));
}

static tn_status *stack_shape(tn_infer *c) {
  tn_shape element;
  TN_TRY(tn_infer_wanted_element(c, 1, &element));
  int64_t count = tn_attr_int(c->attrs, "num_elements");
  tn_shape shape;
  TN_TRY(tn_shape_of_rows(count < 0 ? TN_UNKNOWN_DIM : count, &element, &shape));
  return tn_infer_set(c, 0, &shape);
}

static tn_status *stack_run(tn_call *c) {
  const tn_list *list;
  TN_TRY(tn_input_list(c, &list));
  const tn_items *items = &list->items;
  int64_t expected = tn_attr_int(tn_call_attrs(c), "num_elements");
  if (expected != TN_UNKNOWN_DIM && expected != items->count) {
    return tn_invalid("the list has %" PRId64 " elements, but num_elements is %" PRId64,
                      items->count, expected);
  }
  tn_shape element;
  TN_TRY(tn_list_element_shape(c, list, 1, items->at, items->count, &element));
  return tn_output_stacked(c, 0, list->element.dtype, &element, items->at, items->count);
}

static tn_status *stack_grad(tn_grad *g) {
  tn_value upstream = tn_grad_upstream(g, 0);
  return tn_grad_set(g, 0,
                     tn_emit2(g, "TensorListFromTensor", upstream, emit_row_shape(g, upstream)));
}

/* TensorListGather, and TensorListScatter in its three forms */

static tn_status *gather_shape(tn_infer *c) {
  tn_shape element;
  TN_TRY(tn_infer_wanted_element(c, 2, &element));
  tn_shape shape = *tn_infer_input(c, 1);
  if (shape.rank == TN_UNKNOWN_RANK || element.rank == TN_UNKNOWN_RANK) return NULL;
  TN_TRY(tn_shape_extend(&shape, &element, 0, element.rank));
  return tn_infer_set(c, 0, &shape);
}

static tn_status *gather_run(tn_call *c) {
  const tn_list *list;
  TN_TRY(tn_input_list(c, &list));
  const tn_tensor *indices = tn_input(c, 1);
  tn_tensor **picked;
  TN_TRY(tn_scratch(c, indices->count, sizeof(tn_tensor *), &picked));
  for (int64_t i = 0; i < indices->count; i++) {
    int64_t index = tn_tensor_int(indices, i);
    TN_TRY(tn_list_check_index(list, index));
    picked[i] = list->items.at[index];
  }
  tn_shape element;
  TN_TRY(tn_list_element_shape(c, list, 2, picked, indices->count, &element));
  return tn_output_stacked(c, 0, list->element.dtype, &element, picked, indices->count);
}

/* An element that was gathered twice gets the sum of its rows' gradients. */
static tn_status *gather_grad(tn_grad *g) {
  tn_value list = tn_grad_input(g, 0);
  tn_value indices = tn_grad_input(g, 1);
  tn_value sums = tn_emit3(g, "UnsortedSegmentSum", tn_grad_upstream(g, 0), indices,
                           tn_emit1(g, "TensorListLength", list));
  tn_value rows = tn_emit3(g, "GatherV2", sums, indices, tn_emit_int(g, 0));
  return tn_grad_set(g, 0,
                     tn_emit3(g, "TensorListScatterIntoExistingList",
                              tn_emit_unset_list_like(g, list), rows, indices));
}

static tn_status *scatter_shape(tn_infer *c) {
  tn_shape element;
  TN_TRY(tn_infer_spelled_shape(c, 2, &element));
  return tn_infer_set_list(c, &element);
}

static tn_status *put_within(tn_call *c, void *list, int64_t index, const tn_tensor *item) {
  TN_TRY(tn_list_check_index(list, index));
  return tn_list_put(c, list, index, item);
}

static tn_status *scatter_run(tn_call *c) {
  int64_t length = TN_UNKNOWN_DIM;
  if (c->input_count > 3) TN_TRY(tn_input_int(c, 3, "num_elements", &length));
  if (length < TN_UNKNOWN_DIM) {
    return tn_invalid("num_elements is %" PRId64 "; give -1 to fit the indices", length);
  }
  tn_list *list;
  TN_TRY(tn_output_new_list(c, 2, &list));
  TN_TRY(check_rows_fit(&tn_input(c, 0)->shape, &list->element.shape));
  if (length >= 0) TN_TRY(tn_items_resize(&list->items, length));
  return tn_take_rows(c, tn_input(c, 0), tn_input(c, 1), length >= 0 ? put_within : tn_list_put,
                      list);
}

/* The gradient of the tensor in input `index`, whose rows' indices are the next input. */
static tn_status *scattered_rows_grad(tn_grad *g, int index) {
  tn_value element = emit_row_shape(g, tn_grad_input(g, index));
  tn_values inputs = TN_VALUES(tn_grad_upstream(g, 0), tn_grad_input(g, index + 1), element);
  return tn_grad_set(g, index, tn_emit_list_op(g, "TensorListGather", inputs));
}

static tn_status *scatter_grad(tn_grad *g) {
  return scattered_rows_grad(g, 0);
}

static tn_status *scatter_into_shape(tn_infer *c) {
  TN_TRY(tn_infer_check_rank(c, 1, 1, TN_MAX_RANK));
  TN_TRY(tn_infer_check_rank(c, 2, 1, 1));
  tn_shape element;
  TN_TRY(tn_infer_list_element(c, &element));
  return tn_infer_set_list(c, &element);
}

static tn_status *scatter_into_run(tn_call *c) {
  tn_list *list;
  TN_TRY(tn_output_changed_list(c, &list));
  return tn_take_rows(c, tn_input(c, 1), tn_input(c, 2), tn_list_put, list);
}

static tn_status *scatter_into_grad(tn_grad *g) {
  TN_TRY(scattered_rows_grad(g, 1));
  if (!tn_grad_wanted(g, 0)) return NULL;
  tn_value rest = tn_emit3(g, "TensorListScatterIntoExistingList", tn_grad_upstream(g, 0),
                           tn_emit_zeros_like(g, tn_grad_input(g, 1)), tn_grad_input(g, 2));
  return tn_grad_set(g, 0, tn_emit_resized_like(g, rest, tn_grad_input(g, 0)));
}

/* TensorListSplit, TensorListConcat, TensorListConcatV2 */

/* The elements may have any number of rows. Shapes may be partial. */
static tn_status *check_runs_fit(const tn_shape *tensor, const tn_shape *element) {
  tn_shape row;
  TN_TRY(tn_shape_of_row(element, &row));
  return check_rows_fit(tensor, &row);
}

static tn_status *split_shape(tn_infer *c) {
  tn_shape element;
  TN_TRY(tn_infer_check_rank(c, 2, 1, 1));
  TN_TRY(tn_infer_spelled_shape(c, 1, &element));
  TN_TRY(check_runs_fit(tn_infer_input(c, 0), &element));
  return tn_infer_set_list(c, &element);
}

static tn_status *split_run(tn_call *c) {
  tn_list *list;
  TN_TRY(tn_output_new_list(c, 1, &list));
  TN_TRY(check_runs_fit(&tn_input(c, 0)->shape, &list->element.shape));
  return tn_take_runs(c, tn_input(c, 0), tn_input(c, 2), tn_list_put, list);
}

static tn_status *split_grad(tn_grad *g) {
  tn_value element = tn_emit3(g, "ConcatV2", tn_emit_ints(g, (int64_t[]){TN_UNKNOWN_DIM}, 1),
                              emit_row_shape(g, tn_grad_input(g, 0)), tn_emit_int(g, 0));
  /* Left unset, an element would be given the length of its neighbours and not its own. */
  tn_value zeros = tn_emit1(g, "ZerosLike", tn_grad_output(g, 0));
  tn_value filled = tn_emit2(g, "AddN", tn_grad_upstream(g, 0), zeros);
  tn_values inputs = TN_VALUES(filled, element, tn_grad_input(g, 2));
  return tn_grad_set(g, 0, tn_emit_list_op(g, "TensorListConcatV2", inputs));
}

static tn_status *concat_shape(tn_infer *c) {
  tn_shape shape;
  if (c->input_count > 1) {
    TN_TRY(tn_infer_wanted_element(c, 1, &shape));
  } else {
    TN_TRY(tn_infer_list_element(c, &shape));
    TN_TRY(tn_shape_merge(&shape, tn_attr_shape(c->attrs, "element_shape")));
  }
  if (shape.rank == 0) shape.rank = 1;
  shape.dims[0] = TN_UNKNOWN_DIM;
  TN_TRY(tn_infer_set(c, 0, &shape));
  return tn_infer_set(c, 1, TN_SHAPE(TN_UNKNOWN_DIM));
}

static tn_status *merge_row_of(tn_shape *row, const tn_shape *element) {
  tn_shape other;
  TN_TRY(tn_shape_of_row(element, &other));
  return tn_shape_merge(row, &other);
}

static tn_status *concat_row_shape(tn_call *c, const tn_list *list, tn_shape *row) {
  tn_shape given = *tn_attr_shape(tn_call_attrs(c), "element_shape");
  if (c->input_count > 1) TN_TRY(tn_input_element_shape(c, 1, &given));
  TN_TRY(tn_shape_of_row(&given, row));
  TN_TRY(merge_row_of(row, &list->element.shape));
  for (int64_t i = 0; i < list->items.count; i++) {
    if (list->items.at[i]) TN_TRY(merge_row_of(row, &list->items.at[i]->shape));
  }
  if (tn_shape_is_known(row)) return NULL;
  return tn_invalid("no element that is set completes the row shape %s; give it in element_shape",
                    tn_shape_text(row).text);
}

/* The first dimension that the list declares, or else that all of its set elements have. */
static int64_t common_length(const tn_list *list) {
  const tn_shape *declared = &list->element.shape;
  if (declared->rank > 0 && declared->dims[0] != TN_UNKNOWN_DIM) return declared->dims[0];
  int64_t length = TN_UNKNOWN_DIM;
  for (int64_t i = 0; i < list->items.count; i++) {
    const tn_tensor *item = list->items.at[i];
    if (!item) continue;
    if (length != TN_UNKNOWN_DIM && length != item->shape.dims[0]) return TN_UNKNOWN_DIM;
    length = item->shape.dims[0];
  }
  return length;
}

static tn_status *concat_run(tn_call *c) {
  const tn_list *list;
  TN_TRY(tn_input_list(c, &list));
  tn_shape row;
  TN_TRY(concat_row_shape(c, list, &row));

  const tn_tensor *given = c->input_count > 2 ? tn_input(c, 2) : NULL;
  int64_t common = common_length(list);
  tn_tensor *lengths;
  TN_TRY(tn_output(c, 1, TN_INT64, TN_SHAPE(list->items.count), &lengths));
  for (int64_t i = 0; i < lengths->count; i++) {
    const tn_tensor *item = list->items.at[i];
    int64_t length = item ? item->shape.dims[0] : common;
    if (length == TN_UNKNOWN_DIM && given && i < given->count) length = tn_tensor_int(given, i);
    if (length < 0) {
      return tn_invalid("element %" PRId64 " is not set, and leading_dims gives no length for it",
                        i);
    }
    tn_tensor_set_int(lengths, i, length);
  }
  return tn_output_concatenated(c, list->element.dtype, &row, list->items.at, lengths);
}

static tn_status *concat_grad(tn_grad *g) {
  tn_value element = tn_emit_element_shape(g, tn_grad_input(g, 0));
  return tn_grad_set(
      g, 0, tn_emit3(g, "TensorListSplit", tn_grad_upstream(g, 0), element, tn_grad_output(g, 1)));
}

const tn_op tn_list_tensor_ops[] = {
    {.name = "TensorListFromTensor",
     .flags = TN_PURE,
     .shape = from_tensor_shape,
     TN_LIST_STATE,
     .run = from_tensor_run,
     .grad = from_tensor_grad},
    {.name = "TensorListStack",
     .flags = TN_PURE,
     .shape = stack_shape,
     TN_LIST_STATE,
     .run = stack_run,
     .grad = stack_grad},
    {.name = "TensorListGather",
     .flags = TN_PURE,
     .shape = gather_shape,
     TN_LIST_STATE,
     .run = gather_run,
     .grad = gather_grad,
     .grad_keeps = TN_KEEP_INPUT(0) | TN_KEEP_INPUT(1)},
    {.name = "TensorListScatter",
     .flags = TN_PURE,
     .shape = scatter_shape,
     TN_LIST_STATE,
     .run = scatter_run,
     .grad = scatter_grad,
     .grad_keeps = TN_KEEP_INPUT(1)},
    {.name = "TensorListScatterV2",
     .flags = TN_PURE,
     .shape = scatter_shape,
     TN_LIST_STATE,
     .run = scatter_run,
     .grad = scatter_grad,
     .grad_keeps = TN_KEEP_INPUT(1)},
    {.name = "TensorListScatterIntoExistingList",
     .flags = TN_PURE,
     .shape = scatter_into_shape,
     TN_LIST_STATE,
     .run = scatter_into_run,
     .grad = scatter_into_grad,
     .grad_keeps = TN_KEEP_INPUTS},
    {.name = "TensorListSplit",
     .flags = TN_PURE,
     .shape = split_shape,
     TN_LIST_STATE,
     .run = split_run,
     .grad = split_grad,
     .grad_keeps = TN_KEEP_INPUT(2) | TN_KEEP_OUTPUT(0)},
    {.name = "TensorListConcat",
     .flags = TN_PURE,
     .shape = concat_shape,
     TN_LIST_STATE,
     .run = concat_run,
     .grad = concat_grad,
     .grad_keeps = TN_KEEP_INPUT(0) | TN_KEEP_OUTPUT(1)},
    {.name = "TensorListConcatV2",
     .flags = TN_PURE,
     .shape = concat_shape,
     TN_LIST_STATE,
     .run = concat_run,
     .grad = concat_grad,
     .grad_keeps = TN_KEEP_INPUT(0) | TN_KEEP_OUTPUT(1)},
    {0},
};
