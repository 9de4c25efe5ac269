/* Sessions: options, runs, state and lifetimes. */
#include <pthread.h>
#include <stdalign.h>

#include <time.h>

#include "support.h"

static TF_Output x;
static TF_Output y;

static void build_square(void) {
  x = placeholder("x", TF_FLOAT);
  y = OP("Mul", "y", x, x);
}

static void open_configured_session(const void *config, size_t size) {
  TF_SessionOptions *options = new_session_options();
  TF_SetConfig(options, config, size, status);
  assert_ok();
  session = TF_NewSession(graph, options, status);
  assert_ok();
}

TEST(any_tensor_can_be_fed_or_fetched) {
  build_square();
  TF_Output z = OP("Neg", "z", y);
  assert_tensor(RUN(z, {x, FLOATS(2, 3)}), "float[2] -4 -9");
  assert_tensor(RUN(z, {x, scalar(4)}), "float[] -16");
  assert_tensor(RUN(z, {y, scalar(5)}), "float[] -5");

  assert_tensor(RUN(z, {x, tensor_of(TF_FLOAT, DIMS(0, 2), NULL)}), "float[0,2]");

  TF_Output two = constant("two", scalar(2));
  TF_Output four = OP("Mul", NULL, two, two);
  assert_tensor(run(four), "float[] 4");
  assert_tensor(RUN(four, {two, FLOATS(3)}), "float[1] 9");
  assert_tensor(RUN(four, {x, scalar(0)}), "float[] 4");
}

TEST(fed_tensor_can_be_fetched) {
  skip_on_reference("refuses");
  build_square();
  assert_tensor(RUN(y, {y, scalar(6)}), "float[] 6");
}

TEST(one_output_of_an_operation_can_be_fed) {
  TF_OperationDescription *description = BEGIN("Unpack", NULL, constant(NULL, FLOATS(1, 2)));
  TF_SetAttrInt(description, "num", 2);
  TF_Output first = finish(description);
  TF_Output sum = OP("Add", NULL, first, {first.oper, 1});
  assert_tensor(RUN(sum, {first, scalar(10)}), "float[] 12");
}

TEST(feed_may_contradict_its_declared_shape) {
  x = shaped_placeholder("x", DIMS(2));
  assert_tensor(RUN(OP("Neg", NULL, x), {x, FLOATS(1, 2, 3)}), "float[3] -1 -2 -3");
}

TEST(fetches_may_repeat) {
  build_square();
  open_session();
  TF_Tensor *input = scalar(3);
  TF_Tensor *results[3];
  TF_SessionRun(session, NULL, &x, &input, 1, (TF_Output[]){y, OP("Neg", NULL, x), y}, results, 3,
                NULL, 0, NULL, status);
  assert_ok();
  assert_tensor(keep_tensor(results[0]), "float[] 9");
  assert_tensor(keep_tensor(results[1]), "float[] -3");
  assert_tensor(keep_tensor(results[2]), "float[] 9");
}

TEST(feeds_are_not_written_and_results_stay_valid) {
  x = placeholder("x", TF_FLOAT);
  y = OP("Neg", NULL, OP("Square", NULL, OP("Identity", NULL, x)));
  TF_Tensor *input = FLOATS(2, 3);
  TF_Tensor *first = RUN(y, {x, input});
  RUN(y, {x, FLOATS(5, 6)});
  close_session();
  assert_tensor(input, "float[2] 2 3");
  assert_tensor(first, "float[2] -4 -9");
}

TEST(fed_memory_is_released_after_its_last_use) {
  x = placeholder("x", TF_FLOAT);
  y = OP("Identity", NULL, x);
  open_session();
  alignas(64) float value = 7;
  int releases = 0;
  TF_Tensor *input = TF_NewTensor(TF_FLOAT, NULL, 0, &value, 4, count_release, &releases);
  TF_Tensor *result = NULL;
  TF_SessionRun(session, NULL, &x, &input, 1, &y, &result, 1, NULL, 0, NULL, status);
  assert_ok();
  TF_DeleteTensor(input);
  if (releases > 0) value = -1;
  assert_tensor(result, "float[] 7");
  TF_DeleteTensor(result);
  assert_int_equal(releases, 1);
}

TEST(wrong_feeds_fail_and_the_session_goes_on) {
  build_square();
  assert_null(run(y));
  assert_fails_naming(TF_INVALID_ARGUMENT, "'x'");
  assert_null(RUN(y, {x, int_scalar(1)}));
  assert_fails_naming(TF_INVALID_ARGUMENT, "int32");
  assert_null(RUN(y, {x, scalar(1)}, {x, scalar(2)}));
  assert_fails_naming(TF_INVALID_ARGUMENT, "x");
  assert_null(RUN(y, {{x.oper, 1}, scalar(1)}));
  assert_fails(TF_OUT_OF_RANGE);
  assert_null(RUN(((TF_Output){y.oper, 1}), {x, scalar(1)}));
  assert_fails(TF_OUT_OF_RANGE);
  assert_tensor(RUN(y, {x, scalar(3)}), "float[] 9");
}

TEST(null_operations_and_tensors_fail) {
  skip_on_reference("crashes");
  build_square();
  TF_Output misspelt = {TF_GraphOperationByName(graph, "ex"), 0};
  assert_null(RUN(y, {misspelt, scalar(1)}));
  assert_fails_naming(TF_INVALID_ARGUMENT, "NULL");
  assert_null(RUN(misspelt, {x, scalar(1)}));
  assert_fails_naming(TF_INVALID_ARGUMENT, "NULL");
  assert_null(RUN(y, {x, NULL}));
  assert_fails_naming(TF_INVALID_ARGUMENT, "NULL");
  run_target(NULL);
  assert_fails_naming(TF_INVALID_ARGUMENT, "NULL");
}

TEST(failing_kernel_is_named_and_clears_the_results) {
  x = placeholder("x", TF_FLOAT);
  y = OP("MatMul", "product", x, x);
  open_session();
  TF_Tensor *input = matrix(1, 2, FLOATS(1, 2));
  TF_Tensor *results[2] = {input, input};
  TF_SessionRun(session, NULL, &x, &input, 1, (TF_Output[]){OP("Neg", NULL, x), y}, results, 2,
                NULL, 0, NULL, status);
  assert_fails_naming(TF_INVALID_ARGUMENT, "product");
  assert_true(!results[0] && !results[1]);
}

TEST(run_needs_a_fetch_or_a_target) {
  build_square();
  open_session();
  TF_SessionRun(session, NULL, NULL, NULL, 0, NULL, NULL, 0, NULL, 0, NULL, status);
  assert_fails(TF_INVALID_ARGUMENT);
}

TEST(ref_variables_belong_to_the_session) {
  TF_Output variable = ref_variable("v");
  TF_Output one = number(1);
  TF_Output initialize = OP("Assign", NULL, variable, one);
  TF_Output increment = OP("AssignAdd", NULL, variable, one);
  assert_null(run(increment));
  assert_fails(TF_FAILED_PRECONDITION);
  run_target(initialize.oper);
  assert_ok();
  TF_Tensor *before = run(OP("Neg", NULL, variable));
  run_target(increment.oper);
  assert_tensor(run(increment), "float[] 3");
  assert_tensor(before, "float[] -1");

  close_session();
  assert_null(run(variable));
  assert_fails(TF_FAILED_PRECONDITION);
}

TEST(resource_variables_are_read_by_value) {
  TF_Output variable = resource_variable("v");
  x = placeholder("x", TF_FLOAT);
  TF_Output value = read_variable(variable);
  TF_OperationDescription *description = BEGIN("Identity", NULL, x);
  TF_AddControlInput(description, OP("AssignVariableOp", NULL, variable, x).oper);
  TF_Output assign = finish(description);
  TF_Output add = OP("AssignAddVariableOp", NULL, variable, number(1));
  assert_null(run(value));
  assert_fails_naming(TF_FAILED_PRECONDITION, "v");

  TF_Tensor *fed = scalar(5);
  RUN(assign, {x, fed});
  TF_Tensor *before = run(value);
  run_target(add.oper);
  assert_tensor(run(value), "float[] 6");
  assert_tensor(before, "float[] 5");
  assert_tensor(fed, "float[] 5");
}

TEST(dead_branch_cannot_be_fetched) {
  TF_Output condition = placeholder("condition", TF_BOOL);
  TF_Output branches = OP("Switch", NULL, number(3), condition);
  TF_Output if_false = OP("Neg", NULL, branches);
  TF_OperationDescription *description = begin("Merge", NULL);
  TF_AddInputList(description, OUTPUTS(if_false, OP("Square", NULL, {branches.oper, 1})));
  TF_Output merged = finish(description);
  assert_tensor(RUN(merged, {condition, bool_scalar(false)}), "float[] -3");
  assert_tensor(RUN(merged, {condition, bool_scalar(true)}), "float[] 9");
  assert_null(RUN(if_false, {condition, bool_scalar(true)}));
  assert_fails(TF_INVALID_ARGUMENT);
}

TEST(graph_may_grow_under_a_session) {
  open_session();
  build_square();
  assert_tensor(RUN(y, {x, scalar(2)}), "float[] 4");
  TF_Output z = OP("Neg", "z", y);
  TF_ExtendSession(session, status);
  assert_ok();
  assert_tensor(RUN(z, {x, scalar(2)}), "float[] -4");
}

TEST(changing_an_operation_that_has_run_spoils_nothing) {
  TF_Output two = constant("two", scalar(2));
  y = OP("Neg", "y", constant("one", scalar(1)));
  assert_tensor(run(y), "float[] -1");
  TF_UpdateEdge(graph, two, (TF_Input){y.oper, 0}, status);
  assert_ok();
  close_session();
  assert_tensor(run(y), "float[] -2");
}

TEST(graph_may_be_deleted_before_its_session) {
  graph = TF_NewGraph();
  build_square();
  open_session();
  TF_DeleteGraph(graph);
  assert_tensor(RUN(y, {x, scalar(3)}), "float[] 9");
}

TEST(closed_session_runs_nothing_and_closes_again) {
  build_square();
  assert_tensor(RUN(y, {x, scalar(3)}), "float[] 9");
  TF_CloseSession(session, status);
  assert_ok();
  assert_null(RUN(y, {x, scalar(3)}));
  assert_fails_naming(TF_CANCELLED, "closed");
  close_session();
}

TEST(session_may_be_deleted_without_closing) {
  build_square();
  assert_tensor(RUN(y, {x, scalar(3)}), "float[] 9");
  TF_DeleteSession(session, status);
  session = NULL;
  assert_ok();
}

TEST(config_is_parsed) {
  TF_SetConfig(new_session_options(), BYTES(NOT_A_PROTO), status);
  assert_fails(TF_INVALID_ARGUMENT);
  build_square();
  /* intra_op_parallelism_threads: 1 inter_op_parallelism_threads: 1 gpu_options { allow_growth } */
  open_configured_session(BYTES("\x10\x01\x28\x01\x32\x02\x20\x01"));
  assert_tensor(RUN(y, {x, scalar(3)}), "float[] 9");
}

TEST(unknown_target_fails) {
  TF_SessionOptions *options = new_session_options();
  TF_SetTarget(options, "nonsense");
  assert_null(TF_NewSession(graph, options, status));
  assert_fails_naming(TF_NOT_FOUND, "target");
  TF_SetTarget(options, "");
  session = TF_NewSession(graph, options, status);
  assert_ok();
}

TEST(run_options_and_metadata) {
  y = constant("y", scalar(1));
  open_session();
  TF_Tensor *result = NULL;
  TF_Buffer *full_trace = keep_buffer(TF_CreateRunOptions(1));
  assert_bytes(full_trace, "\x08\x03");
  assert_int_equal(keep_buffer(TF_CreateRunOptions(0))->length, 0);
  TF_SessionRun(session, full_trace, NULL, NULL, 0, &y, &result, 1, NULL, 0, new_buffer(), status);
  assert_ok();
  assert_tensor(keep_tensor(result), "float[] 1");

  TF_Buffer *junk = buffer_of(BYTES(NOT_A_PROTO));
  TF_SessionRun(session, junk, NULL, NULL, 0, &y, &result, 1, NULL, 0, NULL, status);
  assert_fails(TF_INVALID_ARGUMENT);
  TF_SessionRun(session, NULL, NULL, NULL, 0, &y, &result, 1, NULL, 0, junk, status);
  assert_fails(TF_INVALID_ARGUMENT);
}

TEST(a_trace_level_gives_the_time_of_each_node) {
  enum { STEP_STATS = 1, DEVICE = 1, NODE = 2, LABEL = 8, START_NANOS = 13, NANOS = 16 };
  TF_Output input = placeholder("input", TF_FLOAT), output = OP("Sqrt", "root", input);
  TF_Tensor *value = scalar(4), *result;
  TF_Buffer *metadata = new_buffer();
  open_session();
  int64_t before = time(NULL);
  TF_SessionRun(session, keep_buffer(TF_CreateRunOptions(1)), &input, &value, 1, &output, &result,
                1, NULL, 0, metadata, status);
  assert_tensor(keep_tensor(result), "float[] 2");
  const TF_Buffer *cpu = named_field(field(metadata, STEP_STATS, 0), DEVICE,
                                     "/job:localhost/replica:0/task:0/device:CPU:0");
  assert_non_null(cpu);
  const TF_Buffer *node = named_field(cpu, NODE, "root");
  assert_non_null(node);
  assert_true(buffer_contains(field(node, LABEL, 0), "root = Sqrt("));
  assert_true(int_field(node, START_NANOS) / 1000000000 >= before);
  assert_true(int_field(node, NANOS) > 0);
}

TEST(operation_pinned_to_a_gpu_runs_on_the_cpu) {
  skip_on_reference("fails unless soft placement is on");
  TF_OperationDescription *description = BEGIN("Neg", NULL, number(1));
  TF_SetDevice(description, "/device:GPU:0");
  assert_tensor(run(finish(description)), "float[] -1");
}

TEST(device_list_has_the_cpu) {
  open_session();
  TF_DeviceList *devices = TF_SessionListDevices(session, status);
  assert_ok();
  assert_int_equal(TF_DeviceListCount(devices), 1);
  assert_string_equal(TF_DeviceListName(devices, 0, status),
                      "/job:localhost/replica:0/task:0/device:CPU:0");
  assert_string_equal(TF_DeviceListType(devices, 0, status), "CPU");
  assert_int_equal(TF_DeviceListMemoryBytes(devices, 0, status), 256 << 20);
  assert_int_not_equal(TF_DeviceListIncarnation(devices, 0, status), 0);
  assert_ok();

  assert_null(TF_DeviceListName(devices, 1, status));
  assert_fails(TF_INVALID_ARGUMENT);
  assert_null(TF_DeviceListType(devices, -1, status));
  assert_fails(TF_INVALID_ARGUMENT);
  assert_int_equal(TF_DeviceListMemoryBytes(NULL, 0, status), -1);
  assert_fails(TF_INVALID_ARGUMENT);
  assert_int_equal(TF_DeviceListIncarnation(devices, 1, status), 0);
  assert_fails(TF_INVALID_ARGUMENT);
  TF_DeleteDeviceList(devices);
}

TEST(config_sets_the_number_of_cpu_devices) {
  TF_Buffer *config = keep_buffer(TF_CreateConfig(0, 1, 2));
  assert_int_equal(int_field(named_field(config, 1, "CPU"), 2), 2);
  assert_int_equal(int_field(field(config, 6, 0), 4), true);
  open_configured_session(config->data, config->length);
  TF_DeviceList *devices = TF_SessionListDevices(session, status);
  assert_int_equal(TF_DeviceListCount(devices), 2);
  assert_non_null(strstr(TF_DeviceListName(devices, 1, status), "/device:CPU:1"));
  TF_DeleteDeviceList(devices);
}

TEST(named_tensors_go_through_conventionally_named_operations) {
  TF_Output variable = ref_variable("slot");
  OP("Assign", "fifo_queue_enqueue_7", variable, placeholder("arg_tensor_enqueue_7", TF_FLOAT));
  OP("Neg", "fifo_queue_dequeue_7", variable);
  open_session();
  TF_EnqueueNamedTensor(session, 7, scalar(3), status);
  assert_ok();
  assert_tensor(keep_tensor(TF_DequeueNamedTensor(session, 7, status)), "float[] -3");

  TF_EnqueueNamedTensor(session, 8, scalar(3), status);
  assert_fails_naming(TF_INTERNAL, "enqueue_8");
  assert_null(TF_DequeueNamedTensor(session, 8, status));
  assert_fails_naming(TF_INTERNAL, "dequeue_8");
}

enum { THREADS = 4, RUNS_PER_THREAD = 200 };

/* Counts right results. cmocka's assertions and `keep` are for the main thread only. */
static void *run_squares(void *right_count) {
  TF_Status *own_status = TF_NewStatus();
  for (int i = 0; i < RUNS_PER_THREAD; i++) {
    int64_t count = 1 + i % 5;
    TF_Tensor *input = TF_AllocateTensor(TF_FLOAT, &count, 1, (size_t)count * sizeof(float));
    for (int k = 0; k < count; k++) ((float *)TF_TensorData(input))[k] = (float)i;
    TF_Tensor *result = NULL;
    TF_SessionRun(session, NULL, &x, &input, 1, &y, &result, 1, NULL, 0, NULL, own_status);
    if (result && ((float *)TF_TensorData(result))[count - 1] == (float)(i * i))
      ++*(int *)right_count;
    TF_DeleteTensor(result);
    TF_DeleteTensor(input);
  }
  TF_DeleteStatus(own_status);
  return NULL;
}

TEST(threads_share_a_session_while_the_graph_grows) {
  build_square();
  open_session();
  pthread_t threads[THREADS];
  int right_counts[THREADS] = {0};
  for (int i = 0; i < THREADS; i++) {
    assert_int_equal(pthread_create(&threads[i], NULL, run_squares, &right_counts[i]), 0);
  }
  for (int i = 0; i < 100; i++) OP("Neg", NULL, y);
  for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
  for (int i = 0; i < THREADS; i++) assert_int_equal(right_counts[i], RUNS_PER_THREAD);
}

TEST(fetched_handle_can_be_fed_back) {
  skip_on_reference("cannot parse the handle that it gave");
  TF_Output variable = resource_variable("v");
  run_target(OP("AssignVariableOp", NULL, variable, number(5)).oper);
  TF_Tensor *handle = run(variable);
  assert_int_equal(TF_TensorType(handle), TF_RESOURCE);
  x = placeholder("x", TF_RESOURCE);
  assert_tensor(RUN(read_variable(x), {x, handle}), "float[] 5");
}

TEST(first_dense_table_version_works) {
  skip_on_reference("asks this op for an input that it does not have");
  TF_Output empty_key = constant(NULL, int_scalar(-1));
  TF_OperationDescription *description = BEGIN("MutableDenseHashTable", NULL, empty_key);
  TF_SetAttrType(description, "value_dtype", TF_FLOAT);
  TF_SetAttrInt(description, "initial_num_buckets", 4);
  TF_Output table = finish(description), keys = constant(NULL, INTS(0, 4, 8, 3));
  assert_shape(table, "[2]");
  run_target(OP("LookupTableInsert", NULL, table, keys, constant(NULL, FLOATS(1, 2, 3, 4))).oper);
  assert_ok();
  assert_tensor(run(OP("LookupTableSize", NULL, table)), "int64[] 4");
  x = placeholder("x", TF_INT32);
  y = OP("LookupTableFind", NULL, table, x, number(9));
  assert_tensor(RUN(y, {x, INTS(8, 5, 0)}), "float[3] 3 9 1");
  assert_null(RUN(y, {x, INTS(-1)}));
  assert_fails_naming(TF_INVALID_ARGUMENT, "empty_key");
}

TEST(fed_value_stands_in_for_a_ref_variable) {
  TF_Output variable = ref_variable("v");
  y = OP("Neg", NULL, variable);
  assert_tensor(RUN(y, {variable, scalar(2)}), "float[] -2");
  assert_null(RUN(OP("Assign", NULL, variable, number(1)), {variable, scalar(2)}));
  assert_fails(TF_INVALID_ARGUMENT);
}

TEST(fed_placeholder_satisfies_control_edges_and_targets) {
  x = placeholder("x", TF_FLOAT);
  TF_OperationDescription *description = BEGIN("Neg", NULL, number(1));
  TF_AddControlInput(description, x.oper);
  y = finish(description);
  assert_tensor(RUN(y, {x, scalar(0)}), "float[] -1");
}

TEST(variable_does_not_alias_a_feed_that_the_caller_reuses) {
  TF_Output variable = ref_variable("v");
  x = placeholder("x", TF_FLOAT);
  TF_Tensor *input = scalar(1);
  RUN(OP("Assign", NULL, variable, x), {x, input});
  *(float *)TF_TensorData(input) = 2;
  assert_tensor(run(variable), "float[] 1");
}

TEST(feed_can_be_rewritten_between_runs) {
  x = placeholder("x", TF_FLOAT);
  y = OP("MatMul", NULL, constant(NULL, matrix(1, 1, FLOATS(2))), x);
  TF_Tensor *input = matrix(1, 1, FLOATS(0));
  for (int i = 0; i < 4; i++) {
    *(float *)TF_TensorData(input) = (float)i;
    assert_tensor(RUN(y, {x, input}), format("float[1,1] %d", 2 * i));
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      CASE(any_tensor_can_be_fed_or_fetched),
      CASE(fed_tensor_can_be_fetched),
      CASE(one_output_of_an_operation_can_be_fed),
      CASE(feed_may_contradict_its_declared_shape),
      CASE(fetches_may_repeat),
      CASE(feeds_are_not_written_and_results_stay_valid),
      CASE(fed_memory_is_released_after_its_last_use),
      CASE(wrong_feeds_fail_and_the_session_goes_on),
      CASE(null_operations_and_tensors_fail),
      CASE(failing_kernel_is_named_and_clears_the_results),
      CASE(run_needs_a_fetch_or_a_target),
      CASE(ref_variables_belong_to_the_session),
      CASE(resource_variables_are_read_by_value),
      CASE(dead_branch_cannot_be_fetched),
      CASE(graph_may_grow_under_a_session),
      CASE(changing_an_operation_that_has_run_spoils_nothing),
      CASE(graph_may_be_deleted_before_its_session),
      CASE(closed_session_runs_nothing_and_closes_again),
      CASE(session_may_be_deleted_without_closing),
      CASE(config_is_parsed),
      CASE(unknown_target_fails),
      CASE(run_options_and_metadata),
      CASE(a_trace_level_gives_the_time_of_each_node),
      CASE(operation_pinned_to_a_gpu_runs_on_the_cpu),
      CASE(device_list_has_the_cpu),
      CASE(config_sets_the_number_of_cpu_devices),
      CASE(named_tensors_go_through_conventionally_named_operations),
      CASE(threads_share_a_session_while_the_graph_grows),
      CASE(fetched_handle_can_be_fed_back),
      CASE(first_dense_table_version_works),
      CASE(fed_value_stands_in_for_a_ref_variable),
      CASE(fed_placeholder_satisfies_control_edges_and_targets),
      CASE(variable_does_not_alias_a_feed_that_the_caller_reuses),
      CASE(feed_can_be_rewritten_between_runs),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
