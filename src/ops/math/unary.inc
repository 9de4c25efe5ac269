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

/* To the nearest whole number, ties to even. Adding the least number that has no fraction does the
 * rounding, in a form that every instruction set can vectorise. */
static inline T NAME(nearest)(T x) {
  const T whole = _Generic(x, float : 0x1p23F, default : 0x1p52);
  const T magnitude = fabs(x);
  return copysign(magnitude < whole ? (magnitude + whole) - whole : magnitude, x);
}

static inline T NAME(below)(T x) {
  const T nearest = NAME(nearest)(x);
  return nearest > x ? nearest - 1 : nearest;
}

static void NAME(round)(const void *input, void *output, int64_t count) {
  const T *x = input;
  T *y = output;
#pragma omp simd
  for (int64_t i = 0; i < count; i++) y[i] = NAME(nearest)(x[i]);
}

static void NAME(floor)(const void *input, void *output, int64_t count) {
  const T *x = input;
  T *y = output;
#pragma omp simd
  for (int64_t i = 0; i < count; i++) y[i] = NAME(below)(x[i]);
}

static void NAME(ceil)(const void *input, void *output, int64_t count) {
  const T *x = input;
  T *y = output;
#pragma omp simd
  for (int64_t i = 0; i < count; i++) y[i] = -NAME(below)(-x[i]);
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
