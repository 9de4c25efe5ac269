/* The loops of select.c. Unlike the minimum and the maximum, they ignore a limit that is NaN. */

#if IS_REAL
static void NAME(at_most)(const void *left, const void *right, void *output, int64_t count) {
  const T *a = left, *b = right;
  T *y = output;
#pragma omp simd
  for (int64_t i = 0; i < count; i++) y[i] = b[i] < a[i] ? b[i] : a[i];
}

static void NAME(at_least)(const void *left, const void *right, void *output, int64_t count) {
  const T *a = left, *b = right;
  T *y = output;
#pragma omp simd
  for (int64_t i = 0; i < count; i++) y[i] = b[i] > a[i] ? b[i] : a[i];
}

#endif
