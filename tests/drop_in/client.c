/* A program that knows only TensorFlow: run.sh builds it with TensorFlow's headers and library.
 * Prints what the bundled model, an eager op and a string tensor give. */
#include <stdio.h>
#include <stdlib.h>

#include "tensorflow/c/c_api.h"
#include "tensorflow/c/eager/c_api.h"

enum { SIDE = 32, CHANNELS = 3, PIXEL_VALUES = SIDE * SIDE * CHANNELS };

static void check(const TF_Status *status) {
  if (TF_GetCode(status) == TF_OK) return;
  fprintf(stderr, "%s\n", TF_Message(status));
  exit(EXIT_FAILURE);
}

static void print_floats(const TF_Tensor *tensor) {
  const float *values = TF_TensorData(tensor);
  for (int64_t i = 0; i < TF_TensorElementCount(tensor); i++) printf(" %.2f", values[i]);
  putchar('\n');
}

static TF_Tensor *dark_square(void) {
  const int64_t dims[] = {1, SIDE, SIDE, CHANNELS};
  TF_Tensor *picture = TF_AllocateTensor(TF_FLOAT, dims, 4, PIXEL_VALUES * sizeof(float));
  float *values = TF_TensorData(picture);
  for (int i = 0; i < PIXEL_VALUES; i++) {
    int row = i / CHANNELS / SIDE, column = i / CHANNELS % SIDE;
    values[i] = abs(row - SIDE / 2) < 9 && abs(column - SIDE / 2) < 9 ? 40 : 230;
  }
  return picture;
}

static TF_Tensor *classify(const char *model, TF_Status *status) {
  TF_Graph *graph = TF_NewGraph();
  TF_SessionOptions *options = TF_NewSessionOptions();
  const char *tag = "serve";
  TF_Session *session =
      TF_LoadSessionFromSavedModel(options, NULL, model, &tag, 1, graph, NULL, status);
  check(status);
  TF_Output input = {TF_GraphOperationByName(graph, "serving_default_pixels"), 0};
  TF_Output output = {TF_GraphOperationByName(graph, "StatefulPartitionedCall"), 0};
  TF_Tensor *picture = dark_square(), *probabilities;
  TF_SessionRun(session, NULL, &input, &picture, 1, &output, &probabilities, 1, NULL, 0, NULL,
                status);
  check(status);
  TF_DeleteTensor(picture);
  TF_DeleteSession(session, status);
  TF_DeleteSessionOptions(options);
  TF_DeleteGraph(graph);
  return probabilities;
}

static TF_Tensor *negate(TF_Tensor *x, TF_Status *status) {
  TFE_ContextOptions *options = TFE_NewContextOptions();
  TFE_Context *context = TFE_NewContext(options, status);
  check(status);
  TFE_TensorHandle *input = TFE_NewTensorHandle(x, status), *output;
  TFE_Op *op = TFE_NewOp(context, "Neg", status);
  check(status);
  TFE_OpAddInput(op, input, status);
  TFE_Execute(op, &output, &(int){1}, status);
  check(status);
  TF_Tensor *result = TFE_TensorHandleResolve(output, status);
  check(status);
  TFE_DeleteOp(op);
  TFE_DeleteTensorHandle(input);
  TFE_DeleteTensorHandle(output);
  TFE_DeleteContext(context);
  TFE_DeleteContextOptions(options);
  return result;
}

/* The library writes the string, and the header's inline functions read it. */
static void print_string(const char *text, size_t size) {
  TF_TString string;
  TF_StringInit(&string);
  TF_StringCopy(&string, text, size);
  printf("%.*s\n", (int)TF_TString_GetSize(&string), TF_TString_GetDataPointer(&string));
  TF_StringDealloc(&string);
}

int main(int argc, char **argv) {
  if (argc != 2) return EXIT_FAILURE;
  TF_Status *status = TF_NewStatus();
  TF_Tensor *probabilities = classify(argv[1], status);
  TF_Tensor *negated = negate(probabilities, status);
  print_floats(probabilities);
  print_floats(negated);
  const char text[] = "a string too long to be held in place";
  print_string(text, 8);
  print_string(text, sizeof text - 1);
  TF_DeleteTensor(probabilities);
  TF_DeleteTensor(negated);
  TF_DeleteStatus(status);
  return EXIT_SUCCESS;
}
