/* The loops of compare.c. */

static void NAME(equal)(const void *left, const void *right, void *output, int64_t count) {
  const T *a = left, *b = right;
  uint8_t *y = output;
#pragma omp simd
  for (int64_t i = 0; i < count; i++) y[i] = a[i] == b[i];
}

static void NAME(not_equal)(const void *left, const void *right, void *output, int64_t count) {
  const T *a = left, *b = right;
  uint8_t *y = output;
#pragma omp simd
  for (int64_t i = 0; i < count; i++) y[i] = a[i] != b[i];
}

#if IS_REAL
static void NAME(less)(const void *left, const void *right, void *output, int64_t count) {
  const T *a = left, *b = right;
  uint8_t *y = output;
#pragma omp simd
  for (int64_t i = 0; i < count; i++) y[i] = a[i] < b[i];
}

static void NAME(less_equal)(const void *left, const void *right, void *output, int64_t count) {
  const T *a = left, *b = right;
  uint8_t *y = output;
#pragma omp simd
  for (int64_t i = 0; i < count; i++) y[i] = a[i] <= b[i];
}

#endif
