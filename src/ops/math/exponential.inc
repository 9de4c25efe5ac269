/* The loops of exponential.c. */

#if !IS_INTEGER
static void NAME(tanh_grad)(const void *left, const void *right, void *output, int64_t count) {
  const T *y = left, *dy = right;
  T *dx = output;
#pragma omp simd
  for (int64_t i = 0; i < count; i++) dx[i] = dy[i] * (1 - y[i] * y[i]);
}

static void NAME(sigmoid_grad)(const void *left, const void *right, void *output, int64_t count) {
  const T *y = left, *dy = right;
  T *dx = output;
#pragma omp simd
  for (int64_t i = 0; i < count; i++) dx[i] = dy[i] * y[i] * (1 - y[i]);
}

#endif
