/* Signs, rounding and the classes of floats. */
#include <tgmath.h>

#include "compute/numeric.h"
#include "ops/math/common.h"

#define LOOPS "ops/math/unary.inc"
#include "tensor/each_loop_type.inc"

static double complex complex_sign(double complex z) {
  return z == 0 ? 0 : z / cabs(z);
}

/* The parentheses keep the macros of <tgmath.h> away. */
static void floor_floats(const void *input, void *output, int64_t count) {
  (tn_numeric()->floor)(input, output, count);
}

static void ceil_floats(const void *input, void *output, int64_t count) {
  (tn_numeric()->ceil)(input, output, count);
}

static void round_floats(const void *input, void *output, int64_t count) {
  (tn_numeric()->round)(input, output, count);
}

static const tn_unary negate = {.loops = {TN_NUMBER_LOOPS(negate)}};
const tn_unary tn_absolute = {
    .loops = {[TN_I32] = abs_i32, [TN_I64] = abs_i64, TN_FLOAT_LOOPS(abs)}};
static const tn_unary sign = {
    .loops = {[TN_I32] = sign_i32, [TN_I64] = sign_i64, TN_FLOAT_LOOPS(sign)},
    .of_complex = complex_sign};
const tn_unary tn_floor = {.loops[TN_F32] = floor_floats, .of_real = floor};
static const tn_unary ceiling = {.loops[TN_F32] = ceil_floats, .of_real = ceil};
static const tn_unary nearest = {.loops[TN_F32] = round_floats, .of_real = rint};
static const tn_unary is_nan = {.loops = {TN_FLOAT_LOOPS(is_nan)}, .is_predicate = true};
static const tn_unary is_inf = {.loops = {TN_FLOAT_LOOPS(is_inf)}, .is_predicate = true};
static const tn_unary is_finite = {.loops = {TN_FLOAT_LOOPS(is_finite)}, .is_predicate = true};

static tn_status *negate_grad(tn_grad *g) {
  return tn_grad_set(g, 0, tn_emit1(g, "Neg", tn_grad_upstream(g, 0)));
}

static tn_status *absolute_grad(tn_grad *g) {
  return tn_grad_times(g, 0, tn_emit1(g, "Sign", tn_grad_input(g, 0)));
}

static tn_status *sign_grad(tn_grad *g) {
  return tn_grad_set(g, 0, tn_emit_zeros_like(g, tn_grad_input(g, 0)));
}

static tn_status *round_run(tn_call *c) {
  const tn_tensor *x = tn_input(c, 0);
  if (tn_dtype_in(x->dtype, TN_INTEGERS)) return tn_output_share(c, 0, x);
  return tn_output_unary(c, &nearest, x);
}

const tn_op tn_unary_ops[] = {
    {TN_UNARY_OP("Neg", 0, &negate), TN_GRADIENT(negate_grad, 0)},
    {TN_UNARY_OP("Abs", TN_FLOATS | TN_SIGNED, &tn_absolute),
     TN_GRADIENT(absolute_grad, TN_KEEP_INPUT(0))},
    {TN_UNARY_OP("Sign", TN_INEXACT | TN_SIGNED, &sign), TN_GRADIENT(sign_grad, 0)},
    {TN_UNARY_OP("Floor", TN_FLOATS, &tn_floor), TN_FLAT},
    {TN_UNARY_OP("Ceil", TN_FLOATS, &ceiling), TN_FLAT},
    {TN_UNARY_OP("Rint", TN_FLOATS, &nearest), TN_FLAT},
    {.name = "Round", .types = TN_REALS, .shape = tn_infer_unchanged, .run = round_run, TN_FLAT},
    {TN_UNARY_OP("IsNan", TN_FLOATS, &is_nan), TN_FLAT},
    {TN_UNARY_OP("IsInf", TN_FLOATS, &is_inf), TN_FLAT},
    {TN_UNARY_OP("IsFinite", TN_FLOATS, &is_finite), TN_FLAT},
    {0},
};
