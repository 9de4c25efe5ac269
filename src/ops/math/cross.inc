/* The loop of cross.c. Here `count` counts vectors, and the output is not an input. */
#include "tensor/scalar.inc"

#if IS_REAL
static void NAME(cross)(const void *left, const void *right, void *output, int64_t count) {
  const T *a = left, *b = right;
  T *y = output;
  for (int64_t i = 0; i < count; i++, a += 3, b += 3, y += 3) {
    y[0] = NAME(minus)(NAME(times)(a[1], b[2]), NAME(times)(a[2], b[1]));
    y[1] = NAME(minus)(NAME(times)(a[2], b[0]), NAME(times)(a[0], b[2]));
    y[2] = NAME(minus)(NAME(times)(a[0], b[1]), NAME(times)(a[1], b[0]));
  }
}
#endif
