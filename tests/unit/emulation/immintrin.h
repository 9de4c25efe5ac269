/* Stands in for the compiler's header, so that the AVX-512 routines run on a CPU with only AVX2.
 * SIMDe emulates the instructions; those that its older releases lack are written out here. */
#ifndef TENON_TESTS_EMULATION_IMMINTRIN_H
#define TENON_TESTS_EMULATION_IMMINTRIN_H

#include <stdint.h>

#include_next <immintrin.h>

#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>

#ifndef _MM_FROUND_NO_EXC
#define _MM_FROUND_NO_EXC 8
#endif

/* Memory under the lanes that are masked off is not touched. */
static inline simde__m512 emulated_masked_load(uint16_t mask, const float *from) {
  simde__m512 v = {0};
  for (int lane = 0; lane < 16; lane++) {
    if (mask >> lane & 1) v[lane] = from[lane];
  }
  return v;
}

static inline void emulated_masked_store(float *to, uint16_t mask, simde__m512 v) {
  for (int lane = 0; lane < 16; lane++) {
    if (mask >> lane & 1) to[lane] = v[lane];
  }
}

static inline float emulated_sum(simde__m512 v) {
  for (int half = 8; half > 0; half /= 2) {
    for (int lane = 0; lane < half; lane++) v[lane] += v[lane + half];
  }
  return v[0];
}

/* SIMDe's own rounds twice. */
static inline simde__m512 emulated_fma(simde__m512 a, simde__m512 b, simde__m512 c) {
  for (int lane = 0; lane < 16; lane++) c[lane] = __builtin_fmaf(a[lane], b[lane], c[lane]);
  return c;
}

#undef _mm512_maskz_loadu_ps
#undef _mm512_mask_storeu_ps
#undef _mm512_reduce_add_ps
#undef _mm512_fmadd_ps
#define _mm512_maskz_loadu_ps emulated_masked_load
#define _mm512_mask_storeu_ps emulated_masked_store
#define _mm512_reduce_add_ps emulated_sum
#define _mm512_fmadd_ps emulated_fma

#endif
