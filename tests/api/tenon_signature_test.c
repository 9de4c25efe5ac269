/* What tenon.h tells of a model. */
#include "support.h"
#include "tenon/tenon.h"

static void load(const char *name) {
  const char *tag = "serve";
  session = TF_LoadSessionFromSavedModel(new_session_options(), NULL, fixture_path(name), &tag, 1,
                                         graph, NULL, status);
  assert_ok();
}

TEST(signatures_are_listed_without_the_init_op) {
  load("affine");
  int count = 0;
  const TenonSignature *signatures = TenonSessionSignatures(session, &count);
  assert_true(count >= 1);
  for (int i = 0; i < count; i++) assert_true(signatures[i].key[0] != '_');
  const TenonSignature *serving = TenonSessionFindSignature(session, NULL, status);
  assert_ok();
  assert_string_equal(serving->key, "serving_default");
  assert_int_equal(serving->num_inputs, 1);
  assert_string_equal(serving->inputs[0].name, "serving_default_x:0");
  assert_true(serving->inputs[0].dtype == TF_FLOAT && serving->inputs[0].num_dims == 2);
  assert_ptr_equal(TenonSignatureFindInput(serving, "x", status).oper,
                   find("serving_default_x").oper);
  assert_non_null(RUN(TenonSignatureFindOutput(serving, NULL, status),
                      {serving->inputs[0].output, matrix(1, 2, FLOATS(1, 2))}));
}

TEST(wrong_keys_are_answered_with_the_right_ones) {
  load("affine");
  assert_null(TenonSessionFindSignature(session, "predict", status));
  assert_fails_naming(TF_NOT_FOUND, "'serving_default'");
  const TenonSignature *serving = TenonSessionFindSignature(session, "serving_default", status);
  assert_null(TenonSignatureFindInput(serving, "image", status).oper);
  assert_fails_naming(TF_NOT_FOUND, "'x'");
  assert_null(TenonSignatureFindOutput(NULL, "y", status).oper);
  assert_fails(TF_INVALID_ARGUMENT);
}

TEST(plain_session_has_no_signatures) {
  open_session();
  assert_null(TenonSessionFindSignature(session, NULL, status));
  assert_fails_naming(TF_NOT_FOUND, "none");
}

TEST(tags_are_listed_without_loading) {
  assert_bytes(keep_buffer(TenonSavedModelTags(fixture_path("affine"), status)), "serve\n");
  assert_null(TenonSavedModelTags(fixture_path("absent"), status));
  assert_fails_naming(TF_NOT_FOUND, "absent");
}

TEST(text_graphs_convert) {
  import_graph(keep_buffer(TenonGraphDefFromText(BYTES("node { name: 'n' op: 'NoOp' }"), status)));
  assert_node("n", "NoOp()");
  assert_null(TenonGraphDefFromText(BYTES("node {\n nam: 'n' }"), status));
  assert_fails_naming(TF_INVALID_ARGUMENT, "nam");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      CASE(signatures_are_listed_without_the_init_op),
      CASE(wrong_keys_are_answered_with_the_right_ones),
      CASE(plain_session_has_no_signatures),
      CASE(tags_are_listed_without_loading),
      CASE(text_graphs_convert),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
