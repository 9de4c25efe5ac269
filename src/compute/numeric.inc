/* The routines of numeric.h, for one instruction set. */
#include "compute/numeric.h"
#include "compute/vec_loops.h"
#include "compute/vec_math.h"

/* Beyond this, a whole number of quarter turns has too many bits for the reduction below. */
#define LARGEST_ANGLE 12000.0F

/* The sine of x plus so many quarter turns. */
TN_INLINE vec turned_sine(vec x, uint32_t quarter_turns) {
  /* pi / 2 in parts; the products of the first three with n are exact. */
  static const float quarter[] = {0x1.92p0F, 0x1.fb4p-12F, 0x1.444p-24F, 0x1.68c234p-39F};
  static const float sine[] = {-1 / 6.0F, 1 / 120.0F, -1 / 5040.0F, 1 / 362880.0F};
  static const float cosine[] = {1, -0.5F, 1 / 24.0F, -1 / 720.0F, 1 / 40320.0F};
  const float rounder = 0x1.8p23F; /* Leaves a whole number in the low bits of a sum. */

  vec rounded = vec_fma(x, vec_splat((float)M_2_PI), vec_splat(rounder));
  vec n = rounded - rounder;
  vec r = x;
  TN_UNROLL
  for (int i = 0; i < TN_COUNT(quarter); i++) r = vec_fma(n, vec_splat(-quarter[i]), r);
  vec square = r * r;
  vec even = r * vec_fma(vec_polynomial(square, sine, TN_COUNT(sine)), square, vec_splat(1));
  vec odd = vec_polynomial(square, cosine, TN_COUNT(cosine));

  uvec quadrant = (uvec)rounded + quarter_turns;
  uvec is_odd = -(quadrant & 1);
  return (vec)((((uvec)odd & is_odd) | ((uvec)even & ~is_odd)) ^ (quadrant >> 1 << 31));
}

static vec mend_large_angles(float (*exact)(float), vec x, vec y) {
  for (int lane = 0; lane < VEC_LANES; lane++) {
    if (fabsf(x[lane]) > LARGEST_ANGLE) y[lane] = exact(x[lane]);
  }
  return y;
}

TN_INLINE bool has_large_angle(vec x) {
  return __builtin_expect(vec_any(vec_less(vec_splat(LARGEST_ANGLE), vec_abs(x))), false);
}

TN_INLINE vec vec_sin(vec x) {
  vec y = turned_sine(x, 0);
  return has_large_angle(x) ? mend_large_angles(sinf, x, y) : y;
}

TN_INLINE vec vec_cos(vec x) {
  vec y = turned_sine(x, 1);
  return has_large_angle(x) ? mend_large_angles(cosf, x, y) : y;
}

/* Turns the angle back by 0, 45 or 90 degrees, which leaves a tangent of at most tan(pi / 8), and
 * sums the Taylor series of that. */
TN_INLINE vec vec_atan(vec x) {
  static const float series[] = {-1 / 3.0F,  1 / 5.0F,  -1 / 7.0F, 1 / 9.0F,
                                 -1 / 11.0F, 1 / 13.0F, -1 / 15.0F};
  vec a = vec_abs(x);
  vmask is_steep = vec_less(vec_splat((float)(M_SQRT2 + 1)), a);
  vmask is_turned = vec_less(vec_splat((float)(M_SQRT2 - 1)), a);
  vec rise = vec_select(is_steep, vec_splat(-1), vec_select(is_turned, a - 1, a));
  vec run = vec_select(is_steep, a, vec_select(is_turned, a + 1, vec_splat(1)));
  vec turn = vec_select(is_turned, vec_splat((float)M_PI_4), vec_zero());
  turn = vec_select(is_steep, turn + turn, turn);
  vec t = rise / run, square = t * t;
  return vec_copy_sign(
      turn + vec_fma(vec_polynomial(square, series, TN_COUNT(series)), square * t, t), x);
}

/* For any x, unlike vec_expm1. */
TN_INLINE vec vec_exp_minus_one(vec x) {
  vec y = vec_copy_sign(vec_expm1(x), x);
  vmask is_large = vec_less(vec_splat(80), x);
  return vec_any(is_large) ? vec_select(is_large, vec_exp(x), y) : y;
}

/* The correction restores what rounding 1 + x lost. */
TN_INLINE vec vec_log1p(vec x) {
  vec sum = 1 + x;
  vec lost = x - (sum - 1);
  vec correction = vec_select(vec_less(vec_zero(), vec_abs(lost)), lost / sum, vec_zero());
  return vec_select(vec_equal(sum, vec_splat(1)), x, vec_log(sum) + correction);
}

static void map_sin(const float *x, float *y, int64_t count) {
  vec_map(vec_sin, x, y, count);
}

static void map_cos(const float *x, float *y, int64_t count) {
  vec_map(vec_cos, x, y, count);
}

static void map_atan(const float *x, float *y, int64_t count) {
  vec_map(vec_atan, x, y, count);
}

static void map_floor(const float *x, float *y, int64_t count) {
  vec_map(vec_floor, x, y, count);
}

static void map_ceil(const float *x, float *y, int64_t count) {
  vec_map(vec_ceil, x, y, count);
}

static void map_round(const float *x, float *y, int64_t count) {
  vec_map(vec_round, x, y, count);
}

static void map_expm1(const float *x, float *y, int64_t count) {
  vec_map(vec_exp_minus_one, x, y, count);
}

static void map_log1p(const float *x, float *y, int64_t count) {
  vec_map(vec_log1p, x, y, count);
}

#ifdef __F16C__
#include <immintrin.h>

static int64_t widen_halves(const uint16_t *x, float *y, int64_t count) {
  int64_t i = 0;
  for (; i + 8 <= count; i += 8) {
    _mm256_storeu_ps(y + i, _mm256_cvtph_ps(_mm_loadu_si128((const void *)(x + i))));
  }
  return i;
}

static int64_t narrow_to_halves(const float *x, uint16_t *y, int64_t count) {
  int64_t i = 0;
  for (; i + 8 <= count; i += 8) {
    __m128i halves = _mm256_cvtps_ph(_mm256_loadu_ps(x + i), _MM_FROUND_TO_NEAREST_INT);
    _mm_storeu_si128((void *)(y + i), halves);
  }
  return i;
}
#endif

const tn_numeric_routines TN_FOR_THIS_ISA(tn_numeric) = {
    .sin = map_sin,
    .cos = map_cos,
    .atan = map_atan,
    .expm1 = map_expm1,
    .log1p = map_log1p,
    .floor = map_floor,
    .ceil = map_ceil,
    .round = map_round,
#ifdef __F16C__
    .widen_halves = widen_halves,
    .narrow_to_halves = narrow_to_halves,
#endif
};
