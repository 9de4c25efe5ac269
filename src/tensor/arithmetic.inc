/* The loops of arithmetic.c. */
#include "tensor/scalar.inc"

static void NAME(add)(const void *left, const void *right, void *output, int64_t count) {
  const T *a = left, *b = right;
  T *y = output;
#pragma omp simd
  for (int64_t i = 0; i < count; i++) y[i] = NAME(plus)(a[i], b[i]);
}

static void NAME(subtract)(const void *left, const void *right, void *output, int64_t count) {
  const T *a = left, *b = right;
  T *y = output;
#pragma omp simd
  for (int64_t i = 0; i < count; i++) y[i] = NAME(minus)(a[i], b[i]);
}

static void NAME(multiply)(const void *left, const void *right, void *output, int64_t count) {
  const T *a = left, *b = right;
  T *y = output;
#pragma omp simd
  for (int64_t i = 0; i < count; i++) y[i] = NAME(times)(a[i], b[i]);
}

static void NAME(divide)(const void *left, const void *right, void *output, int64_t count) {
  const T *a = left, *b = right;
  T *y = output;
#pragma omp simd
  for (int64_t i = 0; i < count; i++) y[i] = NAME(over)(a[i], b[i]);
}

#if IS_REAL
static void NAME(minimum)(const void *left, const void *right, void *output, int64_t count) {
  const T *a = left, *b = right;
  T *y = output;
#pragma omp simd
  for (int64_t i = 0; i < count; i++) y[i] = NAME(lesser)(a[i], b[i]);
}

static void NAME(maximum)(const void *left, const void *right, void *output, int64_t count) {
  const T *a = left, *b = right;
  T *y = output;
#pragma omp simd
  for (int64_t i = 0; i < count; i++) y[i] = NAME(greater)(a[i], b[i]);
}

#endif
