/* Loading SavedModels, good and damaged. make_fixtures.py says what each computes. */
#include "support.h"

enum { META_GRAPH_INFO = 1, META_GRAPH_GRAPH = 2, META_GRAPH_SIGNATURE = 5, INFO_TAG = 4 };
enum { SIGNATURE_INPUT = 1, SIGNATURE_OUTPUT = 2, MAP_VALUE = 2 };

static TF_Buffer *meta_graph;

static void load_tagged(const char *name, const char *const *tags, int tag_count) {
  close_session();
  graph = new_graph();
  meta_graph = new_buffer();
  session = TF_LoadSessionFromSavedModel(new_session_options(), NULL, fixture_path(name), tags,
                                         tag_count, graph, meta_graph, status);
  assert_int_equal(session != NULL, TF_GetCode(status) == TF_OK);
}

static void load(const char *name) {
  load_tagged(name, LIST(const char *, "serve"));
}

static TF_Output signature_tensor(const char *signature, int side, const char *key) {
  const TF_Buffer *entry = named_field(meta_graph, META_GRAPH_SIGNATURE, signature);
  const TF_Buffer *info = field(named_field(field(entry, MAP_VALUE, 0), side, key), MAP_VALUE, 0);
  char *name = format("%s", text_of(field(info, 1, 0)));
  char *colon = strchr(name, ':');
  assert_non_null(colon);
  *colon = '\0';
  return (TF_Output){find(name).oper, (int)strtol(colon + 1, NULL, 10)};
}

static TF_Tensor *call(const char *signature, const char *input, TF_Tensor *value,
                       const char *output) {
  TF_Output fed = signature_tensor(signature, SIGNATURE_INPUT, input);
  return RUN(signature_tensor(signature, SIGNATURE_OUTPUT, output), {fed, value});
}

static TF_Tensor *apply_affine(void) {
  return call("serving_default", "x", matrix(1, 2, FLOATS(1, 10)), "y");
}

TEST(signature_runs_on_restored_variables) {
  load("affine");
  assert_ok();
  assert_tensor(apply_affine(), "float[1,2] 3 31");
  assert_tensor(call("serving_default", "x", matrix(2, 2, FLOATS(0, 1, 2, 3)), "y"),
                "float[2,2] 1 4 5 10");
}

TEST(assignment_reaches_other_signatures_but_not_other_sessions) {
  load("affine");
  assert_tensor(apply_affine(), "float[1,2] 3 31");
  assert_tensor(call("rescale", "scale", FLOATS(5, 7), "scale"), "float[2] 5 7");
  assert_tensor(apply_affine(), "float[1,2] 6 71");
  load("affine/");
  assert_tensor(apply_affine(), "float[1,2] 3 31");
}

TEST(loaded_graph_can_be_inspected_and_extended) {
  load("affine");
  assert_ok();
  assert_bytes(field(field(meta_graph, META_GRAPH_INFO, 0), INFO_TAG, 0), "serve");
  assert_int_equal(count_fields(field(meta_graph, META_GRAPH_GRAPH, 0), 1), count_operations());
  assert_true(TF_GraphNumFunctions(graph) >= 4);

  TF_Output x = signature_tensor("serving_default", SIGNATURE_INPUT, "x");
  TF_Output y = signature_tensor("serving_default", SIGNATURE_OUTPUT, "y");
  assert_shape(x, "[?,2]");
  assert_shape(y, "[?,2]");
  assert_tensor(RUN(OP("Neg", NULL, y), {x, matrix(1, 2, FLOATS(1, 10))}), "float[1,2] -3 -31");
}

TEST(table_is_initialized_from_its_asset) {
  load("vocabulary");
  assert_ok();
  assert_tensor(call("serving_default", "word", string_scalar("cherry"), "id"), "int64[] 2");
  assert_tensor(call("serving_default", "word", string_scalar("durian"), "id"), "int64[] -1");
}

TEST(init_op_runs_after_restoring) {
  load("classic");
  assert_ok();
  assert_tensor(RUN(find("y"), {find("x"), scalar(2)}), "float[] 10");
}

TEST(text_format_loads) {
  load("classic_text");
  assert_ok();
  assert_tensor(RUN(find("y"), {find("x"), scalar(2)}), "float[] 10");
  assert_bytes(field(field(meta_graph, META_GRAPH_INFO, 0), INFO_TAG, 0), "serve");
}

TEST(model_without_variables_loads) {
  const char *tag = "serve";
  session = TF_LoadSessionFromSavedModel(new_session_options(), keep_buffer(TF_CreateRunOptions(0)),
                                         fixture_path("stateless"), &tag, 1, graph, NULL, status);
  assert_ok();
  assert_tensor(RUN(find("y"), {find("x"), scalar(2)}), "float[] -2");
}

TEST(tags_must_match_as_a_set) {
  load_tagged("classic", LIST(const char *, "b", "a", "b"));
  assert_ok();
  assert_tensor(RUN(find("y"), {find("x"), scalar(2)}), "float[] 8");
  load_tagged("classic", LIST(const char *, "a"));
  assert_fails_naming(TF_NOT_FOUND, "serve");
  load_tagged("classic", LIST(const char *, "serve", "gpu"));
  assert_fails_naming(TF_NOT_FOUND, "gpu");
  load_tagged("classic", NULL, 0);
  assert_fails(TF_NOT_FOUND);
}

TEST(graph_must_be_empty_and_options_must_parse) {
  const char *tag = "serve";
  const char *path = fixture_path("classic");
  assert_null(TF_LoadSessionFromSavedModel(new_session_options(), buffer_of(BYTES(NOT_A_PROTO)),
                                           path, &tag, 1, graph, NULL, status));
  assert_fails(TF_INVALID_ARGUMENT);
  no_op("mine");
  assert_null(TF_LoadSessionFromSavedModel(new_session_options(), NULL, path, &tag, 1, graph, NULL,
                                           status));
  assert_fails_naming(TF_INVALID_ARGUMENT, "empty");
}

TEST(wrong_paths_and_damaged_files_fail_and_leave_the_graph_empty) {
  static const struct {
    const char *name;
    TF_Code code;
    const char *word;
  } cases[] = {
      {"absent", TF_NOT_FOUND, "absent"},
      {"missing_graph", TF_NOT_FOUND, "saved_model.pb"},
      {"affine/saved_model.pb", TF_NOT_FOUND, "saved_model.pb"},
      {"model.keras", TF_NOT_FOUND, "export"},
      {"model.h5", TF_NOT_FOUND, "export"},
      {"truncated_graph", TF_OUT_OF_RANGE, "saved_model.pb"},
      {"corrupt_graph", TF_DATA_LOSS, "saved_model.pb"},
      {"truncated_index", TF_DATA_LOSS, "variables"},
      {"corrupt_index", TF_DATA_LOSS, "variables"},
      {"missing_data", TF_NOT_FOUND, "variables.data"},
      {"truncated_data", TF_OUT_OF_RANGE, "variables"},
      {"corrupt_data", TF_DATA_LOSS, "variables"},
  };
  for (int i = 0; i < COUNT(cases); i++) {
    load(cases[i].name);
    assert_fails_naming(cases[i].code, cases[i].word);
    assert_int_equal(count_operations(), 0);
  }
}

TEST(model_without_its_checkpoint_index_has_uninitialized_variables) {
  load("missing_index");
  assert_ok();
  assert_null(apply_affine());
  assert_fails(TF_FAILED_PRECONDITION);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      CASE(signature_runs_on_restored_variables),
      CASE(assignment_reaches_other_signatures_but_not_other_sessions),
      CASE(loaded_graph_can_be_inspected_and_extended),
      CASE(table_is_initialized_from_its_asset),
      CASE(init_op_runs_after_restoring),
      CASE(text_format_loads),
      CASE(model_without_variables_loads),
      CASE(tags_must_match_as_a_set),
      CASE(graph_must_be_empty_and_options_must_parse),
      CASE(wrong_paths_and_damaged_files_fail_and_leave_the_graph_empty),
      CASE(model_without_its_checkpoint_index_has_uninitialized_variables),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
