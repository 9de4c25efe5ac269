#include "graph/constant.h"
#include "kernel/builder.h"
#include "kernel/variable.h"

bool tn_grad_note(tn_grad *g, tn_status *failure) {
  if (g->failure) {
    tn_status_free(failure);
  } else {
    g->failure = failure;
  }
  return !g->failure;
}

tn_status *tn_grad_status(tn_grad *g) {
  tn_status *failure = g->failure;
  g->failure = NULL;
  return failure;
}

void tn_grad_free(tn_grad *g) {
  tn_status_free(tn_grad_status(g));
  tn_symbols_free(&g->held);
  tn_arena_free(&g->scratch);
}

void *tn_grad_scratch(tn_grad *g, int count, size_t item_bytes) {
  void *memory = tn_arena_array(&g->scratch, (size_t)count, item_bytes);
  if (!memory) tn_grad_note(g, tn_out_of_memory());
  return memory;
}

const char *tn_grad_op_name(const tn_grad *g) {
  return g->forward.op_name;
}

tn_attrs tn_grad_attrs(const tn_grad *g) {
  return g->forward.attrs;
}

int tn_grad_input_count(const tn_grad *g) {
  return g->forward.inputs.count;
}

int tn_grad_output_count(const tn_grad *g) {
  return g->outputs.count;
}

const char *tn_grad_source(const tn_grad *g) {
  return g->builder->is_eager ? "" : ((const tn_graph_builder *)g->builder)->scope;
}

tn_value tn_grad_input(tn_grad *g, int index) {
  return g->forward.inputs.items[index];
}

tn_value tn_grad_output(tn_grad *g, int index) {
  return g->outputs.items[index];
}

tn_dtype tn_value_dtype(tn_value value) {
  return value ? value->dtype : TN_NO_DTYPE;
}

const tn_shape *tn_value_shape(tn_value value) {
  if (!value || value->failure) return &tn_unknown_shape;
  if (value->tensor) return &value->tensor->shape;
  return value->edge.node ? tn_edge_port(value->edge)->shape : value->shape;
}

const tn_tensor *tn_value_constant(tn_value value) {
  if (!value) return NULL;
  return value->edge.node ? tn_edge_constant(value->edge) : value->tensor;
}

tn_value tn_grad_upstream(tn_grad *g, int index) {
  return g->upstreams[index] ? g->upstreams[index] : tn_emit_zeros_like(g, g->outputs.items[index]);
}

bool tn_grad_has_upstream(const tn_grad *g, int index) {
  return g->upstreams[index] != NULL;
}

bool tn_grad_wanted(const tn_grad *g, int index) {
  return g->wanted[index];
}

tn_status *tn_grad_set(tn_grad *g, int index, tn_value gradient) {
  g->gradients[index] = gradient;
  return tn_grad_status(g);
}

tn_status *tn_grad_set_rows(tn_grad *g, int index, tn_value gradient, tn_value rows) {
  tn_value rest = tn_emit_ints(g, (int64_t[]){-1}, 1);
  tn_value row_axis = tn_emit1(g, "Shape", tn_emit_shape(g, rows));
  tn_value row_shape = tn_emit3(g, "Slice", tn_emit_shape(g, gradient), row_axis, rest);
  g->rows[index] = tn_emit_cast(g, tn_emit2(g, "Reshape", rows, rest), TN_INT64);
  tn_value shape =
      tn_emit3(g, "ConcatV2", tn_emit_shape(g, g->rows[index]), row_shape, tn_emit_int(g, 0));
  return tn_grad_set(g, index, tn_emit2(g, "Reshape", gradient, shape));
}

/* Takes over the caller's reference. */
static tn_value keep(tn_grad *g, tn_symbol *symbol) {
  return tn_grad_note(g, tn_symbols_push(&g->held, symbol)) ? symbol : NULL;
}

tn_value tn_grad_hold(tn_grad *g, tn_value value) {
  return value ? keep(g, tn_object_retain(value)) : NULL;
}

tn_value tn_grad_edge(tn_grad *g, tn_edge edge) {
  tn_symbol *symbol;
  if (g->failure || !tn_grad_note(g, tn_symbol_of_edge(edge, &symbol))) return NULL;
  return keep(g, symbol);
}

tn_status *tn_grad_identity(tn_grad *g) {
  for (int i = 0; i < g->outputs.count; i++) g->gradients[i] = g->upstreams[i];
  return NULL;
}

/* Only those attrs that the op has. */
static tn_status *select_attrs(tn_grad *g, const char *op_name, tn_attrs *attrs) {
  if (attrs->count == 0) return NULL;
  const tn_signature *signature;
  const tn_function *function;
  TN_TRY(tn_graph_find_op(g->builder->graph, tn_str_of(op_name), &signature, &function));
  tn_attr *items = tn_arena_array(&g->scratch, (size_t)attrs->count, sizeof *items);
  if (!items) return tn_out_of_memory();
  int count = 0;
  for (int i = 0; i < attrs->count; i++) {
    if (tn_signature_attr(signature, attrs->items[i].name)) items[count++] = attrs->items[i];
  }
  *attrs = (tn_attrs){items, count};
  return NULL;
}

static tn_status *emit(tn_grad *g, tn_application application) {
  for (int i = 0; i < application.inputs.count; i++) {
    const tn_symbol *input = application.inputs.items[i];
    if (input && (input->tensor || input->edge.node)) continue;
    return tn_error(TN_INTERNAL, "input %d of %s is %s", i, application.op_name,
                    input ? "a value that the tape did not keep" : "missing");
  }
  TN_TRY(select_attrs(g, application.op_name, &application.attrs));
  return g->builder->apply(g->builder, &application, &g->held);
}

tn_value tn_emit(tn_grad *g, const char *op_name, tn_values inputs, tn_attrs attrs) {
  int first = g->held.count;
  if (g->failure || !tn_grad_note(g, emit(g, (tn_application){op_name, NULL, inputs, attrs}))) {
    return NULL;
  }
  return g->held.count > first ? g->held.items[first] : NULL;
}

tn_value tn_emit1(tn_grad *g, const char *op_name, tn_value a) {
  return tn_emit(g, op_name, TN_VALUES(a), TN_NO_ATTRS);
}

tn_value tn_emit2(tn_grad *g, const char *op_name, tn_value a, tn_value b) {
  return tn_emit(g, op_name, TN_VALUES(a, b), TN_NO_ATTRS);
}

tn_value tn_emit3(tn_grad *g, const char *op_name, tn_value a, tn_value b, tn_value c) {
  return tn_emit(g, op_name, TN_VALUES(a, b, c), TN_NO_ATTRS);
}

tn_value tn_emitted_output(tn_grad *g, tn_value first, int index) {
  for (int i = g->held.count - 1 - index; first && i >= 0; i--) {
    if (g->held.items[i] == first) return g->held.items[i + index];
  }
  return NULL;
}

tn_value tn_emit_tensor(tn_grad *g, const tn_tensor *tensor) {
  if (g->failure || !tn_grad_note(g, g->builder->constant(g->builder, tensor, &g->held))) {
    return NULL;
  }
  return g->held.items[g->held.count - 1];
}

static tn_value emit_and_release(tn_grad *g, tn_tensor *tensor) {
  tn_value value = tn_emit_tensor(g, tensor);
  tn_tensor_release(tensor);
  return value;
}

tn_value tn_emit_side(tn_grad *g, tn_value value, tn_value predicate, bool side) {
  return tn_emitted_output(g, tn_emit2(g, "Switch", value, predicate), side);
}

tn_value tn_emit_scalar(tn_grad *g, tn_dtype dtype, double value) {
  tn_tensor *scalar;
  if (g->failure || !tn_grad_note(g, tn_tensor_new(NULL, dtype, &tn_scalar_shape, &scalar))) {
    return NULL;
  }
  if (tn_dtype_is_plain(dtype)) tn_tensor_set_real(scalar, 0, value);
  return emit_and_release(g, scalar);
}

tn_value tn_emit_int(tn_grad *g, int64_t value) {
  return tn_emit_scalar(g, TN_INT32, (double)value);
}

tn_value tn_emit_ints(tn_grad *g, const int64_t *values, int count) {
  tn_tensor *vector;
  if (g->failure || !tn_grad_note(g, tn_tensor_new(NULL, TN_INT32, TN_SHAPE(count), &vector))) {
    return NULL;
  }
  for (int i = 0; i < count; i++) tn_tensor_set_int(vector, i, values[i]);
  return emit_and_release(g, vector);
}

/* A graph's shapes are declared, and a feed may contradict them; only eager ones are certain. */
static bool has_certain_shape(tn_value value) {
  return value && !value->edge.node;
}

tn_value tn_emit_shape(tn_grad *g, tn_value value) {
  if (!has_certain_shape(value)) return tn_emit1(g, "Shape", value);
  const tn_shape *shape = tn_value_shape(value);
  return tn_emit_ints(g, shape->dims, shape->rank);
}

tn_dtype tn_value_gradient_dtype(tn_value value) {
  if (tn_value_dtype(value) != TN_RESOURCE) return tn_value_dtype(value);
  const tn_content *content = value->edge.node ? tn_edge_port(value->edge)->content : NULL;
  const tn_variable *variable = value->tensor ? tn_variable_of(value->tensor) : NULL;
  if (variable) content = tn_variable_declared(variable);
  return content ? content->dtype : TN_NO_DTYPE;
}

tn_value tn_emit_gradient_shape(tn_grad *g, tn_value value) {
  bool is_handle = tn_value_dtype(value) == TN_RESOURCE;
  return is_handle ? tn_emit1(g, "VariableShape", value) : tn_emit_shape(g, value);
}

tn_value tn_emit_zero_gradient(tn_grad *g, tn_value value, tn_dtype dtype) {
  if (value && value->dtype != TN_RESOURCE && (value->tensor || value->edge.node)) {
    return tn_emit1(g, "ZerosLike", value);
  }
  return tn_emit2(g, "Fill", tn_emit_gradient_shape(g, value), tn_emit_scalar(g, dtype, 0));
}

tn_value tn_emit_zeros_like(tn_grad *g, tn_value value) {
  tn_dtype dtype = tn_value_gradient_dtype(value);
  return tn_emit_zero_gradient(g, value, dtype ? dtype : TN_FLOAT);
}

tn_value tn_emit_cast(tn_grad *g, tn_value value, tn_dtype dtype) {
  if (tn_value_dtype(value) == dtype) return value;
  return tn_emit(g, "Cast", TN_VALUES(value), TN_ATTRS(tn_type_attr("DstT", dtype)));
}

tn_value tn_emit_conj(tn_grad *g, tn_value value) {
  return tn_dtype_in(tn_value_dtype(value), TN_COMPLEXES) ? tn_emit1(g, "Conj", value) : value;
}

tn_value tn_emit_unbroadcast(tn_grad *g, tn_value gradient, tn_value operand) {
  if (has_certain_shape(gradient) && has_certain_shape(operand) &&
      tn_shape_equal(tn_value_shape(gradient), tn_value_shape(operand))) {
    return gradient;
  }
  tn_value shape = tn_emit_shape(g, operand);
  tn_value axes = tn_emit2(g, "BroadcastGradientArgs", shape, tn_emit_shape(g, gradient));
  return tn_emit2(g, "Reshape", tn_emit2(g, "Sum", gradient, axes), shape);
}
