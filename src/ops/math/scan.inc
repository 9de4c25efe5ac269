/* The loops of scan.c. */
#include "tensor/scalar.inc"

static void NAME(running_sum)(const void *input, void *output, int64_t step, int64_t count) {
  const T *x = input;
  T *y = output;
  T total = y[0];
  for (int64_t i = 1; i < count; i++) {
    total = NAME(plus)(total, x[(i - 1) * step]);
    y[i * step] = total;
  }
}

static void NAME(running_product)(const void *input, void *output, int64_t step, int64_t count) {
  const T *x = input;
  T *y = output;
  T total = y[0];
  for (int64_t i = 1; i < count; i++) {
    total = NAME(times)(total, x[(i - 1) * step]);
    y[i * step] = total;
  }
}
