/* Circular and hyperbolic functions, and their inverses. */
#include <complex.h>
#include <math.h>

#include "compute/numeric.h"
#include "ops/math/common.h"

static void sin_floats(const void *input, void *output, int64_t count) {
  tn_numeric()->sin(input, output, count);
}

static void atan_floats(const void *input, void *output, int64_t count) {
  tn_numeric()->atan(input, output, count);
}

static void cos_floats(const void *input, void *output, int64_t count) {
  tn_numeric()->cos(input, output, count);
}

static const tn_unary sine = {
    .loops[TN_F32] = sin_floats, .of_real = sin, .of_complex = csin, .nanoseconds = 1};
static const tn_unary cosine = {
    .loops[TN_F32] = cos_floats, .of_real = cos, .of_complex = ccos, .nanoseconds = 1};
static const tn_unary tangent = {.of_real = tan, .of_complex = ctan, .nanoseconds = 10};
static const tn_unary arcsine = {.of_real = asin, .of_complex = casin, .nanoseconds = 10};
static const tn_unary arccosine = {.of_real = acos, .of_complex = cacos, .nanoseconds = 10};
static const tn_unary arctangent = {
    .loops[TN_F32] = atan_floats, .of_real = atan, .of_complex = catan, .nanoseconds = 1};
static const tn_unary hyperbolic_sine = {.of_real = sinh, .of_complex = csinh, .nanoseconds = 10};
static const tn_unary hyperbolic_cosine = {.of_real = cosh, .of_complex = ccosh, .nanoseconds = 10};
static const tn_unary area_sine = {.of_real = asinh, .of_complex = casinh, .nanoseconds = 10};
static const tn_unary area_cosine = {.of_real = acosh, .of_complex = cacosh, .nanoseconds = 10};
static const tn_unary area_tangent = {.of_real = atanh, .of_complex = catanh, .nanoseconds = 10};
static const tn_binary angle_of_point = {.of_real = atan2, .nanoseconds = 20};

static tn_value of_input(tn_grad *g, const char *op_name) {
  return tn_emit1(g, op_name, tn_grad_input(g, 0));
}

static tn_value one_minus_square(tn_grad *g) {
  return tn_emit_shifted(g, 1, tn_emit1(g, "Neg", of_input(g, "Square")));
}

static tn_status *sin_grad(tn_grad *g) {
  return tn_grad_times(g, 0, of_input(g, "Cos"));
}

static tn_status *cos_grad(tn_grad *g) {
  return tn_grad_times(g, 0, tn_emit1(g, "Neg", of_input(g, "Sin")));
}

static tn_status *tan_grad(tn_grad *g) {
  return tn_grad_over(g, 0, tn_emit1(g, "Square", of_input(g, "Cos")));
}

static tn_status *asin_grad(tn_grad *g) {
  return tn_grad_over(g, 0, tn_emit1(g, "Sqrt", one_minus_square(g)));
}

static tn_status *acos_grad(tn_grad *g) {
  return tn_grad_over(g, 0, tn_emit1(g, "Neg", tn_emit1(g, "Sqrt", one_minus_square(g))));
}

static tn_status *atan_grad(tn_grad *g) {
  return tn_grad_over(g, 0, tn_emit_shifted(g, 1, of_input(g, "Square")));
}

static tn_status *sinh_grad(tn_grad *g) {
  return tn_grad_times(g, 0, of_input(g, "Cosh"));
}

static tn_status *cosh_grad(tn_grad *g) {
  return tn_grad_times(g, 0, of_input(g, "Sinh"));
}

static tn_status *asinh_grad(tn_grad *g) {
  return tn_grad_over(g, 0, tn_emit1(g, "Cosh", tn_grad_output(g, 0)));
}

static tn_status *acosh_grad(tn_grad *g) {
  return tn_grad_over(g, 0, tn_emit1(g, "Sinh", tn_grad_output(g, 0)));
}

static tn_status *atanh_grad(tn_grad *g) {
  return tn_grad_over(g, 0, one_minus_square(g));
}

static tn_status *atan2_grad(tn_grad *g) {
  tn_value y = tn_grad_input(g, 0), x = tn_grad_input(g, 1);
  tn_value square = tn_emit2(g, "AddV2", tn_emit1(g, "Square", x), tn_emit1(g, "Square", y));
  tn_value scale = tn_emit2(g, "RealDiv", tn_grad_upstream(g, 0), square);
  TN_TRY(tn_grad_set_operand(g, 0, tn_emit2(g, "Mul", scale, x)));
  return tn_grad_set_operand(g, 1, tn_emit2(g, "Mul", scale, tn_emit1(g, "Neg", y)));
}

const tn_op tn_trigonometric_ops[] = {
    {TN_UNARY_OP("Sin", TN_INEXACT, &sine), TN_GRADIENT(sin_grad, TN_KEEP_INPUT(0))},
    {TN_UNARY_OP("Cos", TN_INEXACT, &cosine), TN_GRADIENT(cos_grad, TN_KEEP_INPUT(0))},
    {TN_UNARY_OP("Tan", TN_INEXACT, &tangent), TN_GRADIENT(tan_grad, TN_KEEP_INPUT(0))},
    {TN_UNARY_OP("Asin", TN_INEXACT, &arcsine), TN_GRADIENT(asin_grad, TN_KEEP_INPUT(0))},
    {TN_UNARY_OP("Acos", TN_INEXACT, &arccosine), TN_GRADIENT(acos_grad, TN_KEEP_INPUT(0))},
    {TN_UNARY_OP("Atan", TN_INEXACT, &arctangent), TN_GRADIENT(atan_grad, TN_KEEP_INPUT(0))},
    {TN_UNARY_OP("Sinh", TN_INEXACT, &hyperbolic_sine), TN_GRADIENT(sinh_grad, TN_KEEP_INPUT(0))},
    {TN_UNARY_OP("Cosh", TN_INEXACT, &hyperbolic_cosine), TN_GRADIENT(cosh_grad, TN_KEEP_INPUT(0))},
    {TN_UNARY_OP("Asinh", TN_INEXACT, &area_sine), TN_GRADIENT(asinh_grad, TN_KEEP_OUTPUT(0))},
    {TN_UNARY_OP("Acosh", TN_INEXACT, &area_cosine), TN_GRADIENT(acosh_grad, TN_KEEP_OUTPUT(0))},
    {TN_UNARY_OP("Atanh", TN_INEXACT, &area_tangent), TN_GRADIENT(atanh_grad, TN_KEEP_INPUT(0))},
    {TN_BINARY_OP("Atan2", TN_FLOATS, &angle_of_point, tn_binary_run),
     TN_GRADIENT(atan2_grad, TN_KEEP_OPERANDS)},
    {0},
};
