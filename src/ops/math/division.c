/* Quotients and remainders. */
#include <math.h>

#include "ops/math/common.h"

#define LOOPS "ops/math/division.inc"
#include "tensor/each_loop_type.inc"

static double floor_mod_real(double a, double b) {
  const double remainder = fmod(a, b);
  return remainder != 0 && (remainder < 0) != (b < 0) ? remainder + b : remainder;
}

static const tn_binary floor_divide = {.loops = {TN_INTEGER_LOOPS(floor_divide)}, .nanoseconds = 2};
static const tn_binary floor_mod = {
    .loops = {TN_INTEGER_LOOPS(floor_mod)}, .of_real = floor_mod_real, .nanoseconds = 4};
static const tn_binary truncate_mod = {
    .loops = {TN_INTEGER_LOOPS(truncate_mod)}, .of_real = fmod, .nanoseconds = 4};
static const tn_binary divide_no_nan = {
    .loops = {TN_FLOAT_LOOPS(divide_no_nan), TN_COMPLEX_LOOPS(divide_no_nan)}};
static const tn_binary xdivy = {.loops = {TN_FLOAT_LOOPS(xdivy), TN_COMPLEX_LOOPS(xdivy)}};

static tn_status *divide_run(tn_call *c) {
  tn_status *err = tn_input(c, 0)->count > 0 ? tn_check_divisors(tn_input(c, 1)) : NULL;
  if (!err) return tn_binary_run(c);
  /* The reference has another code for TruncateDiv and TruncateMod. */
  const bool is_truncating = tn_str_starts_with(tn_str_of(c->kernel->op->name), "Truncate");
  return is_truncating ? tn_recode(err, TN_INTERNAL) : err;
}

/* A quotient of floats is first rounded to their dtype, and only then to a whole number. */
static tn_status *divide_and_round(tn_call *c, const tn_unary *rounding) {
  if (tn_dtype_in(tn_input(c, 0)->dtype, TN_INTEGERS)) return divide_run(c);
  TN_TRY(tn_output_binary(c, &tn_divide, tn_input(c, 0), tn_input(c, 1)));
  tn_map_unary(c->threads, rounding, c->outputs[0], c->outputs[0]);
  return NULL;
}

static tn_status *floor_divide_run(tn_call *c) {
  return divide_and_round(c, &tn_floor);
}

static tn_status *truncate_divide_run(tn_call *c) {
  static const tn_unary towards_zero = {.of_real = trunc, .nanoseconds = 2};
  return divide_and_round(c, &towards_zero);
}

/* Written with the op itself, so that DivNoNan's gradient has no NaN either. */
static tn_status *divide_grad(tn_grad *g) {
  const char *divide = tn_grad_op_name(g);
  tn_value dy = tn_grad_upstream(g, 0);
  tn_value b = tn_emit_conj(g, tn_grad_input(g, 1));
  if (tn_grad_wanted(g, 0)) TN_TRY(tn_grad_set_operand(g, 0, tn_emit2(g, divide, dy, b)));
  if (!tn_grad_wanted(g, 1)) return NULL;
  tn_value minus_a = tn_emit1(g, "Neg", tn_emit_conj(g, tn_grad_input(g, 0)));
  tn_value slope = tn_emit2(g, divide, tn_emit2(g, divide, minus_a, b), b);
  return tn_grad_set_operand(g, 1, tn_emit2(g, "Mul", dy, slope));
}

static tn_status *floor_mod_grad(tn_grad *g) {
  TN_TRY(tn_grad_set_operand(g, 0, tn_grad_upstream(g, 0)));
  if (!tn_grad_wanted(g, 1)) return NULL;
  tn_value quotient = tn_emit2(g, "FloorDiv", tn_grad_input(g, 0), tn_grad_input(g, 1));
  return tn_grad_times(g, 1, tn_emit1(g, "Neg", quotient));
}

static tn_status *xdivy_grad(tn_grad *g) {
  tn_value a = tn_grad_input(g, 0), b = tn_grad_input(g, 1);
  if (tn_grad_wanted(g, 0)) {
    tn_value is_nonzero = tn_emit2(g, "NotEqual", a, tn_emit_number(g, a, 0));
    tn_value one_or_zero = tn_emit_cast(g, is_nonzero, tn_value_dtype(a));
    TN_TRY(tn_grad_times(g, 0, tn_emit2(g, "Xdivy", one_or_zero, b)));
  }
  if (!tn_grad_wanted(g, 1)) return NULL;
  return tn_grad_times(g, 1, tn_emit2(g, "Xdivy", tn_emit1(g, "Neg", a), tn_emit1(g, "Square", b)));
}

const tn_op tn_division_ops[] = {
    {TN_BINARY_OP("Div", 0, &tn_divide, divide_run), TN_GRADIENT(divide_grad, TN_KEEP_OPERANDS)},
    {TN_BINARY_OP("RealDiv", 0, &tn_divide, divide_run),
     TN_GRADIENT(divide_grad, TN_KEEP_OPERANDS)},
    {TN_BINARY_OP("DivNoNan", TN_INEXACT, &divide_no_nan, tn_binary_run),
     TN_GRADIENT(divide_grad, TN_KEEP_OPERANDS)},
    {TN_BINARY_OP("Xdivy", TN_INEXACT, &xdivy, tn_binary_run),
     TN_GRADIENT(xdivy_grad, TN_KEEP_OPERANDS)},
    {TN_BINARY_OP("FloorDiv", TN_REALS, &floor_divide, floor_divide_run), TN_FLAT},
    {TN_BINARY_OP("TruncateDiv", TN_REALS, &tn_divide, truncate_divide_run), TN_FLAT},
    {TN_BINARY_OP("FloorMod", TN_REALS, &floor_mod, divide_run),
     TN_GRADIENT(floor_mod_grad, TN_KEEP_OPERANDS)},
    {TN_BINARY_OP("Mod", TN_REALS, &truncate_mod, divide_run), .flags = TN_PURE},
    {TN_BINARY_OP("TruncateMod", TN_REALS, &truncate_mod, divide_run), .flags = TN_PURE},
    {0},
};
