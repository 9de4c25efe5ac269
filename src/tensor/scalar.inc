/* Arithmetic on single elements, for the loops that each_loop_type.inc instantiates. It needs
 * <math.h>. */

static inline T NAME(plus)(T a, T b) {
  return (T)((W)a + (W)b);
}

static inline T NAME(minus)(T a, T b) {
  return (T)((W)a - (W)b);
}

static inline T NAME(times)(T a, T b) {
#if IS_REAL
  return (T)((W)a * (W)b);
#else
  /* The operator would call a function to recover infinities, which the reference does not do. */
  return __builtin_complex(__real__ a * __real__ b - __imag__ a * __imag__ b,
                           __real__ a * __imag__ b + __imag__ a * __real__ b);
#endif
}

static inline T NAME(over)(T a, T b) {
#if IS_INTEGER
  if (b == 0) return 0;
#endif
#if KIND == SIGNED_KIND
  if (b == -1) return NAME(minus)(0, a); /* The lowest number would trap. */
#endif
  return a / b;
}

#if KIND == FLOAT_KIND
static inline T NAME(lesser)(T a, T b) {
  const T least = b < a ? b : a;
  return isnan(b) ? b : least;
}

static inline T NAME(greater)(T a, T b) {
  const T most = b > a ? b : a;
  return isnan(b) ? b : most;
}
#elif IS_INTEGER
static inline T NAME(lesser)(T a, T b) {
  return b < a ? b : a;
}

static inline T NAME(greater)(T a, T b) {
  return b > a ? b : a;
}
#endif
