/* The checkpoint reader, on V1 and V2 files that hold the same tensors. */
#include "support.h"

static void delete_reader(void *reader) {
  TF_DeleteCheckpointReader(reader);
}

static TF_CheckpointReader *open_reader(const char *name) {
  return keep(TF_NewCheckpointReader(fixture_path(name), status), delete_reader);
}

static TF_Tensor *read_tensor(TF_CheckpointReader *reader, const char *name) {
  return keep_tensor(TF_CheckpointReaderGetTensor(reader, name, status));
}

static void check_listing(TF_CheckpointReader *reader) {
  static const char *const names[] = {"layer/weights", "sliced", "step", "words"};
  assert_ok();
  assert_int_equal(TF_CheckpointReaderSize(reader), COUNT(names));
  for (int i = 0; i < COUNT(names); i++) {
    assert_string_equal(TF_CheckpointReaderGetVariable(reader, i), names[i]);
    assert_true(TF_CheckpointReaderHasTensor(reader, names[i]));
  }
  assert_false(TF_CheckpointReaderHasTensor(reader, "layer"));

  assert_int_equal(TF_CheckpointReaderGetVariableDataType(reader, "step"), TF_INT64);
  assert_int_equal(TF_CheckpointReaderGetVariableNumDims(reader, "step"), 0);
  assert_int_equal(TF_CheckpointReaderGetVariableNumDims(reader, "layer/weights"), 2);
  int64_t dims[2] = {0};
  TF_CheckpointReaderGetVariableShape(reader, "layer/weights", dims, 2, status);
  assert_ok();
  assert_true(dims[0] == 2 && dims[1] == 3);
  TF_CheckpointReaderGetVariableShape(reader, "layer/weights", dims, 1, status);
  assert_fails(TF_INVALID_ARGUMENT);
}

static void check_values(TF_CheckpointReader *reader) {
  assert_tensor(read_tensor(reader, "layer/weights"), "float[2,3] 1 2 3 4 5 6");
  assert_tensor(read_tensor(reader, "step"), "int64[] 42");
  assert_tensor(read_tensor(reader, "words"),
                "string[2] 'short' 'a string too long to be stored inline'");
  assert_null(read_tensor(reader, "absent"));
  assert_fails_naming(TF_NOT_FOUND, "absent");
}

TEST(version_1) {
  TF_CheckpointReader *reader = open_reader("v1.ckpt");
  check_listing(reader);
  check_values(reader);
}

TEST(version_2) {
  TF_CheckpointReader *reader = open_reader("v2.ckpt");
  check_listing(reader);
  check_values(reader);
  assert_tensor(read_tensor(reader, "sliced"), "float[5] 0 1 2 3 4");
}

TEST(files_that_are_no_checkpoint_fail) {
  assert_null(open_reader("absent"));
  assert_fails_naming(TF_NOT_FOUND, "absent");
  assert_null(open_reader("model.h5"));
  assert_fails_naming(TF_DATA_LOSS, "model.h5");
  assert_null(open_reader("truncated_index/variables/variables"));
  assert_fails(TF_DATA_LOSS);
}

TEST(damaged_data_fails_when_read) {
  const char *name = "scale/.ATTRIBUTES/VARIABLE_VALUE";
  assert_tensor(read_tensor(open_reader("affine/variables/variables"), name), "float[2] 2 3");
  assert_null(read_tensor(open_reader("corrupt_data/variables/variables"), name));
  assert_fails(TF_DATA_LOSS);
  assert_null(read_tensor(open_reader("missing_data/variables/variables"), name));
  assert_fails(TF_NOT_FOUND);
}

TEST(questions_about_an_unknown_tensor_are_survived) {
  skip_on_reference("throws a C++ exception");
  TF_CheckpointReader *reader = open_reader("v2.ckpt");
  assert_int_equal(TF_CheckpointReaderGetVariableDataType(reader, "absent"), 0);
  assert_int_equal(TF_CheckpointReaderGetVariableNumDims(reader, "absent"), -1);
  TF_CheckpointReaderGetVariableShape(reader, "absent", NULL, 0, status);
  assert_fails_naming(TF_NOT_FOUND, "absent");
  assert_null(TF_CheckpointReaderGetVariable(reader, 4));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      CASE(version_1),
      CASE(version_2),
      CASE(files_that_are_no_checkpoint_fail),
      CASE(damaged_data_fails_when_read),
      CASE(questions_about_an_unknown_tensor_are_survived),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
