/* What the typed routines of this family do to elements and rows, for inexact T. It needs
 * <complex.h> and <math.h>. */
#include "tensor/scalar.inc"

static inline double NAME(magnitude)(T x) {
#if IS_REAL
  return fabs((double)x);
#else
  return cabs((double _Complex)x);
#endif
}

static inline T NAME(conjugate)(T x) {
#if IS_REAL
  return x;
#else
  return __builtin_complex(__real__ x, -__imag__ x);
#endif
}

/* row -= factor * other */
static inline void NAME(subtract_row)(T *row, T factor, const T *other, int64_t count) {
#pragma omp simd
  for (int64_t i = 0; i < count; i++) row[i] -= NAME(times)(factor, other[i]);
}

static inline void NAME(divide_row)(T *row, T divisor, int64_t count) {
#pragma omp simd
  for (int64_t i = 0; i < count; i++) row[i] /= divisor;
}

static inline void NAME(swap_rows)(T *a, T *b, int64_t count) {
  for (int64_t i = 0; i < count; i++) {
    const T held = a[i];
    a[i] = b[i];
    b[i] = held;
  }
}
