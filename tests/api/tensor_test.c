/* Tensors, and who owns their memory. */
#include <stdalign.h>

#include "support.h"

TEST(data_type_sizes) {
  static const size_t sizes[] = {0, 4, 8,  4, 1, 2, 1, 0, 8, 8, 1, 1, 1, 4, 2, 2,
                                 2, 2, 16, 2, 0, 0, 4, 8, 1, 1, 1, 1, 1, 1, 1};
  for (int dtype = TF_FLOAT; dtype < COUNT(sizes); dtype++) {
    assert_int_equal(TF_DataTypeSize((TF_DataType)dtype), sizes[dtype]);
  }
}

TEST(allocated_tensor_is_aligned_and_describes_itself) {
  TF_Tensor *tensor = keep_tensor(TF_AllocateTensor(TF_INT16, DIMS(2, 3), 12));
  assert_int_equal(TF_TensorType(tensor), TF_INT16);
  assert_int_equal(TF_NumDims(tensor), 2);
  assert_int_equal(TF_Dim(tensor, 0), 2);
  assert_int_equal(TF_Dim(tensor, 1), 3);
  assert_int_equal(TF_TensorElementCount(tensor), 6);
  assert_int_equal(TF_TensorByteSize(tensor), 12);
  assert_int_equal(TF_TensorDefaultAlignment(), 64);
  assert_int_equal((uintptr_t)TF_TensorData(tensor) % 64, 0);
  assert_true(TF_TensorIsAligned(tensor));
}

TEST(scalars_empty_tensors_and_high_ranks) {
  assert_int_equal(TF_TensorElementCount(scalar(1)), 1);
  TF_Tensor *empty = keep_tensor(TF_AllocateTensor(TF_FLOAT, DIMS(3, 0), 0));
  assert_tensor(empty, "float[3,0]");
  assert_int_equal(TF_TensorByteSize(empty), 0);
  assert_tensor(tensor_of(TF_INT32, DIMS(1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2), (int32_t[]){4, 5}),
                "int32[1,1,1,1,1,1,1,1,1,1,1,2] 4 5");
}

TEST(spare_bytes_count_in_the_size) {
  TF_Tensor *tensor = keep_tensor(TF_AllocateTensor(TF_FLOAT, DIMS(2), 20));
  assert_int_equal(TF_TensorByteSize(tensor), 20);
  assert_int_equal(TF_TensorElementCount(tensor), 2);
}

TEST(aligned_memory_is_kept_until_deletion) {
  alignas(64) float values[] = {1, 2};
  int releases = 0;
  TF_Tensor *tensor = TF_NewTensor(TF_FLOAT, DIMS(2), values, 8, count_release, &releases);
  assert_ptr_equal(TF_TensorData(tensor), values);
  assert_int_equal(releases, 0);
  TF_DeleteTensor(tensor);
  assert_int_equal(releases, 1);
}

static void check_release_arguments(void *data, size_t size, void *expected_data) {
  assert_ptr_equal(data, expected_data);
  assert_int_equal(size, 12);
  *(float *)data = -1;
}

TEST(deallocator_gets_the_callers_pointer_and_length) {
  alignas(64) float values[] = {1, 2, 3};
  TF_DeleteTensor(TF_NewTensor(TF_FLOAT, DIMS(2), values, 12, check_release_arguments, values));
  assert_true(values[0] == -1);
}

TEST(misaligned_memory_is_copied_and_released_at_once) {
  alignas(64) float values[] = {0, 1, 2};
  int releases = 0;
  TF_Tensor *tensor = TF_NewTensor(TF_FLOAT, DIMS(2), values + 1, 8, count_release, &releases);
  assert_int_equal(releases, 1);
  values[1] = 9;
  assert_tensor(tensor, "float[2] 1 2");
  assert_true(TF_TensorIsAligned(tensor));
  TF_DeleteTensor(tensor);
  assert_int_equal(releases, 1);
}

TEST(misaligned_strings_are_not_copied) {
  alignas(64) TF_TString strings[2];
  TF_StringInit(&strings[1]);
  TF_StringCopy(&strings[1], BYTES("text"));
  int releases = 0;
  TF_Tensor *tensor = TF_NewTensor(TF_STRING, DIMS(1), &strings[1], 24, count_release, &releases);
  assert_ptr_equal(TF_TensorData(tensor), &strings[1]);
  assert_int_equal(releases, 0);
  TF_DeleteTensor(tensor);
  assert_int_equal(releases, 1);
}

TEST(short_memory_gives_null_and_is_released) {
  alignas(64) float values[2] = {0};
  int releases = 0;
  assert_null(TF_NewTensor(TF_FLOAT, DIMS(3), values, 8, count_release, &releases));
  assert_int_equal(releases, 1);
  assert_null(TF_AllocateTensor(TF_FLOAT, DIMS(3), 8));
}

TEST(invalid_dimensions_give_null) {
  skip_on_reference("aborts");
  alignas(64) float values[2] = {0};
  int releases = 0;
  assert_null(TF_NewTensor(TF_FLOAT, DIMS(-1, 2), values, 8, count_release, &releases));
  assert_null(TF_NewTensor(TF_FLOAT, DIMS(INT64_MAX, 4), values, 8, count_release, &releases));
  assert_int_equal(releases, 2);
  assert_null(TF_AllocateTensor(TF_FLOAT, DIMS(-2), 8));
}

TEST(only_unshared_library_memory_may_move) {
  TF_Tensor *own = FLOATS(1, 2);
  assert_ptr_equal(TF_TensorMaybeMove(own), own);
  TF_TensorBitcastFrom(own, TF_INT32, INTS(0), DIMS(2), status);
  assert_ok();
  assert_null(TF_TensorMaybeMove(own));

  alignas(64) float value = 1;
  int releases = 0;
  TF_Tensor *lent = TF_NewTensor(TF_FLOAT, NULL, 0, &value, 4, count_release, &releases);
  assert_null(TF_TensorMaybeMove(lent));
  TF_DeleteTensor(lent);
}

TEST(set_shape_leaves_other_holders_alone) {
  TF_Tensor *tensor = FLOATS(1, 2, 3, 4);
  TF_Output before = constant(NULL, tensor);
  TF_SetShape(tensor, DIMS(2, 2));
  assert_tensor(tensor, "float[2,2] 1 2 3 4");

  TF_SetShape(run(before), DIMS(4, 1));
  assert_tensor(run(before), "float[4] 1 2 3 4");
}

TEST(bitcast_shares_memory_and_keeps_it_alive) {
  alignas(64) float values[] = {1, -2};
  int releases = 0;
  TF_Tensor *from = TF_NewTensor(TF_FLOAT, DIMS(2), values, 8, count_release, &releases);
  TF_Tensor *to = TF_AllocateTensor(TF_UINT8, DIMS(0), 0);
  TF_TensorBitcastFrom(from, TF_INT32, to, DIMS(3), status);
  assert_fails(TF_INVALID_ARGUMENT);
  TF_TensorBitcastFrom(from, TF_STRING, to, DIMS(1), status);
  assert_fails(TF_INVALID_ARGUMENT);

  TF_TensorBitcastFrom(from, TF_UINT8, to, DIMS(2, 4), status);
  assert_ok();
  TF_DeleteTensor(from);
  assert_int_equal(releases, 0);
  assert_ptr_equal(TF_TensorData(to), values);
  assert_tensor(to, "uint8[2,4] 0 0 128 63 0 0 0 192");
  TF_DeleteTensor(to);
  assert_int_equal(releases, 1);
}

TEST(tensor_from_proto) {
  TF_Tensor *tensor = scalar(0);
  /* dtype: DT_INT32 tensor_shape { dim { size: 3 } } int_val: [7, 8] */
  TF_TensorFromProto(buffer_of(BYTES("\x08\x03\x12\x04\x12\x02\x08\x03\x3a\x02\x07\x08")), tensor,
                     status);
  assert_ok();
  assert_tensor(tensor, "int32[3] 7 8 8");

  TF_TensorFromProto(buffer_of(BYTES(NOT_A_PROTO)), tensor, status);
  assert_fails(TF_INVALID_ARGUMENT);
  /* dtype: DT_INT32 tensor_content: "x" */
  TF_TensorFromProto(buffer_of(BYTES("\x08\x03\x22\x01x")), tensor, status);
  assert_fails(TF_INVALID_ARGUMENT);
  assert_tensor(tensor, "int32[3] 7 8 8");
}

/* The tensor frees the long string: a leak checker sees to that. */
TEST(allocated_strings_can_be_filled_and_fed) {
  TF_Tensor *words = keep_tensor(TF_AllocateTensor(TF_STRING, DIMS(2), 2 * sizeof(TF_TString)));
  TF_TString *strings = TF_TensorData(words);
  TF_StringInit(&strings[0]);
  TF_StringInit(&strings[1]);
  TF_StringCopy(&strings[0], BYTES("a string too long to be stored inline"));
  TF_StringAssignView(&strings[1], BYTES("view"));
  assert_int_equal(TF_TensorByteSize(words), 48);

  TF_Output x = placeholder("x", TF_STRING);
  assert_tensor(RUN(OP("Identity", NULL, x), {x, words}),
                "string[2] 'a string too long to be stored inline' 'view'");
}

TEST(strings_in_the_callers_memory_are_the_callers_to_free) {
  TF_TString string;
  TF_StringInit(&string);
  TF_StringCopy(&string, BYTES("a string too long to be stored inline"));
  int releases = 0;
  TF_DeleteTensor(TF_NewTensor(TF_STRING, NULL, 0, &string, 24, count_release, &releases));
  assert_string_equal(TF_StringGetDataPointer(&string), "a string too long to be stored inline");
  TF_StringDealloc(&string);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      CASE(data_type_sizes),
      CASE(allocated_tensor_is_aligned_and_describes_itself),
      CASE(scalars_empty_tensors_and_high_ranks),
      CASE(spare_bytes_count_in_the_size),
      CASE(aligned_memory_is_kept_until_deletion),
      CASE(deallocator_gets_the_callers_pointer_and_length),
      CASE(misaligned_memory_is_copied_and_released_at_once),
      CASE(misaligned_strings_are_not_copied),
      CASE(short_memory_gives_null_and_is_released),
      CASE(invalid_dimensions_give_null),
      CASE(only_unshared_library_memory_may_move),
      CASE(set_shape_leaves_other_holders_alone),
      CASE(bitcast_shares_memory_and_keeps_it_alive),
      CASE(tensor_from_proto),
      CASE(allocated_strings_can_be_filled_and_fed),
      CASE(strings_in_the_callers_memory_are_the_callers_to_free),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
