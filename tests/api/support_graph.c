/* Building, inspecting and running the test's graph. */
#include "support.h"

enum { MOST_ITEMS = 16 };

TF_OperationDescription *begin(const char *type, const char *name) {
  static int serial;
  return TF_NewOperation(graph, type, name ? name : format("%s_%d", type, serial++));
}

TF_Operation *try_finish(TF_OperationDescription *description) {
  return TF_FinishOperation(description, status);
}

TF_Output finish(TF_OperationDescription *description) {
  TF_Operation *operation = try_finish(description);
  assert_ok();
  assert_non_null(operation);
  return (TF_Output){operation, 0};
}

TF_OperationDescription *begin_with(const char *type, const char *name, const TF_Output *inputs,
                                    int count) {
  TF_OperationDescription *description = begin(type, name);
  for (int i = 0; i < count; i++) TF_AddInput(description, inputs[i]);
  return description;
}

TF_Output placeholder(const char *name, TF_DataType dtype) {
  TF_OperationDescription *description = begin("Placeholder", name);
  TF_SetAttrType(description, "dtype", dtype);
  return finish(description);
}

static TF_Output float_source(const char *type, const char *name, const int64_t *dims, int rank) {
  TF_OperationDescription *description = begin(type, name);
  TF_SetAttrType(description, "dtype", TF_FLOAT);
  TF_SetAttrShape(description, "shape", dims, rank);
  if (strcmp(type, "VarHandleOp") == 0) {
    TF_SetAttrString(description, "shared_name", name, strlen(name));
  }
  return finish(description);
}

TF_Output shaped_placeholder(const char *name, const int64_t *dims, int rank) {
  return float_source("Placeholder", name, dims, rank);
}

TF_Output ref_variable(const char *name) {
  return float_source("VariableV2", name, NULL, 0);
}

TF_Output resource_variable(const char *name) {
  return float_source("VarHandleOp", name, NULL, 0);
}

TF_Output read_variable(TF_Output handle) {
  TF_OperationDescription *description = BEGIN("ReadVariableOp", NULL, handle);
  TF_SetAttrType(description, "dtype", TF_FLOAT);
  return finish(description);
}

TF_Output constant(const char *name, TF_Tensor *value) {
  TF_OperationDescription *description = begin("Const", name);
  TF_SetAttrType(description, "dtype", TF_TensorType(value));
  TF_SetAttrTensor(description, "value", value, status);
  assert_ok();
  return finish(description);
}

TF_Output number(float value) {
  return constant(NULL, scalar(value));
}

TF_Operation *no_op(const char *name) {
  return finish(begin("NoOp", name)).oper;
}

TF_Function *unary_function(const char *name, const char *type) {
  TF_Graph *outer = graph;
  TF_Graph *body = graph = new_graph();
  TF_Output x = placeholder("x", TF_FLOAT);
  TF_Output y = OP(type, "y", x);
  graph = outer;
  TF_Function *function =
      TF_GraphToFunction(body, name, 0, -1, NULL, 1, &x, 1, &y, NULL, NULL, NULL, status);
  assert_ok();
  return keep_function(function);
}

TF_Output find(const char *name) {
  TF_Operation *operation = TF_GraphOperationByName(graph, name);
  if (!operation) fail_msg("the graph has no operation '%s'", name);
  return (TF_Output){operation, 0};
}

int count_operations(void) {
  int count = 0;
  for (size_t position = 0; TF_GraphNextOperation(graph, &position);) count++;
  return count;
}

static int compare_names(const void *a, const void *b) {
  return strcmp(TF_OperationName(*(TF_Operation *const *)a),
                TF_OperationName(*(TF_Operation *const *)b));
}

const char *show_node(const char *name) {
  TF_Operation *operation = find(name).oper;
  const char *text = "";
  for (int i = 0; i < TF_OperationNumInputs(operation); i++) {
    TF_Output source = TF_OperationInput((TF_Input){operation, i});
    text = format("%s%s%s", text, *text ? ", " : "", TF_OperationName(source.oper));
    if (source.index != 0) text = format("%s:%d", text, source.index);
  }
  TF_Operation *controls[MOST_ITEMS];
  int count = TF_OperationGetControlInputs(operation, controls, MOST_ITEMS);
  assert_in_range(count, 0, MOST_ITEMS);
  qsort(controls, (size_t)count, sizeof(TF_Operation *), compare_names);
  for (int i = 0; i < count; i++) {
    text = format("%s%s^%s", text, *text ? ", " : "", TF_OperationName(controls[i]));
  }
  return format("%s(%s)", TF_OperationOpType(operation), text);
}

const char *show_shape(TF_Output output) {
  int rank = TF_GraphGetTensorNumDims(graph, output, status);
  assert_ok();
  if (rank < 0) return "?";
  int64_t dims[MOST_ITEMS];
  assert_in_range(rank, 0, MOST_ITEMS);
  TF_GraphGetTensorShape(graph, output, dims, rank, status);
  assert_ok();
  const char *text = "";
  for (int i = 0; i < rank; i++) {
    const char *dim = dims[i] == -1 ? "?" : format("%lld", (long long)dims[i]);
    text = format("%s%s%s", text, i > 0 ? "," : "", dim);
  }
  return format("[%s]", text);
}

void open_session(void) {
  if (session) return;
  session = TF_NewSession(graph, new_session_options(), status);
  assert_ok();
}

void close_session(void) {
  if (!session) return;
  TF_Session *closing = session;
  session = NULL;
  TF_CloseSession(closing, status);
  assert_ok();
  TF_DeleteSession(closing, status);
  assert_ok();
}

TF_Tensor *run_feeds(TF_Output fetched, const feed *feeds, int count) {
  TF_Output inputs[MOST_ITEMS] = {{0}};
  TF_Tensor *values[MOST_ITEMS] = {0};
  assert_in_range(count, 0, MOST_ITEMS);
  for (int i = 0; i < count; i++) {
    inputs[i] = feeds[i].output;
    values[i] = feeds[i].value;
  }
  open_session();
  TF_Tensor *result = NULL;
  TF_SessionRun(session, NULL, inputs, values, count, &fetched, &result, 1, NULL, 0, NULL, status);
  assert_int_equal(result != NULL, TF_GetCode(status) == TF_OK);
  return keep_tensor(result);
}

TF_Tensor *run(TF_Output fetched) {
  return run_feeds(fetched, NULL, 0);
}

void run_target(const TF_Operation *target) {
  open_session();
  TF_SessionRun(session, NULL, NULL, NULL, 0, NULL, NULL, 0, &target, 1, NULL, status);
}

TF_Buffer *export_graph(void) {
  TF_Buffer *graph_def = new_buffer();
  TF_GraphToGraphDef(graph, graph_def, status);
  assert_ok();
  return graph_def;
}

void import_graph(const TF_Buffer *graph_def) {
  TF_GraphImportGraphDef(graph, graph_def, new_import_options(), status);
}
