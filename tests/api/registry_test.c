/* Lists of ops and kernels, API definitions, switches without effect, and what is refused. */
#include "support.h"

enum { OP_INPUT = 2, OP_OUTPUT = 3, OP_ATTR = 4, OP_IS_STATEFUL = 17 };
enum { API_VISIBILITY = 2, API_ENDPOINT = 3, API_INPUT = 4, API_SUMMARY = 7, API_ARG_ORDER = 11 };

static TF_Buffer *op_def(const char *name) {
  TF_Buffer *definition = new_buffer();
  TF_GraphGetOpDef(graph, name, definition, status);
  return definition;
}

TEST(op_def_has_arguments_and_defaults) {
  TF_Buffer *matmul = op_def("MatMul");
  assert_ok();
  assert_bytes(field(matmul, 1, 0), "MatMul");
  assert_bytes(field(matmul, OP_INPUT, 1), "\x0a\x01\x62\x22\x01T");
  assert_non_null(named_field(matmul, OP_OUTPUT, "product"));
  const TF_Buffer *transpose = named_field(matmul, OP_ATTR, "transpose_a");
  assert_bytes(field(transpose, 2, 0), "bool");
  assert_bytes(field(transpose, 3, 0), "\x28\x00");
  assert_int_equal(int_field(op_def("RandomUniform"), OP_IS_STATEFUL), true);

  op_def("Frobnicate");
  assert_fails_naming(TF_NOT_FOUND, "Op type not registered 'Frobnicate' in binary");
}

TEST(op_list_has_every_signature) {
  TF_Buffer *list = keep_buffer(TF_GetAllOpList());
  assert_true(count_fields(list, 1) > 1400);
  const TF_Buffer *listed = named_field(list, 1, "Conv2D");
  assert_non_null(listed);
  check_bytes(op_def("Conv2D"), listed->data, listed->length);
  assert_non_null(named_field(list, 1, "TPUReplicatedInput"));
}

TEST(statefulness) {
  assert_true(TF_OpIsStateful("AssignVariableOp", status));
  assert_false(TF_OpIsStateful("Add", status));
  assert_ok();
  TF_OpIsStateful("Frobnicate", status);
  assert_fails(TF_NOT_FOUND);
}

TEST(kernel_lists) {
  TF_Buffer *all = keep_buffer(TF_GetAllRegisteredKernels(status));
  assert_ok();
  assert_non_null(named_field(all, 1, "MatMul"));
  TF_Buffer *some = keep_buffer(TF_GetRegisteredKernelsForOp("Neg", status));
  assert_ok();
  assert_bytes(field(field(some, 1, 0), 1, 0), "Neg");
  assert_true(buffer_contains(some, "CPU"));
  assert_null(named_field(some, 1, "MatMul"));
  assert_int_equal(keep_buffer(TF_GetRegisteredKernelsForOp("Frobnicate", status))->length, 0);
  assert_ok();
}

static void delete_map(void *map) {
  TF_DeleteApiDefMap(map);
}

static TF_ApiDefMap *new_map(void) {
  TF_ApiDefMap *map = keep(TF_NewApiDefMap(keep_buffer(TF_GetAllOpList()), status), delete_map);
  assert_ok();
  return map;
}

static TF_Buffer *api_def(TF_ApiDefMap *map, const char *name) {
  return keep_buffer(TF_ApiDefMapGet(map, name, strlen(name), status));
}

TEST(api_def_follows_from_the_signature) {
  TF_ApiDefMap *map = new_map();
  TF_Buffer *sub = api_def(map, "Sub");
  assert_ok();
  assert_bytes(field(sub, 1, 0), "Sub");
  assert_int_equal(int_field(sub, API_VISIBILITY), 1);
  assert_non_null(named_field(sub, API_ENDPOINT, "Sub"));
  assert_bytes(field(named_field(sub, API_INPUT, "y"), 2, 0), "y");
  assert_bytes(field(sub, API_ARG_ORDER, 1), "y");
  assert_null(api_def(map, "Frobnicate"));
  assert_ok();

  assert_null(TF_NewApiDefMap(buffer_of(BYTES(NOT_A_PROTO)), status));
  assert_fails(TF_INVALID_ARGUMENT);
}

TEST(api_def_can_be_overridden_until_it_is_read) {
  static const char text[] =
      "op { graph_op_name: 'Sub' visibility: HIDDEN endpoint { name: 'Minus' }\n"
      "  in_arg { name: 'y' rename_to: 'amount' } arg_order: ['y', 'x']\n"
      "  summary: <<END\nTakes \"y\" away.\nEND\n}\n"
      "op { graph_op_name: 'Frobnicate' summary: 'Ignored.' }";
  TF_ApiDefMap *map = new_map();
  TF_ApiDefMapPut(map, BYTES("op { graph_op_name"), status);
  assert_fails(TF_INVALID_ARGUMENT);
  TF_ApiDefMapPut(map, BYTES("op { graph_op_name: 'Add' in_arg { name: 'absent' } }"), status);
  assert_fails_naming(TF_FAILED_PRECONDITION, "absent");
  TF_ApiDefMapPut(map, BYTES(text), status);
  assert_ok();

  TF_Buffer *sub = api_def(map, "Sub");
  assert_int_equal(int_field(sub, API_VISIBILITY), 3);
  assert_int_equal(count_fields(sub, API_ENDPOINT), 1);
  assert_non_null(named_field(sub, API_ENDPOINT, "Minus"));
  assert_bytes(field(named_field(sub, API_INPUT, "y"), 2, 0), "amount");
  assert_bytes(field(sub, API_ARG_ORDER, 0), "y");
  assert_bytes(field(sub, API_SUMMARY, 0), "Takes \"y\" away.");
  TF_ApiDefMapPut(map, BYTES(text), status);
  assert_fails(TF_FAILED_PRECONDITION);
}

TEST(xla_switches_are_remembered) {
  assert_true(TF_SetXlaEnableLazyCompilation(0));
  assert_false(TF_SetXlaEnableLazyCompilation(1));
  assert_false(TF_SetTfXlaCpuGlobalJit(1));
  assert_true(TF_SetTfXlaCpuGlobalJit(0));
  assert_false(TF_GetXlaConstantFoldingDisabled());
  TF_SetXlaConstantFoldingDisabled(1);
  assert_true(TF_GetXlaConstantFoldingDisabled());
  TF_SetXlaConstantFoldingDisabled(0);

  assert_false(TF_GetXlaAutoJitEnabled());
  TF_SetXlaAutoJitMode("2");
  assert_true(TF_GetXlaAutoJitEnabled());
  TF_SetXlaAutoJitMode("-1");
  assert_false(TF_GetXlaAutoJitEnabled());
  TF_SetXlaAutoJitMode("single-gpu(2)");
  assert_true(TF_GetXlaAutoJitEnabled());
  TF_SetXlaAutoJitMode("0");
}

static void ignore_log(const char *line) {
  (void)line;
}

TEST(process_wide_settings_change_no_result) {
  int count = 1;
  char **arguments = (char *[]){"program", NULL};
  TF_InitMain("usage", &count, &arguments);
  assert_int_equal(count, 1);
  TF_RegisterLogListener(ignore_log);
  TF_SetXlaMinClusterSize(2);
  TF_SessionOptions *options = new_session_options();
  TF_EnableXLACompilation(options, 1);
  session = TF_NewSession(graph, options, status);
  assert_ok();
  TF_Output x = placeholder("x", TF_FLOAT);
  assert_tensor(RUN(OP("Neg", NULL, OP("Square", NULL, x)), {x, scalar(3)}), "float[] -9");
}

TEST(picked_port_is_unprivileged) {
  assert_in_range(TF_PickUnusedPortOrDie(), 1024, 65535);
}

TEST(plug_ins_are_refused) {
  skip_on_reference("loads them");
  const char *path = fixture_path("absent.so");
  assert_null(TF_LoadLibrary(path, status));
  assert_fails(TF_UNIMPLEMENTED);
  assert_int_equal(TF_GetOpList(NULL).length, 0);
  assert_null(TF_LoadPluggableDeviceLibrary(path, status));
  assert_fails(TF_UNIMPLEMENTED);
  TF_DeletePluggableDeviceLibraryHandle(NULL);
  TF_RegisterFilesystemPlugin(path, status);
  assert_fails(TF_UNIMPLEMENTED);
}

TEST(servers_are_refused) {
  skip_on_reference("serves gRPC");
  assert_null(TF_NewServer("", 0, status));
  assert_fails(TF_UNIMPLEMENTED);
  TF_ServerStart(NULL, status);
  assert_fails(TF_UNIMPLEMENTED);
  TF_ServerStop(NULL, status);
  assert_fails(TF_UNIMPLEMENTED);
  TF_ServerJoin(NULL, status);
  assert_fails(TF_UNIMPLEMENTED);
  TF_DeleteServer(NULL);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      CASE(op_def_has_arguments_and_defaults),
      CASE(op_list_has_every_signature),
      CASE(statefulness),
      CASE(kernel_lists),
      CASE(api_def_follows_from_the_signature),
      CASE(api_def_can_be_overridden_until_it_is_read),
      CASE(xla_switches_are_remembered),
      CASE(process_wide_settings_change_no_result),
      CASE(picked_port_is_unprivileged),
      CASE(plug_ins_are_refused),
      CASE(servers_are_refused),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
