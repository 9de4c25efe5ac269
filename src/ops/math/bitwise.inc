/* The loops of bitwise.c. The kernel has limited the distances of shifts. */

#if IS_INTEGER
static void NAME (and)(const void *left, const void *right, void *output, int64_t count) {
  const T *a = left, *b = right;
  T *y = output;
#pragma omp simd
  for (int64_t i = 0; i < count; i++) y[i] = a[i] & b[i];
}

static void NAME(or)(const void *left, const void *right, void *output, int64_t count) {
  const T *a = left, *b = right;
  T *y = output;
#pragma omp simd
  for (int64_t i = 0; i < count; i++) y[i] = a[i] | b[i];
}

static void NAME (xor)(const void *left, const void *right, void *output, int64_t count) {
  const T *a = left, *b = right;
  T *y = output;
#pragma omp simd
  for (int64_t i = 0; i < count; i++) y[i] = a[i] ^ b[i];
}

static void NAME(shift_left)(const void *left, const void *right, void *output, int64_t count) {
  const T *a = left, *b = right;
  T *y = output;
  for (int64_t i = 0; i < count; i++) y[i] = (T)((W)a[i] << b[i]);
}

static void NAME(shift_right)(const void *left, const void *right, void *output, int64_t count) {
  const T *a = left, *b = right;
  T *y = output;
  for (int64_t i = 0; i < count; i++) y[i] = a[i] >> b[i];
}

static void NAME(invert)(const void *input, void *output, int64_t count) {
  const T *x = input;
  T *y = output;
#pragma omp simd
  for (int64_t i = 0; i < count; i++) y[i] = (T)~x[i];
}

#endif
