/* Builds y = x * x, adds its gradient, and runs both. */
#include "check.h"

int main(void) {
  TF_Status *status = TF_NewStatus();
  TF_Graph *graph = TF_NewGraph();

  TF_OperationDescription *description = TF_NewOperation(graph, "Placeholder", "x");
  TF_SetAttrType(description, "dtype", TF_FLOAT);
  TF_Output x = {TF_FinishOperation(description, status), 0};
  check(status);

  description = TF_NewOperation(graph, "Mul", "y");
  TF_AddInput(description, x);
  TF_AddInput(description, x);
  TF_Output fetches[2] = {{TF_FinishOperation(description, status), 0}};
  check(status);
  TF_AddGradients(graph, &fetches[0], 1, &x, 1, NULL, status, &fetches[1]);
  check(status);

  TF_SessionOptions *options = TF_NewSessionOptions();
  TF_Session *session = TF_NewSession(graph, options, status);
  check(status);
  TF_Tensor *value = float_matrix(1, 1, (float[]){3}), *results[2];
  TF_SessionRun(session, NULL, &x, &value, 1, fetches, results, 2, NULL, 0, NULL, status);
  check(status);
  float y = *(float *)TF_TensorData(results[0]), slope = *(float *)TF_TensorData(results[1]);
  printf("y = %g, dy/dx = %g\n", y, slope);
  expect(y == 9 && slope == 6, "expected 9 and 6");

  TF_DeleteTensor(value);
  TF_DeleteTensor(results[0]);
  TF_DeleteTensor(results[1]);
  TF_DeleteSession(session, status);
  TF_DeleteSessionOptions(options);
  TF_DeleteGraph(graph);
  TF_DeleteStatus(status);
  return 0;
}
