/* DLPack in and out. TensorFlow's library exports none of it, so there is nothing to run there. */
#include "tensorflow/c/eager/dlpack.h"
#include "support_eager.h"

#ifdef TENON_TESTS_ON_REFERENCE
#pragma weak TFE_HandleToDLPack
#pragma weak TFE_HandleFromDLPack
#pragma weak TFE_CallDLManagedTensorDeleter
#endif

enum { DEVICE_CPU = 1, DEVICE_CUDA = 2 };
enum { CODE_INT = 0, CODE_FLOAT = 2 };

/* The layout of DLPack's DLManagedTensor. */
typedef struct managed_tensor {
  void *data;
  int32_t device_type;
  int32_t device_id;
  int32_t rank;
  uint8_t code;
  uint8_t bits;
  uint16_t lanes;
  int64_t *dims;
  int64_t *strides;
  uint64_t byte_offset;
  void *owner;
  void (*deleter)(struct managed_tensor *);
} managed_tensor;

static void count_deletion(managed_tensor *managed) {
  ++*(int *)managed->owner;
}

static managed_tensor two_by_two(int32_t *values, int *deletions) {
  static int64_t dims[] = {2, 2};
  return (managed_tensor){.data = values,
                          .device_type = DEVICE_CPU,
                          .rank = 2,
                          .code = CODE_INT,
                          .bits = 32,
                          .lanes = 1,
                          .dims = dims,
                          .owner = deletions,
                          .deleter = count_deletion};
}

TEST(dlpack_export_shares_memory_and_outlives_the_handle) {
  skip_on_reference("does not export DLPack");
  TFE_TensorHandle *handle = TFE_NewTensorHandle(matrix(1, 2, FLOATS(3, 4)), status);
  managed_tensor *managed = TFE_HandleToDLPack(handle, status);
  assert_ok();
  assert_ptr_equal(managed->data, TFE_TensorHandleDevicePointer(handle, status));
  TFE_DeleteTensorHandle(handle);
  assert_true(managed->device_type == DEVICE_CPU && managed->byte_offset == 0);
  assert_true(managed->code == CODE_FLOAT && managed->bits == 32 && managed->lanes == 1);
  assert_true(managed->rank == 2 && managed->dims[0] == 1 && managed->dims[1] == 2);
  assert_handle(keep_handle(TFE_HandleFromDLPack(managed, status, context())), "float[1,2] 3 4");

  assert_null(TFE_HandleToDLPack(handle_of(string_scalar("text")), status));
  assert_fails_naming(TF_INVALID_ARGUMENT, "string");
}

TEST(dlpack_import_shares_memory_and_calls_the_deleter) {
  skip_on_reference("does not export DLPack");
  int32_t values[] = {0, 1, 2, 3, 4};
  int deletions = 0;
  managed_tensor managed = two_by_two(values, &deletions);
  managed.byte_offset = sizeof values[0];
  managed.strides = (int64_t[]){2, 1};
  TFE_TensorHandle *handle = TFE_HandleFromDLPack(&managed, status, context());
  assert_ok();
  assert_ptr_equal(TFE_TensorHandleDevicePointer(handle, status), values + 1);
  assert_handle(APPLY("Neg", handle), "int32[2,2] -1 -2 -3 -4");
  assert_int_equal(deletions, 0);
  TFE_DeleteTensorHandle(handle);
  assert_int_equal(deletions, 1);
}

TEST(dlpack_import_refuses_other_layouts) {
  skip_on_reference("does not export DLPack");
  int32_t values[4] = {0};
  int deletions = 0;
  managed_tensor refused[3];
  for (int i = 0; i < COUNT(refused); i++) refused[i] = two_by_two(values, &deletions);
  refused[0].strides = (int64_t[]){1, 2};
  refused[1].device_type = DEVICE_CUDA;
  refused[2].bits = 24;
  for (int i = 0; i < COUNT(refused); i++) {
    assert_null(TFE_HandleFromDLPack(&refused[i], status, context()));
    assert_fails(TF_INVALID_ARGUMENT);
    assert_int_equal(deletions, i);
    TFE_CallDLManagedTensorDeleter(&refused[i]);
  }
  assert_int_equal(deletions, COUNT(refused));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      CASE(dlpack_export_shares_memory_and_outlives_the_handle),
      CASE(dlpack_import_shares_memory_and_calls_the_deleter),
      CASE(dlpack_import_refuses_other_layouts),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
