/* Quantizing arrays of floats. Each step is rounded on its own, so every level gives the same bits:
 *   whole = round((clamp(x, least, most) - origin) * scale + shift)
 *   y = whole * factor + offset */
#ifndef TENON_COMPUTE_QUANTIZE_H
#define TENON_COMPUTE_QUANTIZE_H

#include <stdbool.h>
#include <stdint.h>

#include "compute/isa.h"

typedef enum tn_rounding {
  TN_UNROUNDED,
  TN_HALF_UP,
  TN_HALF_TO_EVEN,
  TN_HALF_AWAY_FROM_ZERO,
} tn_rounding;

enum { TN_LEAST, TN_MOST, TN_ORIGIN, TN_SCALE, TN_SHIFT, TN_FACTOR, TN_OFFSET, TN_QUANTIZER_TERMS };

typedef struct tn_quantization {
  tn_rounding rounding;
  const float *terms;
  int64_t term_stride;   /* From one term to the next. */
  bool is_per_element;   /* Each term is an array, and not one number. */
  float lowest, highest; /* Of a result. */
} tn_quantization;

typedef struct tn_quantize_routines {
  /* NaN passes through. `y` may be `x`. */
  void (*quantize)(const tn_quantization *how, const float *x, float *y, int64_t count);
} tn_quantize_routines;

TN_DECLARE_PER_ISA(tn_quantize_routines, tn_quantize);

static inline const tn_quantize_routines *tn_quantize(void) {
  tn_isa isa = tn_cpu_isa();
  return TN_FOR_ISA(tn_quantize, isa);
}

#endif
