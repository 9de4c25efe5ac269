/* The vector layer. Include ISA/vec.h, which ends by including this file; only files in that
 * folder, which is compiled for that instruction set, may do so.
 *
 * `vec` holds VEC_LANES floats and `ivec` as many int32s. Both are the compiler's vector types, so
 * arithmetic, bit operators, shifts and [lane] work on them, and a scalar operand is repeated.
 * `vmask` is opaque. The machine has VEC_REGISTERS vector registers. Each ISA/vec.h defines:
 *
 *   vec_splat(x)
 *   vec_load_first(p, n)      0 <= n <= VEC_LANES; other lanes are zero, and their memory untouched
 *   vec_store_first(p, v, n)
 *   vec_fma(a, b, c)          a * b + c; rounded once, unless the portable level lacks the means
 *   vec_accumulate(sum, a, b) the same, for a loop whose sums fill the registers
 *   dvec_accumulate           the same for `dvec`, which holds half as many doubles
 *   vec_min(a, b), vec_max    b where either is NaN, so vec_max(bound, x) passes x's NaN on
 *   vec_sqrt(v), vec_floor(v), vec_ceil(v)
 *   vec_round(v)              to nearest, ties to even
 *   vec_less(a, b), vec_less_equal, vec_equal     false where either is NaN
 *   vec_select(mask, a, b)    a where the mask is true, else b
 *   vec_any(mask)
 *   vec_mask_bits(mask)       a bit for each lane, the first lowest
 *   vec_sum(v)                of the lanes
 *   vec_load_quads(p, stride) four floats from p, four from p + stride, and so on
 *   vec_zip_low(a, b)         within each four lanes: a[0], b[0], a[1], b[1]
 *   vec_zip_high(a, b)        the same of [2] and [3]
 *
 * One that defines VEC_MULTIPLIES_BY_LANE has four lanes, and also:
 *
 *   vec_accumulate_lane(sum, a, lane, b)   a[lane] * b + sum, for a constant lane */
#ifndef TENON_COMPUTE_VEC_COMMON_H
#define TENON_COMPUTE_VEC_COMMON_H

#include <stdint.h>

#include "compute/isa.h"

typedef int32_t ivec __attribute__((vector_size(sizeof(vec))));
typedef uint32_t uvec __attribute__((vector_size(sizeof(vec)))); /* Wraps, and shifts in zeros. */
typedef float unaligned_vec __attribute__((vector_size(sizeof(vec)), aligned(4)));

TN_INLINE vec vec_zero(void) {
  return (vec){0};
}

/* Neither needs more than a float's alignment. */
TN_INLINE vec vec_load(const float *from) {
  return *(const unaligned_vec *)from;
}

TN_INLINE void vec_store(float *to, vec v) {
  *(unaligned_vec *)to = v;
}

/* The same bits under the other type. */
TN_INLINE ivec vec_bits(vec v) {
  return (ivec)v;
}

TN_INLINE vec vec_of_bits(ivec bits) {
  return (vec)bits;
}

/* Truncates. Lanes that are NaN or out of range give an unspecified value. */
TN_INLINE ivec vec_to_int(vec v) {
  return __builtin_convertvector(v, ivec);
}

TN_INLINE vec vec_from_int(ivec v) {
  return __builtin_convertvector(v, vec);
}

TN_INLINE vec vec_abs(vec v) {
  return vec_of_bits(vec_bits(v) & INT32_MAX);
}

TN_INLINE vec vec_copy_sign(vec magnitude, vec sign) {
  return vec_of_bits((vec_bits(magnitude) & INT32_MAX) | (vec_bits(sign) & INT32_MIN));
}

/* Passes NaN on. */
TN_INLINE vec vec_clamp(vec v, vec low, vec high) {
  return vec_min(high, vec_max(low, v));
}

/* Lane i of the result is v[lanes[i]], with the index taken modulo VEC_LANES. */
TN_INLINE vec vec_permute(vec v, ivec lanes) {
#ifdef __clang__
  vec result = vec_zero();
  TN_UNROLL
  for (int i = 0; i < VEC_LANES; i++) result[i] = v[lanes[i] & (VEC_LANES - 1)];
  return result;
#else
  return __builtin_shuffle(v, lanes);
#endif
}

/* The largest lane; unspecified if one is NaN. */
TN_INLINE float vec_largest(vec v) {
  float largest = v[0];
  TN_UNROLL
  for (int lane = 1; lane < VEC_LANES; lane++) largest = largest > v[lane] ? largest : v[lane];
  return largest;
}

#endif
