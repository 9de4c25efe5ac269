/* Each scenario runs once for every allocation that it makes, with that one failing. It must end
 * with TF_RESOURCE_EXHAUSTED or with the right result. A sanitizer build also finds what leaks. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

#include "base/alloc.h"
#include "tenon/tenon.h"

/* Stops at its first failure, and deletes all that it made. Gives one number of its result. */
typedef float scenario(TF_Status *status);

static bool is_ok(const TF_Status *status) {
  return TF_GetCode(status) == TF_OK;
}

/* For the functions that have no status, and report by NULL. */
static void *checked(void *object, TF_Status *status) {
  if (!object) TF_SetStatus(status, TF_RESOURCE_EXHAUSTED, "NULL");
  return object;
}

static float fail_each_allocation(scenario *play) {
  TF_Status *status = TF_NewStatus();
  float expected = play(status);
  assert_string_equal(TF_Message(status), "");
  int failures = 0;
  for (int64_t nth = 1, spare = 0; spare == 0; nth++) {
    TF_SetStatus(status, TF_OK, "");
    tn_alloc_fail_at(nth);
    float result = play(status);
    spare = tn_alloc_fail_at(0);
    failures += !is_ok(status);
    if (is_ok(status) ? fabsf(result - expected) <= 1e-4F * fabsf(expected)
                      : TF_GetCode(status) == TF_RESOURCE_EXHAUSTED) {
      continue;
    }
    fail_msg("failing allocation %d gave %g, code %d: %s", (int)nth, result, TF_GetCode(status),
             TF_Message(status));
  }
  assert_true(failures > 0);
  TF_DeleteStatus(status);
  return expected;
}

static TF_Tensor *filled(const int64_t *dims, int rank, float value, TF_Status *status) {
  size_t count = 1;
  for (int i = 0; i < rank; i++) count *= (size_t)dims[i];
  TF_Tensor *tensor = TF_AllocateTensor(TF_FLOAT, dims, rank, count * sizeof(float));
  if (!checked(tensor, status)) return NULL;
  for (size_t i = 0; i < count; i++) ((float *)TF_TensorData(tensor))[i] = value;
  return tensor;
}

/* Deletes the tensor. */
static float first_element(TF_Tensor *tensor) {
  float element = tensor ? *(float *)TF_TensorData(tensor) : NAN;
  TF_DeleteTensor(tensor);
  return element;
}

/* Deletes the session and the value. */
static float run_once(TF_Session *session, TF_Output x, TF_Tensor *value, TF_Output y,
                      TF_Status *status) {
  TF_Tensor *result = NULL;
  if (is_ok(status)) {
    TF_SessionRun(session, NULL, &x, &value, 1, &y, &result, 1, NULL, 0, NULL, status);
  }
  TF_DeleteTensor(value);
  if (session) TF_DeleteSession(session, NULL);
  return first_element(result);
}

static TF_Output add_op(TF_Graph *graph, const char *type, const char *name, TF_Output *inputs,
                        int count, TF_Status *status) {
  TF_OperationDescription *description =
      is_ok(status) ? checked(TF_NewOperation(graph, type, name), status) : NULL;
  if (!description) return (TF_Output){0};
  for (int i = 0; i < count; i++) TF_AddInput(description, inputs[i]);
  if (count == 0) TF_SetAttrType(description, "dtype", TF_FLOAT);
  return (TF_Output){TF_FinishOperation(description, status), 0};
}

/* Starting from x, adds x for as long as the sum is below x^2. */
static TF_Output add_loop(TF_Graph *graph, TF_Output x, TF_Status *status) {
  TF_Output values[] = {x, x, add_op(graph, "Square", "limit", &x, 1, status)};
  if (!is_ok(status)) return x;
  TF_WhileParams loop = TF_NewWhile(graph, values, 3, status);
  if (!is_ok(status)) return x;
  loop.name = "loop";
  TF_Output compared[] = {loop.cond_inputs[0], loop.cond_inputs[2]};
  loop.cond_output = add_op(loop.cond_graph, "Less", "below", compared, 2, status);
  memcpy(loop.body_outputs, loop.body_inputs, sizeof values);
  loop.body_outputs[0] = add_op(loop.body_graph, "AddV2", "sum", loop.body_outputs, 2, status);
  if (is_ok(status)) {
    TF_FinishWhile(&loop, status, values);
  } else {
    TF_AbortWhile(&loop);
  }
  return values[0];
}

static float differentiate_a_graph(TF_Status *status) {
  TF_Graph *graph = checked(TF_NewGraph(), status);
  TF_Output x = add_op(graph, "Placeholder", "x", NULL, 0, status);
  TF_Output y = add_op(graph, "Mul", "y", (TF_Output[]){x, add_loop(graph, x, status)}, 2, status);
  TF_Output slope = {0};
  if (is_ok(status)) TF_AddGradients(graph, &y, 1, &x, 1, NULL, status, &slope);
  TF_Session *session = is_ok(status) ? TF_NewSession(graph, NULL, status) : NULL;
  float result = run_once(session, x, filled(NULL, 0, 3, status), slope, status);
  TF_DeleteGraph(graph);
  return result;
}

static float serve_a_model(TF_Status *status) {
  TF_Graph *graph = checked(TF_NewGraph(), status);
  if (!graph) return NAN;
  TF_Session *session =
      TF_LoadSessionFromSavedModel(NULL, NULL, TENON_SOURCE_DIR "/examples/shapes/model",
                                   (const char *[]){"serve"}, 1, graph, NULL, status);
  TF_Output x = {TF_GraphOperationByName(graph, "serving_default_pixels"), 0};
  TF_Output y = {TF_GraphOperationByName(graph, "StatefulPartitionedCall"), 0};
  float result = run_once(session, x, filled((int64_t[]){1, 32, 32, 3}, 4, 9, status), y, status);
  TF_DeleteGraph(graph);
  return result;
}

/* The slope of x * x^2. */
static void slope_of_cube(TF_ExecutionContext *context, TF_AbstractTensor *const *inputs,
                          int num_inputs, TF_AbstractTensor **outputs, int num_outputs, void *data,
                          TF_Status *status) {
  (void)num_outputs, (void)data;
  TenonTape *tape = TenonNewTape(context, status);
  if (tape) TenonTapeWatch(tape, inputs[0], status);
  TF_AbstractTensor *factors[] = {inputs[0], NULL};
  if (is_ok(status)) factors[1] = TenonApply(context, "Square", inputs, 1, NULL, status);
  TF_AbstractTensor *cube = TenonApply(context, "Mul", factors, 2, NULL, status);
  if (cube) TenonTapeGradient(tape, &cube, NULL, 1, inputs, outputs, num_inputs, status);
  TF_DeleteAbstractTensor(cube);
  TF_DeleteAbstractTensor(factors[1]);
  TenonDeleteTape(tape);
}

static float use_a_tape(TenonMode mode, TF_Status *status) {
  TF_ExecutionContext *context = TF_NewEagerExecutionContext(NULL, status);
  TF_Tensor *value = filled(NULL, 0, 2, status);
  TF_AbstractTensor *x = is_ok(status) ? TenonNewConstant(context, value, status) : NULL;
  TF_AbstractTensor *slope = NULL;
  if (x) TenonModelRun(context, slope_of_cube, NULL, mode, &x, 1, &slope, 1, status);
  TFE_TensorHandle *handle = slope ? TF_AbstractTensorGetEagerTensor(slope, status) : NULL;
  float result = first_element(handle ? TFE_TensorHandleResolve(handle, status) : NULL);
  TF_DeleteAbstractTensor(slope);
  TF_DeleteAbstractTensor(x);
  TF_DeleteTensor(value);
  TF_DeleteExecutionContext(context);
  return result;
}

static float use_an_eager_tape(TF_Status *status) {
  return use_a_tape(TENON_EAGER, status);
}

static float use_a_traced_tape(TF_Status *status) {
  return use_a_tape(TENON_TRACED, status);
}

static float execute_an_op(TF_Status *status) {
  TFE_Context *context = TFE_NewContext(NULL, status);
  TF_Tensor *value = filled((int64_t[]){2, 2}, 2, 3, status);
  TFE_TensorHandle *x = is_ok(status) ? TFE_NewTensorHandle(value, status) : NULL;
  TFE_Op *op = x ? TFE_NewOp(context, "MatMul", status) : NULL;
  for (int i = 0; i < 2 && is_ok(status); i++) TFE_OpAddInput(op, x, status);
  TFE_TensorHandle *y = NULL;
  if (is_ok(status)) {
    TFE_OpSetAttrBool(op, "transpose_a", 1);
    TFE_Execute(op, &y, &(int){1}, status);
  }
  float result = first_element(is_ok(status) ? TFE_TensorHandleResolve(y, status) : NULL);
  TFE_DeleteTensorHandle(y);
  TFE_DeleteOp(op);
  TFE_DeleteTensorHandle(x);
  TF_DeleteTensor(value);
  TFE_DeleteContext(context);
  return result;
}

static void building_and_running_a_graph(void **state) {
  (void)state;
  assert_true(fail_each_allocation(differentiate_a_graph) == 18); /* The loop gives 3x. */
}

static void loading_and_running_a_model(void **state) {
  (void)state;
  assert_true(fail_each_allocation(serve_a_model) > 0);
}

static void executing_an_op(void **state) {
  (void)state;
  assert_true(fail_each_allocation(execute_an_op) == 18);
}

static void using_tapes(void **state) {
  (void)state;
  assert_true(fail_each_allocation(use_an_eager_tape) == 12);
  assert_true(fail_each_allocation(use_a_traced_tape) == 12);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(building_and_running_a_graph),
      cmocka_unit_test(loading_and_running_a_model),
      cmocka_unit_test(executing_an_op),
      cmocka_unit_test(using_tapes),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
