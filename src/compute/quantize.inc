/* The routine of quantize.h, for one instruction set. */
#include "compute/quantize.h"
#include "compute/vec_loops.h"
#include "compute/vec_math.h"

TN_INLINE vec clamped(vec x, vec least, vec most) {
  x = vec_select(vec_less(most, x), most, x);
  return vec_select(vec_less(x, least), least, x);
}

TN_INLINE vec rounded(tn_rounding rounding, vec x) {
  if (rounding == TN_UNROUNDED) return x;
  if (rounding == TN_HALF_UP) return vec_floor(x + 0.5F);
  vec even = vec_round(x), half = vec_copy_sign(vec_splat(0.5F), x);
  return rounding == TN_HALF_TO_EVEN ? even : vec_select(vec_equal(x - even, half), x + half, even);
}

TN_INLINE vec quantized(const tn_quantization *how, const vec *terms, vec x) {
  x = clamped(x, terms[TN_LEAST], terms[TN_MOST]) - terms[TN_ORIGIN];
  x = rounded(how->rounding, x * terms[TN_SCALE] + terms[TN_SHIFT]);
  return clamped(x * terms[TN_FACTOR] + terms[TN_OFFSET], vec_splat(how->lowest),
                 vec_splat(how->highest));
}

static void quantize(const tn_quantization *given, const float *x, float *y, int64_t count) {
  const tn_quantization how = *given;
  vec terms[TN_QUANTIZER_TERMS];
  TN_UNROLL
  for (int k = 0; k < TN_QUANTIZER_TERMS; k++) terms[k] = vec_splat(how.terms[k * how.term_stride]);
  for (int64_t i = 0; i < count; i += VEC_LANES) {
    int64_t lanes = count - i < VEC_LANES ? count - i : VEC_LANES;
    if (how.is_per_element) {
      TN_UNROLL
      for (int k = 0; k < TN_QUANTIZER_TERMS; k++)
        terms[k] = vec_load_some(how.terms + k * how.term_stride + i, lanes);
    }
    vec_store_some(y + i, quantized(&how, terms, vec_load_some(x + i, lanes)), lanes);
  }
}

const tn_quantize_routines TN_FOR_THIS_ISA(tn_quantize) = {.quantize = quantize};
