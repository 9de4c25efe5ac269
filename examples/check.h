/* What the examples share. They stop at the first failure. */
#ifndef TENON_EXAMPLES_CHECK_H
#define TENON_EXAMPLES_CHECK_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tensorflow/c/c_api.h"

static inline void expect(int truth, const char *message) {
  if (truth) return;
  fprintf(stderr, "%s\n", message);
  exit(EXIT_FAILURE);
}

static inline void check(const TF_Status *status) {
  expect(TF_GetCode(status) == TF_OK, TF_Message(status));
}

static inline TF_Tensor *float_matrix(int64_t rows, int64_t columns, const float *values) {
  size_t bytes = (size_t)(rows * columns) * sizeof(float);
  TF_Tensor *tensor = TF_AllocateTensor(TF_FLOAT, (int64_t[]){rows, columns}, 2, bytes);
  expect(tensor != NULL, "out of memory");
  memcpy(TF_TensorData(tensor), values, bytes);
  return tensor;
}

#endif
