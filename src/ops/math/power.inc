/* The loops of power.c. */
#include "tensor/scalar.inc"

#if KIND == SIGNED_KIND
/* The kernel has refused negative exponents. */
static inline T NAME(raise)(T base, T exponent) {
  T result = 1;
  for (; exponent > 0; exponent >>= 1) {
    if (exponent & 1) result = NAME(times)(result, base);
    base = NAME(times)(base, base);
  }
  return result;
}

static void NAME(power)(const void *left, const void *right, void *output, int64_t count) {
  const T *a = left, *b = right;
  T *y = output;
  for (int64_t i = 0; i < count; i++) y[i] = NAME(raise)(a[i], b[i]);
}

#elif KIND == FLOAT_KIND
static void NAME(power)(const void *left, const void *right, void *output, int64_t count) {
  const T *a = left, *b = right;
  T *y = output;
  for (int64_t i = 0; i < count; i++) y[i] = pow(a[i], b[i]);
}

static void NAME(cube)(const void *input, void *output, int64_t count) {
  const T *x = input;
  T *y = output;
#pragma omp simd
  for (int64_t i = 0; i < count; i++) y[i] = x[i] * x[i] * x[i];
}

#endif

#if !IS_INTEGER
static inline T NAME(conjugate)(T x) {
#if IS_REAL
  return x;
#else
  return conj(x);
#endif
}

static void NAME(reciprocal)(const void *input, void *output, int64_t count) {
  const T *x = input;
  T *y = output;
#pragma omp simd
  for (int64_t i = 0; i < count; i++) y[i] = 1 / x[i];
}

static void NAME(reciprocal_grad)(const void *left, const void *right, void *output,
                                  int64_t count) {
  const T *results = left, *dy = right;
  T *dx = output;
#pragma omp simd
  for (int64_t i = 0; i < count; i++) {
    const T y = NAME(conjugate)(results[i]);
    dx[i] = dy[i] == 0 ? 0 : -y * y * dy[i];
  }
}

static void NAME(sqrt_grad)(const void *left, const void *right, void *output, int64_t count) {
  const T *results = left, *dy = right;
  T *dx = output;
#pragma omp simd
  for (int64_t i = 0; i < count; i++) {
    const T y = NAME(conjugate)(results[i]);
    dx[i] = dy[i] == 0 ? 0 : dy[i] / 2 / y;
  }
}

static void NAME(rsqrt_grad)(const void *left, const void *right, void *output, int64_t count) {
  const T *results = left, *dy = right;
  T *dx = output;
#pragma omp simd
  for (int64_t i = 0; i < count; i++) {
    const T y = NAME(conjugate)(results[i]);
    dx[i] = dy[i] == 0 ? 0 : -(y * y) * (y * dy[i]) / 2;
  }
}

#endif
