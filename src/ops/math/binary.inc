/* The loops of binary.c. */
#include "tensor/scalar.inc"

static inline T NAME(squared_magnitude)(T x) {
#if IS_REAL
  return NAME(times)(x, x);
#else
  return __real__ x * __real__ x + __imag__ x * __imag__ x;
#endif
}

static void NAME(squared_difference)(const void *left, const void *right, void *output,
                                     int64_t count) {
  const T *a = left, *b = right;
  T *y = output;
#pragma omp simd
  for (int64_t i = 0; i < count; i++) y[i] = NAME(squared_magnitude)(NAME(minus)(a[i], b[i]));
}

#if !IS_INTEGER
static void NAME(multiply_no_nan)(const void *left, const void *right, void *output,
                                  int64_t count) {
  const T *a = left, *b = right;
  T *y = output;
#pragma omp simd
  for (int64_t i = 0; i < count; i++) {
    const T product = NAME(times)(a[i], b[i]);
    y[i] = b[i] == 0 ? 0 : product;
  }
}

#endif
