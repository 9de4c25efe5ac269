/* Sessions that hold a graph of their own, and name its tensors by strings. */
#include "support.h"

static TF_DeprecatedSession *old;

static void delete_old(void *unwanted) {
  TF_DeleteDeprecatedSession(unwanted, status);
}

static void open_old(void) {
  old = keep(TF_NewDeprecatedSession(new_session_options(), status), delete_old);
  assert_ok();
}

static void extend(const TF_Buffer *graph_def) {
  TF_ExtendGraph(old, graph_def->data, graph_def->length, status);
}

/* y = -x, z = y + w; "assign" stores x in v. */
static void open_sample(void) {
  TF_Output x = placeholder("x", TF_FLOAT);
  OP("Add", "z", OP("Neg", "y", x), placeholder("w", TF_FLOAT));
  OP("Assign", "assign", ref_variable("v"), x);
  open_old();
  extend(export_graph());
  assert_ok();
}

/* Any of the names may be NULL. */
static TF_Tensor *run_named(const char *fed, float value, const char *fetched, const char *target) {
  TF_Tensor *input = scalar(value);
  TF_Tensor *result = NULL;
  TF_Run(old, NULL, &fed, &input, fed ? 1 : 0, &fetched, &result, fetched ? 1 : 0, &target,
         target ? 1 : 0, NULL, status);
  return keep_tensor(result);
}

TEST(names_may_leave_out_the_index) {
  open_sample();
  assert_tensor(run_named("x:0", 2, "y", NULL), "float[] -2");
  assert_tensor(run_named("x", 3, "y:0", "assign"), "float[] -3");
  assert_tensor(run_named(NULL, 0, "v", NULL), "float[] 3");
}

TEST(unknown_names_fail) {
  open_sample();
  run_named("absent:0", 2, "y", NULL);
  assert_fails_naming(TF_INVALID_ARGUMENT, "absent");
  run_named("x", 2, "absent", NULL);
  assert_fails_naming(TF_INVALID_ARGUMENT, "absent");
  run_named("x", 2, "y:1", NULL);
  assert_fails(TF_OUT_OF_RANGE);
  run_named("x", 2, NULL, "absent");
  assert_fails_naming(TF_NOT_FOUND, "absent");
}

TEST(session_without_a_graph_runs_nothing) {
  open_old();
  run_named(NULL, 0, "y", NULL);
  assert_fails(TF_INVALID_ARGUMENT);
}

TEST(extension_may_refer_to_earlier_operations) {
  open_sample();
  graph = new_graph();
  OP("Square", "square", placeholder("y", TF_FLOAT));
  TF_Buffer *both = export_graph();
  extend(both);
  assert_fails_naming(TF_INVALID_ARGUMENT, "'y'");
  extend(buffer_of(BYTES(NOT_A_PROTO)));
  assert_fails(TF_INVALID_ARGUMENT);

  size_t first_node_size = 2 + field(both, 1, 0)->length;
  extend(buffer_of((const char *)both->data + first_node_size, both->length - first_node_size));
  assert_ok();
  assert_tensor(run_named("x", 3, "square", NULL), "float[] 9");
}

TEST(partial_run_by_names) {
  open_sample();
  const char *feeds[] = {"x:0", "w:0"};
  const char *fetches[] = {"y:0", "z:0"};
  const char *handle = NULL;
  TF_PRunSetup(old, feeds, 2, fetches, 2, NULL, 0, &handle, status);
  assert_ok();
  TF_Tensor *result = NULL;
  TF_PRun(old, handle, feeds, (TF_Tensor *[]){scalar(1)}, 1, fetches, &result, 1, NULL, 0, status);
  assert_tensor(keep_tensor(result), "float[] -1");
  TF_PRun(old, handle, NULL, NULL, 0, fetches, &result, 1, NULL, 0, status);
  assert_fails(TF_INVALID_ARGUMENT);
  TF_PRun(old, handle, feeds + 1, (TF_Tensor *[]){scalar(5)}, 1, fetches + 1, &result, 1, NULL, 0,
          status);
  assert_tensor(keep_tensor(result), "float[] 4");
  TF_DeletePRunHandle(handle);

  TF_PRunSetup(old, feeds, 2, (const char *[]){"absent:0"}, 1, NULL, 0, &handle, status);
  assert_fails_naming(TF_NOT_FOUND, "absent");
  assert_null(handle);
}

TEST(devices_are_listed) {
  open_old();
  TF_DeviceList *devices = TF_DeprecatedSessionListDevices(old, status);
  assert_ok();
  assert_string_equal(TF_DeviceListType(devices, 0, status), "CPU");
  TF_DeleteDeviceList(devices);
}

TEST(closed_session_runs_nothing) {
  open_sample();
  TF_CloseDeprecatedSession(old, status);
  assert_ok();
  run_named("x", 2, "y", NULL);
  assert_fails(TF_CANCELLED);
  extend(buffer_of("", 0));
  assert_fails(TF_CANCELLED);
}

TEST(reset_closes_open_sessions) {
  open_sample();
  assert_tensor(run_named("x", 2, "y", NULL), "float[] -2");
  TF_Reset(new_session_options(), NULL, 0, status);
  assert_ok();
  run_named("x", 2, "y", NULL);
  assert_fails(TF_CANCELLED);
}

TEST(unknown_target_fails) {
  TF_SessionOptions *options = new_session_options();
  TF_SetTarget(options, "nonsense");
  assert_null(TF_NewDeprecatedSession(options, status));
  assert_fails(TF_NOT_FOUND);
  TF_Reset(options, (const char *[]){"container"}, 1, status);
  assert_fails(TF_NOT_FOUND);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      CASE(names_may_leave_out_the_index),
      CASE(unknown_names_fail),
      CASE(session_without_a_graph_runs_nothing),
      CASE(extension_may_refer_to_earlier_operations),
      CASE(partial_run_by_names),
      CASE(devices_are_listed),
      CASE(closed_session_runs_nothing),
      CASE(reset_closes_open_sessions),
      CASE(unknown_target_fails),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
