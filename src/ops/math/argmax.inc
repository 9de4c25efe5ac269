/* The searches of argmax.c. */

#if IS_REAL
static int64_t NAME(find_largest)(const void *input, int64_t length, int64_t stride,
                                  const void *start) {
  const T *x = input;
  T best = *(const T *)start;
  int64_t found = 0;
  for (int64_t i = 0; i < length; i++) {
    if (x[i * stride] > best) {
      best = x[i * stride];
      found = i;
    }
  }
  return found;
}

static int64_t NAME(find_smallest)(const void *input, int64_t length, int64_t stride,
                                   const void *start) {
  const T *x = input;
  T best = *(const T *)start;
  int64_t found = 0;
  for (int64_t i = 0; i < length; i++) {
    if (x[i * stride] < best) {
      best = x[i * stride];
      found = i;
    }
  }
  return found;
}
#endif
