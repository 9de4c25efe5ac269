/* The folds of reduce.c. */
#include "tensor/scalar.inc"

/* Independent lanes let the compiler use vectors, and shorten each chain of roundings. */
__attribute__((always_inline)) static inline void NAME(fold)(T (*combine)(T, T), const T *x,
                                                             int64_t rows, int64_t width, T *y) {
  enum { LANES = 64 / sizeof(T) };
  for (int64_t row = 0; row < rows; row++, x += width) {
    T result = x[0];
    int64_t at = 1;
    if (width >= 2 * LANES) {
      T lanes[LANES];
      memcpy(lanes, x, sizeof lanes);
      for (at = LANES; at + LANES <= width; at += LANES) {
#pragma omp simd
        for (int i = 0; i < LANES; i++) lanes[i] = combine(lanes[i], x[at + i]);
      }
      result = lanes[0];
      for (int i = 1; i < LANES; i++) result = combine(result, lanes[i]);
    }
    for (; at < width; at++) result = combine(result, x[at]);
    y[row] = result;
  }
}

static void NAME(sum)(const void *input, int64_t rows, int64_t width, void *output) {
  NAME(fold)(NAME(plus), input, rows, width, output);
}

static void NAME(product)(const void *input, int64_t rows, int64_t width, void *output) {
  NAME(fold)(NAME(times), input, rows, width, output);
}

#if IS_REAL
static void NAME(min)(const void *input, int64_t rows, int64_t width, void *output) {
  NAME(fold)(NAME(lesser), input, rows, width, output);
}

static void NAME(max)(const void *input, int64_t rows, int64_t width, void *output) {
  NAME(fold)(NAME(greater), input, rows, width, output);
}
#endif
