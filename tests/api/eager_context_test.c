/* Eager contexts: options, state, functions, executors and cancellation. */
#include <pthread.h>

#include "support_eager.h"

static int count_devices(void) {
  TF_DeviceList *devices = TFE_ContextListDevices(context(), status);
  assert_ok();
  assert_string_equal(TF_DeviceListName(devices, 0, status), CPU_0);
  int count = TF_DeviceListCount(devices);
  TF_DeleteDeviceList(devices);
  return count;
}

TEST(devices_follow_the_config) {
  TFE_ContextOptions *options = new_context_options();
  TFE_ContextOptionsSetConfig(options, BYTES(NOT_A_PROTO), status);
  assert_fails(TF_INVALID_ARGUMENT);
  TF_Buffer *config = keep_buffer(TF_CreateConfig(0, 0, 2));
  TFE_ContextOptionsSetConfig(options, config->data, config->length, status);
  assert_ok();
  open_context(options);
  assert_int_equal(count_devices(), 2);

  TFE_Op *op = NEW_OP("Neg", handle_of(scalar(1)));
  TFE_OpSetDevice(op, HOST "/device:CPU:1", status);
  assert_handle(execute(op), "float[] -1");
}

TEST(logical_devices_can_be_added) {
  assert_int_equal(count_devices(), 1);
  TFE_SetLogicalCpuDevices(context(), 3, HOST, status);
  assert_ok();
  assert_int_equal(count_devices(), 3);
  TF_Buffer *host = new_buffer();
  TFE_HostAddressSpace(context(), host);
  assert_bytes(host, HOST);
  assert_false(TFE_IsCustomDevice(context(), CPU_0));
}

static void *read_policy(void *policy) {
  *(int *)policy = TFE_ContextGetDevicePlacementPolicy(context());
  return NULL;
}

TEST(placement_policy_is_per_thread) {
  assert_int_equal(TFE_ContextGetDevicePlacementPolicy(context()), TFE_DEVICE_PLACEMENT_SILENT);
  TFE_ContextOptions *options = new_context_options();
  TFE_ContextOptionsSetDevicePlacementPolicy(options, TFE_DEVICE_PLACEMENT_WARN);
  open_context(options);
  TFE_ContextSetThreadLocalDevicePlacementPolicy(context(), TFE_DEVICE_PLACEMENT_EXPLICIT);
  assert_int_equal(TFE_ContextGetDevicePlacementPolicy(context()), TFE_DEVICE_PLACEMENT_EXPLICIT);
  int elsewhere = -1;
  pthread_t thread;
  assert_int_equal(pthread_create(&thread, NULL, read_policy, &elsewhere), 0);
  pthread_join(thread, NULL);
  assert_int_equal(elsewhere, TFE_DEVICE_PLACEMENT_WARN);
}

TEST(switches_change_no_result) {
  TFE_ContextOptions *options = new_context_options();
  TFE_ContextOptionsSetTfrt(options, false);
  open_context(options);
  TFE_ContextSetSoftDevicePlacement(context(), 1, status);
  TFE_ContextSetLogDevicePlacement(context(), 0, status);
  TFE_ContextSetRunEagerOpAsFunction(context(), 1, status);
  TFE_ContextSetJitCompileRewrite(context(), 0, status);
  assert_ok();
  TFE_ContextEnableRunMetadata(context());
  TFE_ContextEnableGraphCollection(context());
  TFE_ContextStartStep(context());
  assert_handle(APPLY("Neg", handle_of(scalar(1))), "float[] -1");
  TFE_ContextEndStep(context());
  TFE_ContextExportRunMetadata(context(), new_buffer(), status);
  assert_ok();
  TFE_ContextDisableGraphCollection(context());
  TFE_ContextDisableRunMetadata(context());
  TF_Buffer *names = new_buffer();
  TFE_GetExecutedOpNames(context(), names, status);
  assert_ok();
  assert_int_equal(names->length, 0);
}

static TFE_TensorHandle *new_variable(const char *name) {
  TFE_Op *op = new_op("VarHandleOp", NULL, 0);
  TFE_OpSetAttrType(op, "dtype", TF_FLOAT);
  TFE_OpSetAttrShape(op, "shape", NULL, 0, status);
  TFE_OpSetAttrString(op, "shared_name", name, strlen(name));
  return execute(op);
}

static TFE_TensorHandle *value_of(TFE_TensorHandle *variable) {
  TFE_Op *op = NEW_OP("ReadVariableOp", variable);
  TFE_OpSetAttrType(op, "dtype", TF_FLOAT);
  return execute(op);
}

TEST(named_variables_belong_to_the_context) {
  TFE_TensorHandle *variable = new_variable("v");
  assert_int_equal(TFE_TensorHandleDataType(variable), TF_RESOURCE);
  assert_null(value_of(variable));
  assert_fails(TF_FAILED_PRECONDITION);
  APPLY("AssignVariableOp", variable, handle_of(scalar(2)));
  assert_ok();
  TFE_TensorHandle *before = value_of(variable);
  TFE_ContextClearCaches(context());
  APPLY("AssignAddVariableOp", new_variable("v"), before);
  assert_handle(value_of(variable), "float[] 4");
  assert_handle(before, "float[] 2");

  open_context(new_context_options());
  assert_null(value_of(new_variable("v")));
  assert_fails(TF_FAILED_PRECONDITION);
}

TEST(anonymous_variables_are_distinct) {
  const char *anonymous = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";
  TFE_TensorHandle *one = new_variable(anonymous);
  TFE_TensorHandle *other = new_variable(anonymous);
  APPLY("AssignVariableOp", one, handle_of(scalar(1)));
  APPLY("AssignVariableOp", other, handle_of(scalar(2)));
  assert_handle(value_of(one), "float[] 1");
}

static const char *draw(void) {
  TFE_Op *op = NEW_OP("RandomUniform", handle_of(INTS(2)));
  TFE_OpSetAttrType(op, "dtype", TF_FLOAT);
  TFE_OpSetAttrInt(op, "seed", 7);
  return show_handle(execute(op));
}

TEST(clearing_caches_restarts_seeded_streams) {
  const char *first = draw();
  assert_string_not_equal(draw(), first);
  TFE_ContextClearCaches(context());
  assert_string_equal(draw(), first);
}

TEST(functions_are_added_called_and_removed) {
  TFE_TensorHandle *three = handle_of(scalar(3));
  assert_false(TFE_ContextHasFunction(context(), "f"));
  TFE_ContextAddFunction(context(), unary_function("f", "Square"), status);
  assert_ok();
  assert_true(TFE_ContextHasFunction(context(), "f"));
  assert_handle(APPLY("f", three), "float[] 9");
  assert_null(APPLY("f", handle_of(int_scalar(3))));
  assert_fails(TF_INVALID_ARGUMENT);
  assert_null(APPLY("f", three, three));
  assert_fails(TF_INVALID_ARGUMENT);
  TFE_ContextAddFunction(context(), unary_function("f", "Neg"), status);
  assert_fails(TF_INVALID_ARGUMENT);

  TFE_ContextRemoveFunction(context(), "f", status);
  assert_ok();
  assert_false(TFE_ContextHasFunction(context(), "f"));
  TFE_ContextRemoveFunction(context(), "f", status);
  assert_fails(TF_INVALID_ARGUMENT);
  TFE_ContextAddFunction(context(), unary_function("f", "Neg"), status);
  assert_handle(APPLY("f", three), "float[] -3");
}

TEST(function_stays_until_removed_as_often_as_added) {
  TF_Function *function = unary_function("f", "Square");
  TFE_ContextAddFunction(context(), function, status);
  TFE_ContextAddFunction(context(), function, status);
  assert_ok();
  TFE_ContextRemoveFunction(context(), "f", status);
  assert_true(TFE_ContextHasFunction(context(), "f"));
  TFE_ContextRemoveFunction(context(), "f", status);
  assert_false(TFE_ContextHasFunction(context(), "f"));
}

TEST(functions_can_be_read_back) {
  TFE_ContextAddFunction(context(), unary_function("f", "Square"), status);
  assert_string_equal(
      TF_FunctionName(keep_function(TFE_ContextGetFunction(context(), "f", status))), "f");
  TFE_ContextGetGraphDebugInfo(context(), "f", new_buffer(), status);
  assert_ok();
  TF_Buffer *definition = new_buffer();
  TFE_ContextGetFunctionDef(context(), "f", definition, status);
  assert_ok();

  open_context(new_context_options());
  assert_null(TFE_ContextGetFunction(context(), "f", status));
  assert_fails(TF_NOT_FOUND);
  TFE_ContextGetFunctionDef(context(), "f", new_buffer(), status);
  assert_fails(TF_NOT_FOUND);
  TFE_ContextGetGraphDebugInfo(context(), "f", new_buffer(), status);
  assert_fails(TF_NOT_FOUND);
  TFE_ContextAddFunctionDef(context(), BYTES(NOT_A_PROTO), status);
  assert_fails(TF_INVALID_ARGUMENT);
  TFE_ContextAddFunctionDef(context(), definition->data, definition->length, status);
  assert_ok();

  TFE_Op *call = new_op("PartitionedCall", NULL, 0);
  TFE_OpAddInputList(call, HANDLES(handle_of(scalar(3))), status);
  TFE_OpSetAttrTypeList(call, "Tout", LIST(TF_DataType, TF_FLOAT));
  TFE_OpSetAttrFunctionName(call, "f", BYTES("f"));
  assert_handle(execute(call), "float[] 9");
}

TEST(functions_of_a_saved_model_run_on_eager_variables) {
  const char *tag = "serve";
  session = TF_LoadSessionFromSavedModel(new_session_options(), NULL, fixture_path("affine"), &tag,
                                         1, graph, NULL, status);
  assert_ok();
  TF_Function *functions[16];
  int count = TF_GraphGetFunctions(graph, functions, COUNT(functions), status);
  for (int i = 0; i < count; i++) {
    TFE_ContextAddFunction(context(), keep_function(functions[i]), status);
    assert_ok();
  }
  TF_Input call;
  assert_int_equal(TF_OperationOutputConsumers(find("serving_default_x"), &call, 1), 1);
  TF_Buffer *attr = new_buffer();
  TF_OperationGetAttrValueProto(call.oper, "f", attr, status);
  const char *name = text_of(field(field(attr, 10, 0), 1, 0));

  TFE_TensorHandle *scale = new_variable("scale");
  APPLY("AssignVariableOp", scale, handle_of(scalar(4)));
  assert_handle(APPLY(name, handle_of(matrix(1, 2, FLOATS(1, 10))), scale), "float[1,2] 5 41");
}

enum { THREADS = 4, STEPS_PER_THREAD = 200 };

/* Doubles a handle and halves it again, over and over; returns the last result. */
static void *double_and_halve(void *shared) {
  TF_Status *own_status = TF_NewStatus();
  TFE_TensorHandle *value = TFE_TensorHandleCopySharingTensor(shared, own_status);
  for (int i = 0; value && i < STEPS_PER_THREAD; i++) {
    TFE_Op *op = TFE_NewOp(context(), i % 2 == 0 ? "Mul" : "RealDiv", own_status);
    TFE_OpAddInput(op, value, own_status);
    TFE_OpAddInput(op, shared, own_status);
    TFE_DeleteTensorHandle(value);
    value = NULL;
    int count = 1;
    TFE_Execute(op, &value, &count, own_status);
    TFE_DeleteOp(op);
  }
  TF_DeleteStatus(own_status);
  return value;
}

TEST(threads_share_a_context) {
  TFE_TensorHandle *two = APPLY("Neg", handle_of(scalar(-2)));
  pthread_t threads[THREADS];
  void *results[THREADS];
  for (int i = 0; i < THREADS; i++) {
    assert_int_equal(pthread_create(&threads[i], NULL, double_and_halve, two), 0);
  }
  for (int i = 0; i < THREADS; i++) pthread_join(threads[i], &results[i]);
  for (int i = 0; i < THREADS; i++) assert_handle(keep_handle(results[i]), "float[] 2");
}

static void delete_executor(void *executor) {
  TFE_DeleteExecutor(executor);
}

static TFE_Executor *thread_executor(void) {
  return keep(TFE_ContextGetExecutorForThread(context()), delete_executor);
}

static TFE_TensorHandle *start_failing_op(void) {
  TFE_TensorHandle *result = APPLY("MatMul", handle_of(FLOATS(1)), handle_of(FLOATS(1)));
  assert_ok();
  return result;
}

TEST(asynchronous_failure_sticks_until_cleared) {
  TFE_ContextOptions *options = new_context_options();
  TFE_ContextOptionsSetAsync(options, 1);
  open_context(options);
  TFE_Executor *executor = thread_executor();
  assert_true(TFE_ExecutorIsAsync(executor));
  TFE_TensorHandle *one = handle_of(scalar(1));
  assert_handle(APPLY("Neg", one), "float[] -1");

  TFE_TensorHandle *failed = start_failing_op();
  TFE_ExecutorWaitForAllPendingNodes(executor, status);
  assert_fails(TF_INVALID_ARGUMENT);
  assert_null(TFE_TensorHandleResolve(failed, status));
  assert_fails(TF_INVALID_ARGUMENT);
  assert_null(APPLY("Neg", one));
  assert_fails(TF_INVALID_ARGUMENT);
  TFE_ExecutorClearError(executor);
  assert_handle(APPLY("Neg", one), "float[] -1");

  start_failing_op();
  TFE_ContextAsyncWait(context(), status);
  assert_fails(TF_INVALID_ARGUMENT);
  TFE_ContextAsyncWait(context(), status);
  assert_ok();
}

TEST(thread_can_switch_executors) {
  TFE_Executor *usual = thread_executor();
  assert_false(TFE_ExecutorIsAsync(usual));
  TFE_Executor *own = keep(TFE_NewExecutor(true, true, 0), delete_executor);
  TFE_ContextSetExecutorForThread(context(), own);
  assert_true(TFE_ExecutorIsAsync(thread_executor()));
  start_failing_op();
  TFE_ContextSetExecutorForThread(context(), usual);
  assert_handle(APPLY("Neg", handle_of(scalar(1))), "float[] -1");
  TFE_ExecutorWaitForAllPendingNodes(usual, status);
  assert_ok();
  TFE_ExecutorWaitForAllPendingNodes(own, status);
  assert_fails(TF_INVALID_ARGUMENT);
}

static TFE_CancellationManager *manager;

static void delete_manager(void *unwanted) {
  TFE_DeleteCancellationManager(unwanted);
}

static void count_while_cancelling(void *count) {
  *(int *)count += TFE_CancellationManagerIsCancelling(manager);
}

static bool register_counter(TFE_CancellationToken token, int *count) {
  TFE_CancelCallback callback = {count_while_cancelling, count};
  return TFE_CancellationManagerRegisterCallback(manager, token, &callback, "counter");
}

TEST(cancellation_calls_each_registered_callback_once) {
  manager = keep(TFE_NewCancellationManager(), delete_manager);
  TFE_CancellationToken tokens[4];
  int counts[4] = {0};
  for (int i = 0; i < 4; i++) tokens[i] = TFE_CancellationManagerGetToken(manager);
  for (int i = 0; i < 3; i++) assert_true(register_counter(tokens[i], &counts[i]));
  assert_true(TFE_CancellationManagerDeregisterCallback(manager, tokens[0]));
  assert_true(TFE_CancellationManagerTryDeregisterCallback(manager, tokens[2]));
  assert_false(TFE_CancellationManagerIsCancelled(manager));

  TFE_CancellationManagerStartCancel(manager);
  assert_true(TFE_CancellationManagerIsCancelled(manager));
  assert_false(TFE_CancellationManagerIsCancelling(manager));
  assert_false(register_counter(tokens[3], &counts[3]));
  assert_false(TFE_CancellationManagerDeregisterCallback(manager, tokens[1]));
  assert_false(TFE_CancellationManagerTryDeregisterCallback(manager, tokens[1]));
  TFE_CancellationManagerStartCancel(manager);
  assert_memory_equal(counts, ((int[]){0, 1, 0, 0}), sizeof counts);
}

static TFE_TensorHandle *call_under_manager(void) {
  TFE_Op *op = NEW_OP("f", handle_of(scalar(3)));
  TFE_OpSetCancellationManager(op, manager, status);
  assert_ok();
  return execute(op);
}

TEST(cancelled_function_does_not_run) {
  manager = keep(TFE_NewCancellationManager(), delete_manager);
  TFE_ContextAddFunction(context(), unary_function("f", "Square"), status);
  assert_handle(call_under_manager(), "float[] 9");
  TFE_CancellationManagerStartCancel(manager);
  assert_null(call_under_manager());
  assert_fails(TF_CANCELLED);
}

TEST(handles_may_outlive_their_context) {
  TFE_Context *brief = TFE_NewContext(new_context_options(), status);
  TFE_Op *op = TFE_NewOp(brief, "Neg", status);
  TFE_OpAddInput(op, handle_of(scalar(1)), status);
  TFE_TensorHandle *result = execute(op);
  TFE_DeleteOp(op);
  TFE_DeleteContext(brief);
  assert_int_equal(TFE_TensorHandleNumDims(result, status), 0);
}

TEST(destroyed_variable_cannot_be_read) {
  TFE_TensorHandle *variable = new_variable("v");
  APPLY("AssignVariableOp", variable, handle_of(scalar(1)));
  assert_handle(APPLY("VarIsInitializedOp", variable), "bool[] 1");
  APPLY("DestroyResourceOp", variable);
  assert_ok();
  assert_handle(APPLY("VarIsInitializedOp", variable), "bool[] 0");
  assert_null(value_of(variable));
  assert_fails(TF_FAILED_PRECONDITION);
}

TEST(function_may_call_one_that_is_added_later) {
  TF_Function *square = unary_function("square", "Square");
  TF_GraphCopyFunction(graph, square, NULL, status);
  TF_Output x = placeholder("x", TF_FLOAT);
  TF_Output y = OP("square", NULL, x);
  TF_Function *outer =
      TF_GraphToFunction(graph, "outer", 0, -1, NULL, 1, &x, 1, &y, NULL, NULL, NULL, status);
  TFE_ContextAddFunction(context(), keep_function(outer), status);
  assert_ok();
  assert_null(APPLY("outer", handle_of(scalar(3))));
  assert_fails_naming(TF_NOT_FOUND, "square");
  TFE_ContextAddFunction(context(), square, status);
  assert_handle(APPLY("outer", handle_of(scalar(3))), "float[] 9");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      CASE(devices_follow_the_config),
      CASE(logical_devices_can_be_added),
      CASE(placement_policy_is_per_thread),
      CASE(switches_change_no_result),
      CASE(named_variables_belong_to_the_context),
      CASE(anonymous_variables_are_distinct),
      CASE(clearing_caches_restarts_seeded_streams),
      CASE(functions_are_added_called_and_removed),
      CASE(function_stays_until_removed_as_often_as_added),
      CASE(functions_can_be_read_back),
      CASE(functions_of_a_saved_model_run_on_eager_variables),
      CASE(threads_share_a_context),
      CASE(asynchronous_failure_sticks_until_cleared),
      CASE(thread_can_switch_executors),
      CASE(cancellation_calls_each_registered_callback_once),
      CASE(cancelled_function_does_not_run),
      CASE(handles_may_outlive_their_context),
      CASE(destroyed_variable_cannot_be_read),
      CASE(function_may_call_one_that_is_added_later),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
