/* Conversions between the integer type T, whose range is [LOWEST, HIGHEST], and the hubs. */

static inline T NAME(saturate)(int32_t whole) {
  if (sizeof(T) >= sizeof whole) return (T)whole;
  const int32_t lowest = (int32_t)LOWEST, highest = (int32_t)HIGHEST;
  return (T)(whole < lowest ? lowest : whole > highest ? highest : whole);
}

static inline T NAME(of_double)(double x) {
  if (HIGHEST <= INT32_MAX) return NAME(saturate)(fabs(x) < 0x1p31 ? (int32_t)x : INT32_MIN);
  if (LOWEST == 0 && x >= 0x1p63 && x < 0x1p64) return (T)(uint64_t)x;
  return (T)(fabs(x) < 0x1p63 ? (int64_t)x : INT64_MIN);
}

static inline T NAME(of_float)(float x) {
  if (HIGHEST > INT32_MAX) return NAME(of_double)(x);
  const float bounded = fabsf(x) < 0x1p31F ? x : -0x1p31F;
  /* NOLINTNEXTLINE(misc-redundant-expression): T is int32_t in only one inclusion. */
  if (sizeof(T) == sizeof(int32_t)) return (T)(int32_t)bounded;
  const float raised = bounded > (float)LOWEST ? bounded : (float)LOWEST;
  return (T)(int32_t)(raised < (float)HIGHEST ? raised : (float)HIGHEST);
}

static void NAME(from_float)(const void *input, void *output, int64_t count) {
  const float *x = input;
  T *y = output;
#pragma omp simd
  for (int64_t i = 0; i < count; i++) y[i] = NAME(of_float)(x[i]);
}

static void NAME(from_double)(const void *input, void *output, int64_t count) {
  const double *x = input;
  T *y = output;
  for (int64_t i = 0; i < count; i++) y[i] = NAME(of_double)(x[i]);
}

static void NAME(from_int32)(const void *input, void *output, int64_t count) {
  const int32_t *x = input;
  T *y = output;
#pragma omp simd
  for (int64_t i = 0; i < count; i++) y[i] = (T)x[i];
}

static void NAME(from_int64)(const void *input, void *output, int64_t count) {
  const int64_t *x = input;
  T *y = output;
#pragma omp simd
  for (int64_t i = 0; i < count; i++) y[i] = (T)x[i];
}

static void NAME(to_float)(const void *input, void *output, int64_t count) {
  const T *x = input;
  float *y = output;
#pragma omp simd
  for (int64_t i = 0; i < count; i++) y[i] = (float)x[i];
}

static void NAME(to_double)(const void *input, void *output, int64_t count) {
  const T *x = input;
  double *y = output;
  for (int64_t i = 0; i < count; i++) y[i] = (double)x[i];
}

static void NAME(to_int32)(const void *input, void *output, int64_t count) {
  const T *x = input;
  int32_t *y = output;
#pragma omp simd
  for (int64_t i = 0; i < count; i++) y[i] = (int32_t)x[i];
}

static void NAME(to_int64)(const void *input, void *output, int64_t count) {
  const T *x = input;
  int64_t *y = output;
  for (int64_t i = 0; i < count; i++) y[i] = (int64_t)x[i];
}

static const converter NAME(converter) = {
    .to = {NAME(to_float), NAME(to_double), NAME(to_int32), NAME(to_int64)},
    .from = {NAME(from_float), NAME(from_double), NAME(from_int32), NAME(from_int64)},
};

#undef T
#undef NAME
#undef LOWEST
#undef HIGHEST
