/* What the tensor drivers promise and the reference cannot confirm, since it traps or drifts. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

#include "compute/numeric.h"
#include "tensor/arithmetic.h"
#include "tensor/convert.h"
#include "tensor/reduce.h"

static tn_tensor *floats(const tn_shape *shape) {
  tn_tensor *tensor;
  assert_null(tn_tensor_new(NULL, TN_FLOAT, shape, &tensor));
  return tensor;
}

static void division_never_traps(void **state) {
  (void)state;
  int32_t narrow[] = {INT32_MIN, 7};
  tn_binary_apply(&tn_divide, TN_INT32, narrow, (int32_t[]){-1, 0}, narrow, 2);
  assert_true(narrow[0] == INT32_MIN && narrow[1] == 0);
  int64_t wide[] = {INT64_MIN, 7};
  tn_binary_apply(&tn_divide, TN_INT64, wide, (int64_t[]){-1, 0}, wide, 2);
  assert_true(wide[0] == INT64_MIN && wide[1] == 0);
}

/* Added one after the other, these tenths would be off by several percent. */
static void long_sums_keep_their_accuracy(void **state) {
  (void)state;
  enum { TERMS = 3000001 };
  for (int64_t width = 1; width <= 3; width += 2) {
    tn_tensor *x = floats(TN_SHAPE(TERMS, width)), *sum = floats(TN_SHAPE(width));
    tn_fill_number(TN_FLOAT, 0.1, x->data, x->count);
    assert_null(tn_reduce(1, NULL, &tn_sum_reducer, x, 1, sum));
    for (int64_t i = 0; i < width; i++)
      assert_true(fabs(tn_tensor_real(sum, i) / (0.1 * TERMS) - 1) < 3e-6);
    tn_tensor_release(x);
    tn_tensor_release(sum);
  }
}

static void sums_do_not_depend_on_threads(void **state) {
  (void)state;
  tn_tensor *x = floats(TN_SHAPE(301, 7, 503));
  for (int64_t i = 0; i < x->count; i++) tn_tensor_set_real(x, i, sin((double)i));
  for (uint32_t axes = 1; axes < 8; axes++) {
    tn_shape shape = x->shape;
    for (int axis = 0; axis < 3; axis++) {
      if (axes >> axis & 1) shape.dims[axis] = 1;
    }
    tn_tensor *alone = floats(&shape), *shared = floats(&shape);
    assert_null(tn_reduce(1, NULL, &tn_sum_reducer, x, axes, alone));
    assert_null(tn_reduce(3, NULL, &tn_sum_reducer, x, axes, shared));
    assert_memory_equal(alone->data, shared->data, tn_tensor_bytes(alone));
    tn_tensor_release(alone);
    tn_tensor_release(shared);
  }
  tn_tensor_release(x);
}

/* Threads start in the middle of rows, and the result replaces an operand. */
static void broadcasting_in_place_on_threads(void **state) {
  (void)state;
  const int64_t widths[] = {3, 95, 97, 1500};
  for (int i = 0; i < 2 * TN_COUNT(widths); i++) {
    const int64_t width = widths[i / 2], rows = 400000 / width;
    const bool per_row = i % 2;
    tn_tensor *x = floats(TN_SHAPE(rows, width));
    tn_tensor *operand = floats(per_row ? TN_SHAPE(rows, 1) : TN_SHAPE(width));
    for (int64_t at = 0; at < x->count; at++) tn_tensor_set_real(x, at, (double)at);
    for (int64_t at = 0; at < operand->count; at++) tn_tensor_set_real(operand, at, (double)at);
    tn_map_binary(3, &tn_subtract, operand, x, x);
    for (int64_t at = 0; at < x->count; at++) {
      assert_true((int64_t)tn_tensor_real(x, at) == (per_row ? at / width : at % width) - at);
    }
    tn_tensor_release(x);
    tn_tensor_release(operand);
  }
}

enum { SWEEP = 1 << 18 };

/* Floats of every exponent and both signs, NaNs among them. */
static const float *sweep(void) {
  static float values[SWEEP];
  for (uint32_t i = 0; i < SWEEP; i++) {
    const uint32_t bits = i << 14 | (i * 7919 & 0x3fff);
    memcpy(&values[i], &bits, sizeof bits);
  }
  return values;
}

static void narrowing_runs_agree_with_single_elements(void **state) {
  (void)state;
  static uint16_t halves[SWEEP], bfloats[SWEEP];
  const float *x = sweep();
  tn_convert(TN_FLOAT, x, TN_HALF, halves, SWEEP);
  tn_convert(TN_FLOAT, x, TN_BFLOAT16, bfloats, SWEEP);
  for (int i = 0; i < SWEEP; i++) {
    assert_int_equal(bfloats[i], tn_float_to_bfloat16(x[i]));
    assert_true(isnan(x[i]) ? isnan(tn_half_to_float(halves[i]))
                            : halves[i] == tn_float_to_half(x[i]));
  }
}

static void check_within_4_ulp(tn_float_unary *routine, double (*exact)(double)) {
  static float y[SWEEP];
  const float *x = sweep();
  routine(x, y, SWEEP);
  for (int i = 0; i < SWEEP; i++) {
    const float expected = (float)exact(x[i]), size = fabsf(expected);
    if (y[i] == expected || (isnan(y[i]) && isnan(expected))) continue;
    assert_true(isfinite(size) &&
                fabsf(y[i] - expected) <= 4 * (nextafterf(size, INFINITY) - size));
  }
}

static void check_within_2_ulp(void (*routine)(const double *, double *, int64_t),
                               double (*exact)(double)) {
  static double x[SWEEP], y[SWEEP];
  const float *floats = sweep();
  for (int i = 0; i < SWEEP; i++) x[i] = i % 2 ? floats[i] : 1520.0 * i / SWEEP - 760;
  routine(x, y, SWEEP);
  for (int i = 0; i < SWEEP; i++) {
    const double expected = exact(x[i]);
    if (y[i] == expected || (isnan(y[i]) && isnan(expected))) continue;
    assert_true(fabs(y[i] - expected) <=
                2 * (nextafter(fabs(expected), INFINITY) - fabs(expected)));
  }
}

static void casts_to_bytes_agree_with_single_elements(void **state) {
  (void)state;
  static uint8_t bytes[SWEEP];
  const float *x = sweep();
  tn_convert(TN_FLOAT, x, TN_UINT8, bytes, SWEEP);
  for (int i = 0; i < SWEEP; i++) {
    uint8_t alone;
    tn_convert(TN_FLOAT, x + i, TN_UINT8, &alone, 1);
    assert_int_equal(bytes[i], alone);
  }
}

static void numeric_routines_agree_with_libm(void **state) {
  (void)state;
  for (tn_isa isa = TN_ISA_PORTABLE; isa <= tn_cpu_isa(); isa++) {
    const tn_numeric_routines *routines = TN_FOR_ISA(tn_numeric, isa);
    check_within_4_ulp(routines->sin, sin);
    check_within_4_ulp(routines->cos, cos);
    check_within_4_ulp(routines->atan, atan);
    check_within_4_ulp(routines->expm1, expm1);
    check_within_4_ulp(routines->log1p, log1p);
    check_within_2_ulp(routines->exp_doubles, exp);
    check_within_2_ulp(routines->log_doubles, log);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(division_never_traps),
      cmocka_unit_test(long_sums_keep_their_accuracy),
      cmocka_unit_test(sums_do_not_depend_on_threads),
      cmocka_unit_test(broadcasting_in_place_on_threads),
      cmocka_unit_test(narrowing_runs_agree_with_single_elements),
      cmocka_unit_test(casts_to_bytes_agree_with_single_elements),
      cmocka_unit_test(numeric_routines_agree_with_libm),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
