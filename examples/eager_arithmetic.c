/* Multiplies a matrix by its transpose, with no graph and no session. */
#include "check.h"
#include "tensorflow/c/eager/c_api.h"

int main(void) {
  TF_Status *status = TF_NewStatus();
  TFE_ContextOptions *options = TFE_NewContextOptions();
  TFE_Context *context = TFE_NewContext(options, status);
  check(status);
  TF_Tensor *value = float_matrix(2, 2, (float[]){1, 2, 3, 4});
  TFE_TensorHandle *a = TFE_NewTensorHandle(value, status), *product = NULL;
  check(status);

  TFE_Op *op = TFE_NewOp(context, "MatMul", status);
  check(status);
  TFE_OpAddInput(op, a, status);
  TFE_OpAddInput(op, a, status);
  TFE_OpSetAttrBool(op, "transpose_b", 1);
  TFE_Execute(op, &product, &(int){1}, status);
  check(status);

  TF_Tensor *result = TFE_TensorHandleResolve(product, status);
  check(status);
  const float *p = TF_TensorData(result);
  printf("%g %g\n%g %g\n", p[0], p[1], p[2], p[3]);
  expect(p[0] == 5 && p[1] == 11 && p[2] == 11 && p[3] == 25, "expected 5 11 11 25");

  TF_DeleteTensor(result);
  TF_DeleteTensor(value);
  TFE_DeleteOp(op);
  TFE_DeleteTensorHandle(product);
  TFE_DeleteTensorHandle(a);
  TFE_DeleteContext(context);
  TFE_DeleteContextOptions(options);
  TF_DeleteStatus(status);
  return 0;
}
