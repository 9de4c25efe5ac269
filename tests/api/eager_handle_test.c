/* Tensor handles. */
#include <stdalign.h>

#include "support_eager.h"

TEST(handle_describes_its_tensor) {
  TFE_TensorHandle *handle = handle_of(matrix(3, 1, INTS(1, 2, 3)));
  assert_int_equal(TFE_TensorHandleDataType(handle), TF_INT32);
  assert_int_equal(TFE_TensorHandleNumDims(handle, status), 2);
  assert_int_equal(TFE_TensorHandleDim(handle, 0, status), 3);
  assert_int_equal(TFE_TensorHandleNumElements(handle, status), 3);
  assert_int_equal(TFE_TensorHandleDeviceMemorySize(handle, status), 12);
  TFE_TensorHandleGetStatus(handle, status);
  assert_ok();
  assert_handle(handle, "int32[3,1] 1 2 3");

  TFE_TensorDebugInfo *info = TFE_TensorHandleTensorDebugInfo(handle, status);
  assert_ok();
  assert_int_equal(TFE_TensorDebugInfoOnDeviceNumDims(info), 2);
  assert_int_equal(TFE_TensorDebugInfoOnDeviceDim(info, 0), 3);
  TFE_DeleteTensorDebugInfo(info);
}

TEST(results_are_on_the_cpu) {
  TFE_TensorHandle *result = APPLY("Neg", handle_of(scalar(1)));
  assert_string_equal(TFE_TensorHandleDeviceName(result, status), CPU_0);
  assert_string_equal(TFE_TensorHandleBackingDeviceName(result, status), CPU_0);
  assert_string_equal(TFE_TensorHandleDeviceType(result, status), "CPU");
  assert_int_equal(TFE_TensorHandleDeviceID(result, status), 0);
  assert_ok();
}

TEST(null_handle_fails) {
  assert_int_equal(TFE_TensorHandleNumDims(NULL, status), -1);
  assert_fails(TF_INVALID_ARGUMENT);
  assert_int_equal(TFE_TensorHandleDim(NULL, 0, status), -1);
  assert_fails(TF_INVALID_ARGUMENT);
  assert_int_equal(TFE_TensorHandleNumElements(NULL, status), -1);
  assert_fails(TF_INVALID_ARGUMENT);
  assert_null(TFE_TensorHandleDeviceName(NULL, status));
  assert_fails(TF_INVALID_ARGUMENT);
  assert_null(TFE_TensorHandleBackingDeviceName(NULL, status));
  assert_fails(TF_INVALID_ARGUMENT);
  assert_null(TFE_TensorHandleDeviceType(NULL, status));
  assert_fails(TF_INVALID_ARGUMENT);
  assert_int_equal(TFE_TensorHandleDeviceID(NULL, status), -1);
  assert_fails(TF_INVALID_ARGUMENT);
  assert_null(TFE_TensorHandleResolve(NULL, status));
  assert_fails(TF_INVALID_ARGUMENT);
  assert_null(TFE_TensorHandleCopySharingTensor(NULL, status));
  assert_fails(TF_INVALID_ARGUMENT);
  assert_null(TFE_TensorHandleCopyToDevice(NULL, context(), "CPU:0", status));
  assert_fails(TF_INVALID_ARGUMENT);
  assert_null(TFE_TensorHandleDevicePointer(NULL, status));
  assert_fails(TF_INVALID_ARGUMENT);
  assert_int_equal(TFE_TensorHandleDeviceMemorySize(NULL, status), 0);
  assert_fails(TF_INVALID_ARGUMENT);
  TFE_DeleteTensorHandle(NULL);
  TFE_DeleteOp(NULL);
  TFE_DeleteContext(NULL);
}

TEST(dimension_out_of_range_fails) {
  skip_on_reference("reads beyond the shape");
  assert_int_equal(TFE_TensorHandleDim(handle_of(FLOATS(1)), 1, status), -1);
  assert_fails(TF_INVALID_ARGUMENT);
}

TEST(memory_lives_until_the_last_holder_goes) {
  alignas(64) float values[] = {1, 2};
  int releases = 0;
  TF_Tensor *tensor = TF_NewTensor(TF_FLOAT, DIMS(2), values, 8, count_release, &releases);
  TFE_TensorHandle *handle = TFE_NewTensorHandle(tensor, status);
  TF_DeleteTensor(tensor);
  TFE_TensorHandle *copy = TFE_TensorHandleCopySharingTensor(handle, status);
  TFE_DeleteTensorHandle(handle);
  assert_ptr_equal(TFE_TensorHandleDevicePointer(copy, status), values);
  tensor = TFE_TensorHandleResolve(copy, status);
  TFE_DeleteTensorHandle(copy);
  assert_ok();
  assert_int_equal(releases, 0);
  assert_tensor(tensor, "float[2] 1 2");
  TF_DeleteTensor(tensor);
  assert_int_equal(releases, 1);
}

TEST(handle_over_the_callers_memory) {
  alignas(64) float values[] = {1, 2};
  int releases = 0;
  TFE_TensorHandle *handle = TFE_NewTensorHandleFromDeviceMemory(
      context(), CPU_0, TF_FLOAT, DIMS(2), values, 8, count_release, &releases, status);
  assert_ok();
  assert_handle(APPLY("Neg", handle), "float[2] -1 -2");
  assert_true(values[0] == 1);
  assert_int_equal(releases, 0);
  TFE_DeleteTensorHandle(handle);
  assert_int_equal(releases, 1);

  assert_null(TFE_NewTensorHandleFromDeviceMemory(context(), "nowhere", TF_FLOAT, DIMS(2), values,
                                                  8, count_release, &releases, status));
  assert_fails_naming(TF_INVALID_ARGUMENT, "nowhere");
  assert_int_equal(releases, 2);
}

TEST(handles_from_scalars_and_host_tensors) {
  int64_t value = -5;
  assert_handle(keep_handle(TFE_NewTensorHandleFromScalar(TF_INT64, &value, 8, status)),
                "int64[] -5");

  TF_Tensor *tensor = keep_tensor(TFE_AllocateHostTensor(context(), TF_FLOAT, DIMS(2), status));
  assert_int_equal(TF_TensorByteSize(tensor), 8);
  memcpy(TF_TensorData(tensor), (float[]){3, 4}, 8);
  assert_handle(keep_handle(TFE_NewTensorHandleFromTensor(context(), tensor, status)),
                "float[2] 3 4");
}

TEST(strings_outlive_their_tensor) {
  TF_Tensor *tensor = TF_AllocateTensor(TF_STRING, NULL, 0, sizeof(TF_TString));
  TF_StringInit(TF_TensorData(tensor));
  TF_StringCopy(TF_TensorData(tensor), BYTES("a string too long to be stored inline"));
  TFE_TensorHandle *handle = TFE_NewTensorHandle(tensor, status);
  TF_DeleteTensor(tensor);
  tensor = TFE_TensorHandleResolve(handle, status);
  TFE_DeleteTensorHandle(handle);
  assert_tensor(keep_tensor(tensor), "string[] 'a string too long to be stored inline'");
}

TEST(copy_to_a_device) {
  TFE_TensorHandle *handle = APPLY("Neg", handle_of(scalar(1)));
  assert_handle(keep_handle(TFE_TensorHandleCopyToDevice(handle, context(), "CPU:0", status)),
                "float[] -1");
  assert_handle(keep_handle(TFE_TensorHandleCopyToDevice(handle, context(), CPU_0, status)),
                "float[] -1");
  assert_null(TFE_TensorHandleCopyToDevice(handle, context(), "NoSuchDevice:0", status));
  assert_fails_naming(TF_INVALID_ARGUMENT, "NoSuchDevice");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      CASE(handle_describes_its_tensor),
      CASE(results_are_on_the_cpu),
      CASE(null_handle_fails),
      CASE(dimension_out_of_range_fails),
      CASE(memory_lives_until_the_last_holder_goes),
      CASE(handle_over_the_callers_memory),
      CASE(handles_from_scalars_and_host_tensors),
      CASE(strings_outlive_their_tensor),
      CASE(copy_to_a_device),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
