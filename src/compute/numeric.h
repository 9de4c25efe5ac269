/* Routines over arrays of floats that general numeric code needs, beyond those of elementwise.h,
 * whose contract they share. */
#ifndef TENON_COMPUTE_NUMERIC_H
#define TENON_COMPUTE_NUMERIC_H

#include "compute/elementwise.h"

typedef struct tn_numeric_routines {
  /* Within 4 ulp; near their zeros, the sine and cosine are within 1e-10. */
  tn_float_unary *sin, *cos, *atan, *expm1, *log1p;
  tn_float_unary *floor, *ceil, *round; /* The last takes ties to even. */

  /* The first two are within 2 ulp. */
  void (*exp_doubles)(const double *x, double *y, int64_t count);
  void (*log_doubles)(const double *x, double *y, int64_t count);
  void (*sigmoid_doubles)(const double *x, double *y, int64_t count);

  /* These convert whole vectors, as tensor/convert.h says, and return how many elements that made.
   * They are NULL unless the level has instructions for it. */
  int64_t (*narrow_to_bytes)(const float *x, uint8_t *y, int64_t count);
  int64_t (*widen_halves)(const uint16_t *x, float *y, int64_t count);
  int64_t (*narrow_to_halves)(const float *x, uint16_t *y, int64_t count);
} tn_numeric_routines;

TN_DECLARE_PER_ISA(tn_numeric_routines, tn_numeric);

static inline const tn_numeric_routines *tn_numeric(void) {
  tn_isa isa = tn_cpu_isa();
  return TN_FOR_ISA(tn_numeric, isa);
}

#endif
