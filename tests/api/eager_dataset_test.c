/* Datasets and iterators, built and read eagerly. */
#include "support_eager.h"

enum { SCALARS = 0, VECTORS = 1 };

static TFE_TensorHandle *int64(int64_t value) {
  return handle_of(tensor_of(TF_INT64, NULL, 0, &value));
}

/* Runs an op whose elements are floats of that rank. */
static TFE_TensorHandle *declare(TFE_Op *op, int rank) {
  TFE_OpSetAttrTypeList(op, "output_types", LIST(TF_DataType, TF_FLOAT));
  TFE_OpSetAttrShapeList(op, "output_shapes", (const int64_t *[]){(int64_t[]){-1}}, &rank, 1,
                         status);
  assert_ok();
  return execute(op);
}

static TFE_TensorHandle *range(int64_t length) {
  TFE_Op *op = NEW_OP("TensorSliceDataset",
                      handle_of(vector_of(TF_FLOAT, (float[]){0, 1, 2, 3, 4, 5, 6, 7}, length)));
  TFE_OpSetAttrTypeList(op, "Toutput_types", LIST(TF_DataType, TF_FLOAT));
  TFE_OpSetAttrShapeList(op, "output_shapes", (const int64_t *[]){NULL}, &(int){0}, 1, status);
  return execute(op);
}

static TFE_TensorHandle *squares(TFE_TensorHandle *dataset) {
  TFE_ContextAddFunction(context(), unary_function("square", "Square"), status);
  assert_ok();
  TFE_Op *op = NEW_OP("MapDataset", dataset);
  TFE_OpSetAttrTypeList(op, "Targuments", NULL, 0);
  TFE_OpSetAttrFunctionName(op, "f", BYTES("square"));
  return declare(op, SCALARS);
}

static TFE_TensorHandle *batches(TFE_TensorHandle *dataset, int64_t size) {
  return declare(NEW_OP("BatchDatasetV2", dataset, int64(size), handle_of(bool_scalar(false))),
                 VECTORS);
}

static TFE_TensorHandle *iterate(TFE_TensorHandle *dataset, int rank) {
  TFE_TensorHandle *iterator = declare(new_op("AnonymousIteratorV3", NULL, 0), rank);
  APPLY("MakeIterator", dataset, iterator);
  return iterator;
}

static TFE_TensorHandle *next(TFE_TensorHandle *iterator, int rank) {
  return declare(NEW_OP("IteratorGetNext", iterator), rank);
}

TEST(pipeline_gives_its_elements_and_then_its_end) {
  TFE_TensorHandle *dataset = batches(squares(range(5)), 3);
  assert_handle(APPLY("DatasetCardinality", batches(range(5), 3)), "int64[] 2");
  TFE_TensorHandle *first = iterate(dataset, VECTORS), *second = iterate(dataset, VECTORS);
  assert_handle(next(first, VECTORS), "float[3] 0 1 4");
  assert_handle(next(second, VECTORS), "float[3] 0 1 4");
  assert_handle(next(first, VECTORS), "float[2] 9 16");
  for (int i = 0; i < 2; i++) {
    assert_null(next(first, VECTORS));
    assert_fails(TF_OUT_OF_RANGE);
  }
  APPLY("MakeIterator", dataset, first);
  assert_handle(next(first, VECTORS), "float[3] 0 1 4");
}

TEST(each_iterator_over_a_shuffle_has_the_next_order) {
  TFE_TensorHandle *dummy = execute(new_op("DummySeedGenerator", NULL, 0));
  TFE_Op *op = NEW_OP("ShuffleDatasetV3", range(8), int64(8), int64(1), int64(2), dummy);
  TFE_TensorHandle *dataset = batches(declare(op, SCALARS), 8);
  assert_handle(next(iterate(dataset, VECTORS), VECTORS), "float[8] 4 1 2 6 5 0 3 7");
  assert_handle(next(iterate(dataset, VECTORS), VECTORS), "float[8] 7 5 4 0 2 6 1 3");
}

TEST(older_seed_generator_works_and_can_be_deleted) {
  skip_on_reference("fails in both ops");
  TFE_TensorHandle *made[2];
  TFE_Execute(NEW_OP("AnonymousRandomSeedGenerator", int64(1), int64(2)), made, &(int){2}, status);
  assert_ok();
  TFE_TensorHandle *generator = keep_handle(made[0]), *deleter = keep_handle(made[1]);
  TFE_Op *op = NEW_OP("ShuffleDatasetV2", range(8), int64(8), generator);
  TFE_TensorHandle *dataset = batches(declare(op, SCALARS), 8);
  APPLY("DeleteRandomSeedGenerator", generator, deleter);
  assert_ok();
  assert_handle(next(iterate(dataset, VECTORS), VECTORS), "float[8] 4 1 2 6 5 0 3 7");
}

TEST(dataset_and_iterator_may_outlive_their_context) {
  skip_on_reference("leaves this undefined");
  TFE_TensorHandle *endless = declare(NEW_OP("RepeatDataset", range(4), int64(-1)), SCALARS);
  TFE_TensorHandle *dataset =
      declare(NEW_OP("PrefetchDataset", squares(endless), int64(2)), SCALARS);
  TFE_TensorHandle *iterator = iterate(dataset, SCALARS);
  assert_handle(next(iterator, SCALARS), "float[] 0"); /* A thread now reads ahead. */
  close_context();

  assert_handle(APPLY("DatasetCardinality", endless), "int64[] -1");
  assert_null(next(iterator, SCALARS));
  assert_fails_naming(TF_INVALID_ARGUMENT, "context");
  iterate(dataset, SCALARS);
  assert_fails_naming(TF_INVALID_ARGUMENT, "context");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      CASE(pipeline_gives_its_elements_and_then_its_end),
      CASE(each_iterator_over_a_shuffle_has_the_next_order),
      CASE(older_seed_generator_works_and_can_be_deleted),
      CASE(dataset_and_iterator_may_outlive_their_context),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
