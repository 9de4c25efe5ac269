/* Inferring the shapes of an eager op's outputs without running it. */
#include "base/alloc.h"
#include "capi/eager.h"
#include "capi/tensor.h"
#include "ops/registry.h"
#include "tensorflow/c/c_api_experimental.h"

TF_ShapeAndTypeList *TF_NewShapeAndTypeList(int num_shapes) {
  if (num_shapes < 0) return NULL;
  TF_ShapeAndTypeList *list =
      tn_zalloc(sizeof *list + (size_t)num_shapes * sizeof(TF_ShapeAndType));
  if (list) {
    *list = (TF_ShapeAndTypeList){num_shapes, num_shapes ? (TF_ShapeAndType *)(list + 1) : NULL};
  }
  return list;
}

static TF_ShapeAndType *item_of(const TF_ShapeAndTypeList *list, int index) {
  return list && index >= 0 && index < list->num_items ? &list->items[index] : NULL;
}

/* A shape that cannot be kept becomes unknown. */
void TF_ShapeAndTypeListSetShape(TF_ShapeAndTypeList *shape_list, int index, const int64_t *dims,
                                 int num_dims) {
  TF_ShapeAndType *item = item_of(shape_list, index);
  if (!item) return;
  int64_t *copy = dims && num_dims > 0 ? tn_zalloc_array((size_t)num_dims, sizeof *copy) : NULL;
  if (copy) memcpy(copy, dims, (size_t)num_dims * sizeof *copy);
  tn_free(item->dims);
  item->dims = copy;
  item->num_dims = copy || num_dims == 0 ? num_dims : -1;
}

void TF_ShapeAndTypeListSetUnknownShape(TF_ShapeAndTypeList *shape_list, int index) {
  TF_ShapeAndTypeListSetShape(shape_list, index, NULL, -1);
}

void TF_ShapeAndTypeListSetDtype(TF_ShapeAndTypeList *shape_list, int index, TF_DataType dtype) {
  TF_ShapeAndType *item = item_of(shape_list, index);
  if (item) item->dtype = dtype;
}

void TF_DeleteShapeAndTypeList(TF_ShapeAndTypeList *shape_list) {
  for (int i = 0; item_of(shape_list, i); i++) tn_free(shape_list->items[i].dims);
  tn_free(shape_list);
}

void TF_DeleteShapeAndTypeListArray(TF_ShapeAndTypeList **shape_list_array, int num_items) {
  for (int i = 0; shape_list_array && i < num_items; i++) {
    TF_DeleteShapeAndTypeList(shape_list_array[i]);
  }
  tn_free(shape_list_array);
}

/* What is known of the inputs; only `shapes` must be given. */
typedef struct input_facts {
  const TF_ShapeAndTypeList *shapes;
  TF_Tensor **values;
  const TF_ShapeAndTypeList *values_as_shapes;
  TF_ShapeAndTypeList **contents;
} input_facts;

static tn_value emit_placeholder(tn_grad *e, tn_dtype dtype, const TF_ShapeAndType *item) {
  tn_shape shape;
  tn_grad_note(e, tn_partial_shape_from(item->dims, item->num_dims, &shape));
  return tn_emit(e, "Placeholder", (tn_values){0},
                 TN_ATTRS(tn_type_attr("dtype", dtype), tn_shape_attr("shape", &shape)));
}

static tn_value emit_input(tn_grad *e, const input_facts *facts, int index, tn_dtype dtype) {
  tn_tensor *value;
  if (facts->values && facts->values[index]) {
    if (!tn_grad_note(e, tn_take_tensor(facts->values[index], &value))) return NULL;
    return tn_emit_tensor(e, value);
  }
  const TF_ShapeAndType *spelled = item_of(facts->values_as_shapes, index);
  if (spelled && spelled->num_dims > 0 && tn_dtype_in(dtype, TN_INDICES)) {
    return tn_emit(e, "Shape", TN_VALUES(emit_placeholder(e, TN_FLOAT, spelled)),
                   TN_ATTRS(tn_type_attr("out_type", dtype)));
  }
  tn_value input = emit_placeholder(e, dtype, item_of(facts->shapes, index));
  const TF_ShapeAndType *held = facts->contents ? item_of(facts->contents[index], 0) : NULL;
  tn_content content = {.dtype = held ? (tn_dtype)held->dtype : TN_NO_DTYPE};
  if (input && held &&
      tn_grad_note(e, tn_partial_shape_from(held->dims, held->num_dims, &content.shape))) {
    tn_grad_note(e, tn_edge_set_content(input->edge, &content));
  }
  return input;
}

/* Shapes do not depend on the types that the caller left unsaid, so any that fit will do. */
static tn_status *choose_dtypes(const TFE_Op *op, const input_facts *facts, tn_arena *arena,
                                tn_attrs *attrs, tn_dtype_list *dtypes) {
  int count = facts->shapes->num_items;
  tn_dtype *given = tn_arena_array(arena, (size_t)count, sizeof *given);
  if (!given) return tn_out_of_memory();
  for (int i = 0; i < count; i++) {
    given[i] = (tn_dtype)(facts->values && facts->values[i] ? TF_TensorType(facts->values[i])
                                                            : facts->shapes->items[i].dtype);
    if (given[i] == TN_NO_DTYPE) given[i] = TN_FLOAT;
  }
  for (int i = 0; i < op->signature->attr_count; i++) {
    const tn_attr_spec *spec = &op->signature->attrs[i];
    bool is_index_type = spec->default_value && spec->kind == TN_ATTR_TYPE && !spec->is_list &&
                         tn_dtype_in((tn_dtype)spec->default_value->integer, TN_INDICES);
    if (is_index_type && !facts->values && !tn_attr_find(*attrs, spec->name)) {
      TN_TRY(tn_attrs_set(attrs, *spec->default_value, arena));
    }
  }
  TN_TRY(tn_signature_imply(op->signature, (tn_dtype_list){given, count}, attrs, arena));
  TN_TRY(tn_signature_complete(op->signature, attrs, arena));
  TN_TRY(tn_args_dtypes(op->signature->inputs, *attrs, arena, dtypes));
  if (dtypes->count == count) return NULL;
  return tn_invalid("%s takes %d inputs, but %d shapes were given", op->signature->name,
                    dtypes->count, count);
}

/* Builds the op, and what it is known to be applied to, in a graph of their own. */
static tn_status *infer(const TFE_Op *op, const input_facts *facts, tn_grad *e,
                        const tn_node **node) {
  tn_attrs attrs = op->draft.attrs;
  tn_dtype_list dtypes;
  if (op->function) TN_TRY(tn_library_add(&e->builder->graph->library, op->function));
  TN_TRY(choose_dtypes(op, facts, &e->scratch, &attrs, &dtypes));
  tn_value *inputs = tn_grad_scratch(e, dtypes.count, sizeof(tn_value));
  for (int i = 0; inputs && i < dtypes.count; i++) {
    inputs[i] = emit_input(e, facts, i, dtypes.items[i]);
  }
  tn_emit(e, op->signature->name, (tn_values){inputs, dtypes.count}, attrs);
  TN_TRY(tn_grad_status(e));
  *node = e->builder->graph->nodes[e->builder->graph->node_count - 1];
  return NULL;
}

static void set_item(TF_ShapeAndTypeList *list, int index, tn_dtype dtype, const tn_shape *shape) {
  TF_ShapeAndTypeListSetShape(list, index, shape->dims, shape->rank);
  TF_ShapeAndTypeListSetDtype(list, index, (TF_DataType)dtype);
}

static tn_status *give_shapes(const tn_node *node, TF_ShapeAndTypeList **shapes) {
  TN_TRY(tn_require(shapes, "the place for the output shapes"));
  *shapes = TF_NewShapeAndTypeList(node->output_count);
  for (int i = 0; i < node->output_count; i++) {
    set_item(*shapes, i, node->outputs[i].dtype, node->outputs[i].shape);
  }
  return *shapes ? NULL : tn_out_of_memory();
}

void TFE_InferShapes(TFE_Op *op, TF_ShapeAndTypeList *input_shapes, TF_Tensor **input_tensors,
                     TF_ShapeAndTypeList *input_tensors_as_shapes,
                     TF_ShapeAndTypeList **input_resource_shapes_and_types,
                     TF_ShapeAndTypeList **output_shapes,
                     TF_ShapeAndTypeList ***output_resource_shapes_and_types, TF_Status *status) {
  (void)output_resource_shapes_and_types; /* The reference does not set it either. */
  tn_graph *graph;
  if (!TFE_OpGetName(op, status) ||
      !tn_report(status, tn_require(input_shapes, "the input shapes")) ||
      !tn_report(status, tn_graph_new(&tn_inference_hooks, &graph))) {
    return;
  }
  input_facts facts = {input_shapes, input_tensors, input_tensors_as_shapes,
                       input_resource_shapes_and_types};
  tn_graph_builder builder = tn_graph_builder_of(graph, "", tn_op_find);
  tn_grad emitter = {.builder = &builder.builder};
  const tn_node *node;
  tn_status *err = infer(op, &facts, &emitter, &node);
  tn_report(status, err ? err : give_shapes(node, output_shapes));
  tn_grad_free(&emitter);
  tn_object_release(graph);
}
