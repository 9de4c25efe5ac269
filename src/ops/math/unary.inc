/* The loops of unary.c. */
#include "tensor/scalar.inc"

#if IS_INTEGER
static void NAME(negate)(const void *input, void *output, int64_t count) {
  const T *x = input;
  T *y = output;
#pragma omp simd
  for (int64_t i = 0; i < count; i++) y[i] = NAME(minus)(0, x[i]);
}

#else
static void NAME(negate)(const void *input, void *output, int64_t count) {
  const T *x = input;
  T *y = output;
#pragma omp simd
  for (int64_t i = 0; i < count; i++) y[i] = -x[i];
}

#endif

#if KIND == SIGNED_KIND
static void NAME(abs)(const void *input, void *output, int64_t count) {
  const T *x = input;
  T *y = output;
#pragma omp simd
  for (int64_t i = 0; i < count; i++) y[i] = x[i] < 0 ? NAME(minus)(0, x[i]) : x[i];
}

static void NAME(sign)(const void *input, void *output, int64_t count) {
  const T *x = input;
  T *y = output;
#pragma omp simd
  for (int64_t i = 0; i < count; i++) y[i] = (x[i] > 0) - (x[i] < 0);
}

#elif KIND == FLOAT_KIND
static void NAME(abs)(const void *input, void *output, int64_t count) {
  const T *x = input;
  T *y = output;
#pragma omp simd
  for (int64_t i = 0; i < count; i++) y[i] = fabs(x[i]);
}

static void NAME(sign)(const void *input, void *output, int64_t count) {
  const T *x = input;
  T *y = output;
#pragma omp simd
  for (int64_t i = 0; i < count; i++) y[i] = x[i] > 0 ? 1 : x[i] < 0 ? -1 : x[i] + 0;
}

static void NAME(is_nan)(const void *input, void *output, int64_t count) {
  const T *x = input;
  uint8_t *y = output;
#pragma omp simd
  for (int64_t i = 0; i < count; i++) y[i] = x[i] != x[i];
}

static void NAME(is_inf)(const void *input, void *output, int64_t count) {
  const T *x = input;
  uint8_t *y = output;
#pragma omp simd
  for (int64_t i = 0; i < count; i++) y[i] = fabs(x[i]) == INFINITY;
}

static void NAME(is_finite)(const void *input, void *output, int64_t count) {
  const T *x = input;
  uint8_t *y = output;
#pragma omp simd
  for (int64_t i = 0; i < count; i++) y[i] = fabs(x[i]) < INFINITY;
}

#endif
