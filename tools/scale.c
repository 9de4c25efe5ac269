/* Measures how a library scales. LD_LIBRARY_PATH chooses the libtensorflow.so.2.
 *
 *   scale chain NODES    seconds to build a chain of additions and run it once
 *   scale eager OPS      resident memory after a tenth of the eager ops, and after all
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>

#include "tensorflow/c/eager/c_api.h"

static void check(const TF_Status *status) {
  if (TF_GetCode(status) == TF_OK) return;
  fprintf(stderr, "%s\n", TF_Message(status));
  exit(EXIT_FAILURE);
}

static double seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static double peak_megabytes(void) {
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  return (double)usage.ru_maxrss / 1024;
}

static TF_Tensor *new_one(void) {
  TF_Tensor *one = TF_AllocateTensor(TF_FLOAT, NULL, 0, sizeof(float));
  *(float *)TF_TensorData(one) = 1;
  return one;
}

static int chain(long length, TF_Status *status) {
  double start = seconds();
  TF_Graph *graph = TF_NewGraph();
  TF_OperationDescription *description = TF_NewOperation(graph, "Placeholder", "x");
  TF_SetAttrType(description, "dtype", TF_FLOAT);
  const TF_Output x = {TF_FinishOperation(description, status), 0};
  TF_Output sum = x;
  for (long i = 0; i < length; i++) {
    char name[32];
    snprintf(name, sizeof name, "sum_%ld", i);
    description = TF_NewOperation(graph, "AddV2", name);
    TF_AddInput(description, sum);
    TF_AddInput(description, x);
    sum.oper = TF_FinishOperation(description, status);
    check(status);
  }
  TF_Session *session = TF_NewSession(graph, TF_NewSessionOptions(), status);
  TF_Tensor *one = new_one(), *result = NULL;
  TF_SessionRun(session, NULL, &x, &one, 1, &sum, &result, 1, NULL, 0, NULL, status);
  check(status);
  printf("chain of %ld nodes: %.3f s, %.0f MB\n", length, seconds() - start, peak_megabytes());
  return *(float *)TF_TensorData(result) == (float)(length + 1) ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int eager(long count, TF_Status *status) {
  TFE_Context *context = TFE_NewContext(TFE_NewContextOptions(), status);
  TFE_TensorHandle *one = TFE_NewTensorHandle(new_one(), status);
  double early = 0;
  for (long i = 0; i < count; i++) {
    TFE_TensorHandle *sum;
    TFE_Op *op = TFE_NewOp(context, "AddV2", status);
    TFE_OpAddInput(op, one, status);
    TFE_OpAddInput(op, one, status);
    TFE_Execute(op, &sum, &(int){1}, status);
    check(status);
    TFE_DeleteTensorHandle(sum);
    TFE_DeleteOp(op);
    if (i == count / 10) early = peak_megabytes();
  }
  printf("%ld eager ops: %.2f MB after a tenth, %.2f MB after all\n", count, early,
         peak_megabytes());
  return EXIT_SUCCESS;
}

int main(int argc, char **argv) {
  long size = argc == 3 ? strtol(argv[2], NULL, 10) : 0;
  if (size > 0 && strcmp(argv[1], "chain") == 0) return chain(size, TF_NewStatus());
  if (size > 0 && strcmp(argv[1], "eager") == 0) return eager(size, TF_NewStatus());
  fprintf(stderr, "usage: scale chain NODES | scale eager OPS\n");
  return EXIT_FAILURE;
}
