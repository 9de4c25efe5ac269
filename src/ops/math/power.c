/* Powers, roots and reciprocals. */
#include <inttypes.h>
#include <tgmath.h>

#include "ops/math/common.h"

#define LOOPS "ops/math/power.inc"
#include "tensor/each_loop_type.inc"

static tn_status *check_exponents(const tn_tensor *exponents) {
  for (int64_t i = 0; i < exponents->count; i++) {
    const int64_t exponent = tn_tensor_int(exponents, i);
    if (exponent < 0) {
      return tn_invalid(
          "an integer cannot be raised to the power %" PRId64 "; cast to a float first", exponent);
    }
  }
  return NULL;
}

static tn_status *square_run(tn_call *c) {
  return tn_output_binary(c, &tn_multiply, tn_input(c, 0), tn_input(c, 0));
}

static tn_status *power_run(tn_call *c) {
  static const tn_unary cube = {.loops = {TN_FLOAT_LOOPS(cube)}};
  static const tn_binary power = {
      .loops = {[TN_I32] = power_i32, [TN_I64] = power_i64, TN_FLOAT_LOOPS(power)},
      .of_complex = cpow,
      .nanoseconds = 8};
  const tn_tensor *base = tn_input(c, 0), *exponent = tn_input(c, 1);
  if (tn_dtype_in(base->dtype, TN_SIGNED) && base->count > 0) TN_TRY(check_exponents(exponent));
  if (tn_dtype_in(base->dtype, TN_FLOATS) && exponent->count == 1 &&
      exponent->shape.rank <= base->shape.rank) {
    const double value = tn_tensor_real(exponent, 0);
    if (value == 2) return square_run(c);
    if (value == 3) return tn_output_unary(c, &cube, base);
  }
  return tn_output_binary(c, &power, base, exponent);
}

static tn_status *power_grad(tn_grad *g) {
  tn_value base = tn_grad_input(g, 0), exponent = tn_grad_input(g, 1);
  if (tn_grad_wanted(g, 0)) {
    tn_value lower_power = tn_emit2(g, "Pow", base, tn_emit_shifted(g, -1, exponent));
    TN_TRY(tn_grad_times(g, 0, tn_emit2(g, "Mul", exponent, lower_power)));
  }
  if (!tn_grad_wanted(g, 1)) return NULL;
  /* Where the base has no logarithm, that of 1 is taken. */
  const bool is_complex = tn_dtype_in(tn_value_dtype(base), TN_COMPLEXES);
  tn_value has_log =
      tn_emit2(g, is_complex ? "NotEqual" : "Greater", base, tn_emit_number(g, base, 0));
  tn_value safe_base = tn_emit3(g, "SelectV2", has_log, base, tn_emit_number(g, base, 1));
  return tn_grad_times(g, 1,
                       tn_emit2(g, "Mul", tn_grad_output(g, 0), tn_emit1(g, "Log", safe_base)));
}

static tn_status *square_grad(tn_grad *g) {
  return tn_grad_times(g, 0, tn_emit_scaled(g, 2, tn_grad_input(g, 0)));
}

static double real_rsqrt(double x) {
  return 1 / sqrt(x);
}

static double complex complex_rsqrt(double complex z) {
  return 1 / csqrt(z);
}

static const tn_unary reciprocal = {
    .loops = {TN_FLOAT_LOOPS(reciprocal), TN_COMPLEX_LOOPS(reciprocal)}};
const tn_unary tn_square_root = {.tuned = TN_TUNED(sqrt), .of_real = sqrt, .of_complex = csqrt};
static const tn_unary rsqrt = {
    .tuned = TN_TUNED(rsqrt), .of_real = real_rsqrt, .of_complex = complex_rsqrt};

/* Each of the three has an op for its gradient, which takes the result y and the gradient dy. */
static const tn_binary reciprocal_slope = {
    .loops = {TN_FLOAT_LOOPS(reciprocal_grad), TN_COMPLEX_LOOPS(reciprocal_grad)}};
static const tn_binary sqrt_slope = {
    .loops = {TN_FLOAT_LOOPS(sqrt_grad), TN_COMPLEX_LOOPS(sqrt_grad)}};
static const tn_binary rsqrt_slope = {
    .loops = {TN_FLOAT_LOOPS(rsqrt_grad), TN_COMPLEX_LOOPS(rsqrt_grad)}};

static tn_status *grad_by_op(tn_grad *g, const char *op_name) {
  return tn_grad_set(g, 0, tn_emit2(g, op_name, tn_grad_output(g, 0), tn_grad_upstream(g, 0)));
}

static tn_status *reciprocal_grad(tn_grad *g) {
  return grad_by_op(g, "ReciprocalGrad");
}

static tn_status *sqrt_grad(tn_grad *g) {
  return grad_by_op(g, "SqrtGrad");
}

static tn_status *rsqrt_grad(tn_grad *g) {
  return grad_by_op(g, "RsqrtGrad");
}

/* Those ops compute dy * f(conj(y)); `slope` is the derivative of f at y. */
static tn_status *second_grad(tn_grad *g, tn_value slope) {
  tn_value y = tn_grad_input(g, 0), dy = tn_grad_input(g, 1), upstream = tn_grad_upstream(g, 0);
  tn_value weight = tn_emit2(g, "Mul", tn_emit_conj(g, upstream), dy);
  TN_TRY(tn_grad_set(g, 0, tn_emit2(g, "Mul", weight, tn_emit_conj(g, slope))));
  return tn_grad_set(g, 1, tn_emit2(g, tn_grad_op_name(g), tn_emit_conj(g, y), upstream));
}

static tn_status *reciprocal_second_grad(tn_grad *g) {
  return second_grad(g, tn_emit_scaled(g, -2, tn_grad_input(g, 0)));
}

static tn_status *sqrt_second_grad(tn_grad *g) {
  tn_value inverse = tn_emit1(g, "Reciprocal", tn_grad_input(g, 0));
  return second_grad(g, tn_emit_scaled(g, -0.5, tn_emit1(g, "Square", inverse)));
}

static tn_status *rsqrt_second_grad(tn_grad *g) {
  return second_grad(g, tn_emit_scaled(g, -1.5, tn_emit1(g, "Square", tn_grad_input(g, 0))));
}

const tn_op tn_power_ops[] = {
    {TN_BINARY_OP("Pow", TN_INEXACT | TN_SIGNED, NULL, power_run),
     TN_GRADIENT(power_grad, TN_KEEP_OPERANDS | TN_KEEP_OUTPUT(0))},
    {.name = "Square",
     .shape = tn_infer_unchanged,
     .run = square_run,
     TN_GRADIENT(square_grad, TN_KEEP_INPUT(0))},
    {TN_UNARY_OP("Reciprocal", TN_INEXACT, &reciprocal),
     TN_GRADIENT(reciprocal_grad, TN_KEEP_OUTPUT(0))},
    {TN_UNARY_OP("Inv", TN_INEXACT, &reciprocal), TN_GRADIENT(reciprocal_grad, TN_KEEP_OUTPUT(0))},
    {TN_UNARY_OP("Sqrt", TN_INEXACT, &tn_square_root), TN_GRADIENT(sqrt_grad, TN_KEEP_OUTPUT(0))},
    {TN_UNARY_OP("Rsqrt", TN_INEXACT, &rsqrt), TN_GRADIENT(rsqrt_grad, TN_KEEP_OUTPUT(0))},
    {TN_SLOPE_OP("ReciprocalGrad", &reciprocal_slope),
     TN_GRADIENT(reciprocal_second_grad, TN_KEEP_OPERANDS)},
    {TN_SLOPE_OP("InvGrad", &reciprocal_slope),
     TN_GRADIENT(reciprocal_second_grad, TN_KEEP_OPERANDS)},
    {TN_SLOPE_OP("SqrtGrad", &sqrt_slope), TN_GRADIENT(sqrt_second_grad, TN_KEEP_OPERANDS)},
    {TN_SLOPE_OP("RsqrtGrad", &rsqrt_slope), TN_GRADIENT(rsqrt_second_grad, TN_KEEP_OPERANDS)},
    {0},
};
