/* The unified API: the same calls execute in an eager context and record in a tracing one. */
#include "support_eager.h"
#include "tensorflow/c/eager/c_api_unified_experimental.h"

#define TENSORS(...) LIST(TF_AbstractTensor *, __VA_ARGS__)

static void delete_context(void *unwanted) {
  TF_DeleteExecutionContext(unwanted);
}

static void delete_tensor(void *tensor) {
  TF_DeleteAbstractTensor(tensor);
}

static void delete_op(void *op) {
  TF_DeleteAbstractOp(op);
}

static void delete_list(void *list) {
  TF_DeleteOutputList(list);
}

static void delete_function(void *function) {
  TF_DeleteAbstractFunction(function);
}

static TF_ExecutionContext *new_eager(void) {
  TF_ExecutionContext *eager = TF_NewEagerExecutionContext(new_context_options(), status);
  assert_ok();
  return keep(eager, delete_context);
}

/* The caller finalizes or deletes it. */
static TF_ExecutionContext *start_trace(void) {
  TF_SetTracingImplementation("graphdef", status);
  assert_ok();
  TF_ExecutionContext *trace = TF_CreateFunction("traced", status);
  assert_ok();
  return trace;
}

static TF_AbstractTensor *eager_tensor(const TF_Tensor *value) {
  return keep(TF_CreateAbstractTensorFromEagerTensor(TFE_NewTensorHandle(value, status), status),
              delete_tensor);
}

static TF_AbstractTensor *parameter(TF_ExecutionContext *trace, int64_t *dims, int rank) {
  return keep(TF_AddFunctionParameter(trace, TF_FLOAT, (TF_Shape){rank, dims}, status),
              delete_tensor);
}

static const char *show_abstract(TF_AbstractTensor *tensor) {
  return show_handle(tensor ? TF_AbstractTensorGetEagerTensor(tensor, status) : NULL);
}

static TF_AbstractOp *start_op(TF_ExecutionContext *where, const char *type, const char *name) {
  TF_AbstractOp *op = keep(TF_NewAbstractOp(where), delete_op);
  TF_AbstractOpSetOpType(op, type, status);
  assert_ok();
  if (name) TF_AbstractOpSetOpName(op, name, status);
  assert_ok();
  return op;
}

/* The op's results, or NULL on failure. */
static TF_OutputList *apply_all(TF_AbstractOp *op, TF_AbstractTensor **inputs, int count,
                                int result_count) {
  TF_OutputList *results = keep(TF_NewOutputList(), delete_list);
  TF_OutputListSetNumOutputs(results, result_count, status);
  TF_ExecuteOperation(op, count, inputs, results, status);
  if (TF_GetCode(status) != TF_OK) return NULL;
  assert_int_equal(TF_OutputListNumOutputs(results), result_count);
  for (int i = 0; i < result_count; i++) keep(TF_OutputListGet(results, i), delete_tensor);
  return results;
}

static TF_AbstractTensor *apply(TF_AbstractOp *op, TF_AbstractTensor **inputs, int count) {
  TF_OutputList *results = apply_all(op, inputs, count, 1);
  return results ? TF_OutputListGet(results, 0) : NULL;
}

static TF_AbstractFunction *finalize(TF_ExecutionContext *trace, TF_AbstractTensor **results,
                                     int count) {
  TF_OutputList *list = keep(TF_NewOutputList(), delete_list);
  for (int i = 0; i < count; i++) TF_OutputListPushBack(list, results[i], status);
  assert_int_equal(TF_OutputListNumOutputs(list), count);
  return keep(TF_FinalizeFunction(trace, list, status), delete_function);
}

/* int32(a * b). Only traced ops take names. */
static TF_AbstractTensor *model(TF_ExecutionContext *where, bool is_traced, TF_AbstractTensor *a,
                                TF_AbstractTensor *b) {
  TF_AbstractTensor *product =
      apply(start_op(where, "Mul", is_traced ? "product" : NULL), TENSORS(a, b));
  assert_ok();
  TF_AbstractOp *cast = start_op(where, "Cast", is_traced ? "cast" : NULL);
  TF_AbstractOpSetAttrType(cast, "DstT", TF_INT32, status);
  assert_ok();
  return apply(cast, TENSORS(product));
}

TEST(eager_context_executes) {
  TF_AbstractTensor *y =
      model(new_eager(), false, eager_tensor(FLOATS(1.5F, 2)), eager_tensor(scalar(3)));
  assert_string_equal(show_abstract(y), "int32[2] 4 6");
}

TEST(traced_function_is_called_like_an_op) {
  TF_ExecutionContext *trace = start_trace();
  TF_AbstractTensor *a = parameter(trace, DIMS(-1));
  TF_AbstractTensor *b = parameter(trace, NULL, -1);
  TF_AbstractFunction *function = finalize(trace, TENSORS(model(trace, true, a, b), b));
  assert_ok();

  TF_ExecutionContext *eager = new_eager();
  TF_ExecutionContextRegisterFunction(eager, function, status);
  assert_ok();
  assert_true(TFE_ContextHasFunction(TF_ExecutionContextGetTFEContext(eager, status), "traced"));
  TF_AbstractOp *call = start_op(eager, "traced", NULL);
  TF_OutputList *results =
      apply_all(call, TENSORS(eager_tensor(FLOATS(1.5F, 2)), eager_tensor(scalar(3))), 2);
  assert_ok();
  assert_string_equal(show_abstract(TF_OutputListGet(results, 0)), "int32[2] 4 6");
  assert_string_equal(show_abstract(TF_OutputListGet(results, 1)), "float[] 3");
}

TEST(tracing_checks_shapes_and_tolerates_repeated_names) {
  TF_ExecutionContext *trace = keep(start_trace(), delete_context);
  TF_AbstractTensor *a = parameter(trace, DIMS(2));
  assert_non_null(apply(start_op(trace, "Neg", "same"), TENSORS(a)));
  assert_non_null(apply(start_op(trace, "Neg", "same"), TENSORS(a)));
  assert_null(apply(start_op(trace, "AddV2", "sum"), TENSORS(a, parameter(trace, DIMS(3)))));
  assert_fails(TF_INVALID_ARGUMENT);
}

TEST(traced_op_is_set_up_in_order) {
  TF_ExecutionContext *trace = keep(start_trace(), delete_context);
  TF_AbstractOp *op = keep(TF_NewAbstractOp(trace), delete_op);
  TF_AbstractOpSetOpName(op, "early", status);
  assert_fails(TF_FAILED_PRECONDITION);
  op = start_op(trace, "Neg", "y");
  TF_AbstractOpSetOpType(op, "Abs", status);
  assert_fails(TF_FAILED_PRECONDITION);
  TF_AbstractOpSetOpName(op, "again", status);
  assert_fails(TF_FAILED_PRECONDITION);
  assert_non_null(apply(op, TENSORS(parameter(trace, NULL, 0))));
}

TEST(each_kind_refuses_the_others_calls) {
  TF_SetTracingImplementation("nonsense", status);
  assert_fails_naming(TF_INVALID_ARGUMENT, "graphdef");
  TF_ExecutionContext *eager = new_eager();
  assert_null(parameter(eager, NULL, 0));
  assert_fails(TF_INVALID_ARGUMENT);
  assert_null(finalize(eager, NULL, 0));
  assert_fails(TF_INVALID_ARGUMENT);
  TF_AbstractOpSetOpType(keep(TF_NewAbstractOp(eager), delete_op), "Frobnicate", status);
  assert_fails(TF_NOT_FOUND);

  TF_ExecutionContext *trace = keep(start_trace(), delete_context);
  assert_null(TF_ExecutionContextGetTFEContext(trace, status));
  assert_fails(TF_INVALID_ARGUMENT);
  TF_AbstractTensor *traced = parameter(trace, NULL, 0);
  assert_null(TF_AbstractTensorGetEagerTensor(traced, status));
  assert_fails(TF_INVALID_ARGUMENT);
}

TEST(mixing_the_kinds_of_tensor_fails) {
  skip_on_reference("crashes");
  TF_ExecutionContext *trace = keep(start_trace(), delete_context);
  assert_null(apply(start_op(new_eager(), "Neg", NULL), TENSORS(parameter(trace, NULL, 0))));
  assert_fails(TF_INVALID_ARGUMENT);
  assert_null(apply(start_op(trace, "Neg", "y"), TENSORS(eager_tensor(scalar(1)))));
  assert_fails(TF_INVALID_ARGUMENT);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      CASE(eager_context_executes),
      CASE(traced_function_is_called_like_an_op),
      CASE(tracing_checks_shapes_and_tolerates_repeated_names),
      CASE(traced_op_is_set_up_in_order),
      CASE(each_kind_refuses_the_others_calls),
      CASE(mixing_the_kinds_of_tensor_fails),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
