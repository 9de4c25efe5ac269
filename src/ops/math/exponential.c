/* Exponentials, logarithms and the two S-shaped curves. */
#include <complex.h>
#include <math.h>

#include "compute/numeric.h"
#include "ops/math/common.h"

#define LOOPS "ops/math/exponential.inc"
#include "tensor/each_loop_type.inc"

/* This and complex_log1p keep their precision near zero. */
static double complex complex_expm1(double complex z) {
  const double half_sine = sin(cimag(z) / 2);
  return __builtin_complex(expm1(creal(z)) * cos(cimag(z)) - 2 * half_sine * half_sine,
                           exp(creal(z)) * sin(cimag(z)));
}

static double complex complex_log1p(double complex z) {
  const double x = creal(z), y = cimag(z);
  if (!(cabs(z) < 0.5)) return clog(1 + z);
  return __builtin_complex(log1p(x * (2 + x) + y * y) / 2, atan2(y, 1 + x));
}

static void expm1_floats(const void *input, void *output, int64_t count) {
  tn_numeric()->expm1(input, output, count);
}

static void log1p_floats(const void *input, void *output, int64_t count) {
  tn_numeric()->log1p(input, output, count);
}

static void exp_doubles(const void *input, void *output, int64_t count) {
  tn_numeric()->exp_doubles(input, output, count);
}

static void log_doubles(const void *input, void *output, int64_t count) {
  tn_numeric()->log_doubles(input, output, count);
}

static void sigmoid_doubles(const void *input, void *output, int64_t count) {
  tn_numeric()->sigmoid_doubles(input, output, count);
}

static double complex complex_sigmoid(double complex z) {
  return 1 / (1 + cexp(-z));
}

static const tn_unary exponential = {
    .tuned = TN_TUNED(exp), .loops[TN_F64] = exp_doubles, .of_complex = cexp, .nanoseconds = 0.4F};
static const tn_unary logarithm = {
    .tuned = TN_TUNED(log), .loops[TN_F64] = log_doubles, .of_complex = clog, .nanoseconds = 0.5F};
static const tn_unary exp_minus_one = {
    .loops[TN_F32] = expm1_floats, .of_real = expm1, .of_complex = complex_expm1, .nanoseconds = 1};
static const tn_unary log_one_plus = {
    .loops[TN_F32] = log1p_floats, .of_real = log1p, .of_complex = complex_log1p, .nanoseconds = 1};
static const tn_unary hyperbolic_tangent = {
    .tuned = TN_TUNED(tanh), .of_real = tanh, .of_complex = ctanh, .nanoseconds = 0.4F};
static const tn_unary sigmoid = {.tuned = TN_TUNED(sigmoid),
                                 .loops[TN_F64] = sigmoid_doubles,
                                 .of_complex = complex_sigmoid,
                                 .nanoseconds = 0.5F};
static const tn_binary tanh_slope = {
    .loops = {TN_FLOAT_LOOPS(tanh_grad), TN_COMPLEX_LOOPS(tanh_grad)}};
static const tn_binary sigmoid_slope = {
    .loops = {TN_FLOAT_LOOPS(sigmoid_grad), TN_COMPLEX_LOOPS(sigmoid_grad)}};

static tn_status *exp_grad(tn_grad *g) {
  return tn_grad_times(g, 0, tn_grad_output(g, 0));
}

static tn_status *expm1_grad(tn_grad *g) {
  return tn_grad_times(g, 0, tn_emit1(g, "Exp", tn_grad_input(g, 0)));
}

static tn_status *log_grad(tn_grad *g) {
  return tn_grad_over(g, 0, tn_grad_input(g, 0));
}

static tn_status *log1p_grad(tn_grad *g) {
  return tn_grad_over(g, 0, tn_emit_shifted(g, 1, tn_grad_input(g, 0)));
}

/* TanhGrad and SigmoidGrad leave it to their callers to conjugate the result. */
static tn_status *set_by_slope(tn_grad *g, int index, const char *op_name, tn_value y) {
  return tn_grad_set(g, index, tn_emit2(g, op_name, tn_emit_conj(g, y), tn_grad_upstream(g, 0)));
}

static tn_status *tanh_grad(tn_grad *g) {
  return set_by_slope(g, 0, "TanhGrad", tn_grad_output(g, 0));
}

static tn_status *sigmoid_grad(tn_grad *g) {
  return set_by_slope(g, 0, "SigmoidGrad", tn_grad_output(g, 0));
}

static tn_status *tanh_second_grad(tn_grad *g) {
  tn_value y = tn_grad_input(g, 0), dy = tn_grad_input(g, 1);
  TN_TRY(tn_grad_times(g, 0, tn_emit2(g, "Mul", dy, tn_emit_scaled(g, -2, y))));
  return set_by_slope(g, 1, "TanhGrad", y);
}

static tn_status *sigmoid_second_grad(tn_grad *g) {
  tn_value y = tn_grad_input(g, 0), dy = tn_grad_input(g, 1);
  tn_value slope = tn_emit_shifted(g, 1, tn_emit_scaled(g, -2, y));
  TN_TRY(tn_grad_times(g, 0, tn_emit2(g, "Mul", dy, slope)));
  return set_by_slope(g, 1, "SigmoidGrad", y);
}

static double real_xlogy(double x, double y) {
  return x == 0 ? 0 : x * log(y);
}

static double complex complex_xlogy(double complex x, double complex y) {
  return x == 0 ? 0 : x * clog(y);
}

static double real_xlog1py(double x, double y) {
  return x == 0 ? 0 : x * log1p(y);
}

static double complex complex_xlog1py(double complex x, double complex y) {
  return x == 0 ? 0 : x * complex_log1p(y);
}

static const tn_binary xlogy = {
    .of_real = real_xlogy, .of_complex = complex_xlogy, .nanoseconds = 6};
static const tn_binary xlog1py = {
    .of_real = real_xlog1py, .of_complex = complex_xlog1py, .nanoseconds = 9};

/* `argument` is what the op takes the logarithm of. */
static tn_status *x_log_grad(tn_grad *g, tn_value argument) {
  tn_value x = tn_grad_input(g, 0);
  if (tn_grad_wanted(g, 0)) {
    tn_value is_nonzero = tn_emit2(g, "NotEqual", x, tn_emit_number(g, x, 0));
    tn_value one_or_zero = tn_emit_cast(g, is_nonzero, tn_value_dtype(x));
    TN_TRY(tn_grad_times(g, 0, tn_emit2(g, tn_grad_op_name(g), one_or_zero, tn_grad_input(g, 1))));
  }
  return tn_grad_wanted(g, 1) ? tn_grad_times(g, 1, tn_emit2(g, "Xdivy", x, argument)) : NULL;
}

static tn_status *xlogy_grad(tn_grad *g) {
  return x_log_grad(g, tn_grad_input(g, 1));
}

static tn_status *xlog1py_grad(tn_grad *g) {
  return x_log_grad(g, tn_emit_shifted(g, 1, tn_grad_input(g, 1)));
}

const tn_op tn_exponential_ops[] = {
    {TN_UNARY_OP("Exp", TN_INEXACT, &exponential), TN_GRADIENT(exp_grad, TN_KEEP_OUTPUT(0))},
    {TN_UNARY_OP("Expm1", TN_INEXACT, &exp_minus_one), TN_GRADIENT(expm1_grad, TN_KEEP_INPUT(0))},
    {TN_UNARY_OP("Log", TN_INEXACT, &logarithm), TN_GRADIENT(log_grad, TN_KEEP_INPUT(0))},
    {TN_UNARY_OP("Log1p", TN_INEXACT, &log_one_plus), TN_GRADIENT(log1p_grad, TN_KEEP_INPUT(0))},
    {TN_UNARY_OP("Tanh", TN_INEXACT, &hyperbolic_tangent),
     TN_GRADIENT(tanh_grad, TN_KEEP_OUTPUT(0))},
    {TN_UNARY_OP("Sigmoid", TN_INEXACT, &sigmoid), TN_GRADIENT(sigmoid_grad, TN_KEEP_OUTPUT(0))},
    {TN_SLOPE_OP("TanhGrad", &tanh_slope), TN_GRADIENT(tanh_second_grad, TN_KEEP_OPERANDS)},
    {TN_SLOPE_OP("SigmoidGrad", &sigmoid_slope),
     TN_GRADIENT(sigmoid_second_grad, TN_KEEP_OPERANDS)},
    {TN_BINARY_OP("Xlogy", TN_INEXACT, &xlogy, tn_binary_run),
     TN_GRADIENT(xlogy_grad, TN_KEEP_OPERANDS)},
    {TN_BINARY_OP("Xlog1py", TN_INEXACT, &xlog1py, tn_binary_run),
     TN_GRADIENT(xlog1py_grad, TN_KEEP_OPERANDS)},
    {0},
};
