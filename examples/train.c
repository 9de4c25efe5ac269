/* Fits a linear model by gradient descent. The training step is written once, and run both eagerly
 * and as a traced function. */
#include <math.h>

#include "check.h"
#include "tenon/tenon.h"

typedef TF_AbstractTensor *Tensor;

enum { FEATURES, TARGETS, WEIGHTS, RATE, INPUT_COUNT };
enum { STEPS = 200 };

static void delete_all(const Tensor *tensors, int count) {
  for (int i = 0; i < count; i++) TF_DeleteAbstractTensor(tensors[i]);
}

/* Gives the loss, and moves the weights. A failure carries through the calls that follow it. */
static void step(TF_ExecutionContext *context, const Tensor *inputs, int input_count,
                 Tensor *outputs, int output_count, void *data, TF_Status *status) {
  (void)data;
  expect(input_count == INPUT_COUNT && output_count == 1, "a step maps four inputs to a loss");
  TenonTape *tape = TenonNewTape(context, status);
  TenonTapeWatch(tape, inputs[WEIGHTS], status);
  Tensor weights =
      TenonApply(context, "ReadVariableOp", &inputs[WEIGHTS], 1, "dtype=float32", status);
  Tensor guesses =
      TenonApply(context, "MatMul", (Tensor[]){inputs[FEATURES], weights}, 2, NULL, status);
  Tensor errors = TenonApply(context, "Sub", (Tensor[]){guesses, inputs[TARGETS]}, 2, NULL, status);
  Tensor loss = TenonApply(context, "L2Loss", &errors, 1, NULL, status);

  Tensor slope = NULL;
  if (loss) TenonTapeGradient(tape, &loss, NULL, 1, &inputs[WEIGHTS], &slope, 1, status);
  TenonDeleteTape(tape);
  Tensor change = TenonApply(context, "Mul", (Tensor[]){slope, inputs[RATE]}, 2, NULL, status);
  TenonApply(context, "AssignSubVariableOp", (Tensor[]){inputs[WEIGHTS], change}, 2, NULL, status);

  outputs[0] = loss;
  delete_all((Tensor[]){weights, guesses, errors, slope, change}, 5);
}

static TF_Tensor *value_of(Tensor tensor, TF_Status *status) {
  TF_Tensor *value =
      TFE_TensorHandleResolve(TF_AbstractTensorGetEagerTensor(tensor, status), status);
  check(status);
  return value;
}

static void train(TF_ExecutionContext *context, TenonMode mode, TF_Status *status) {
  TF_Tensor *values[INPUT_COUNT] = {
      [FEATURES] = float_matrix(4, 2, (float[]){0, 1, 1, 1, 2, 1, 3, 1}),
      [TARGETS] = float_matrix(4, 1, (float[]){-1, 1, 3, 5}), /* 2x - 1 */
      [WEIGHTS] = float_matrix(2, 1, (float[]){0, 0}),
      [RATE] = float_matrix(1, 1, (float[]){0.1F}),
  };
  Tensor inputs[INPUT_COUNT];
  for (int i = 0; i < INPUT_COUNT; i++) {
    inputs[i] = (i == WEIGHTS ? TenonNewVariable : TenonNewConstant)(context, values[i], status);
    check(status);
    TF_DeleteTensor(values[i]);
  }
  for (int i = 0; i < STEPS; i++) {
    Tensor loss;
    TenonModelRun(context, step, NULL, mode, inputs, INPUT_COUNT, &loss, 1, status);
    check(status);
    TF_DeleteAbstractTensor(loss);
  }

  Tensor weights =
      TenonApply(context, "ReadVariableOp", &inputs[WEIGHTS], 1, "dtype=float32", status);
  TF_Tensor *learnt = value_of(weights, status);
  const float *w = TF_TensorData(learnt);
  printf("%s: y = %.3f x %+.3f\n", mode == TENON_EAGER ? "eager" : "traced", w[0], w[1]);
  expect(fabsf(w[0] - 2) < 1e-3F && fabsf(w[1] + 1) < 1e-3F, "expected 2x - 1");
  TF_DeleteTensor(learnt);
  TF_DeleteAbstractTensor(weights);
  delete_all(inputs, INPUT_COUNT);
}

int main(void) {
  TF_Status *status = TF_NewStatus();
  TFE_ContextOptions *options = TFE_NewContextOptions();
  TF_ExecutionContext *context = TF_NewEagerExecutionContext(options, status);
  check(status);
  train(context, TENON_EAGER, status);
  train(context, TENON_TRACED, status);
  TF_DeleteExecutionContext(context);
  TFE_DeleteContextOptions(options);
  TF_DeleteStatus(status);
  return 0;
}
