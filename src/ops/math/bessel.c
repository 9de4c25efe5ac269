/* Bessel functions of orders 0 and 1. Those whose names end in "e" have their exponential growth or
 * decay divided out. */
#include <float.h>
#include <math.h>

#include "ops/math/fitted.h"

enum { SERIES_LIMIT = 20 }; /* From here on, the asymptotic series of I is exact to a double. */

static double i_series(int order, double x) {
  double term = order == 0 ? 1 : x / 2, sum = term;
  for (int k = 1; term > sum * DBL_EPSILON; k++) {
    term *= x * x / (4 * k * (k + order));
    sum += term;
  }
  return sum;
}

static double scaled_i_asymptote(int order, double x) {
  double term = 1, sum = 1;
  for (int k = 1; fabs(term) > DBL_EPSILON; k++) {
    term *= ((2 * k - 1) * (2 * k - 1) - 4 * order) / (8 * k * x);
    sum += term;
  }
  return sum / (sqrt(2 * M_PI) * sqrt(x));
}

static double bessel_i(int order, bool is_scaled, double signed_x) {
  const double x = fabs(signed_x);
  const double y = x < SERIES_LIMIT ? i_series(order, x) * (is_scaled ? exp(-x) : 1)
                                    : scaled_i_asymptote(order, x) * (is_scaled ? 1 : exp(x));
  return order == 0 ? y : copysign(y, signed_x);
}

/* The terms are those of I, each weighted by a logarithm less two harmonic numbers. */
static double k_series(int order, double x) {
  double term = order == 0 ? 1 : x / 2, weight = log(x / 2) + TN_EULER - order / 2.0, sum = 0;
  for (int k = 1; term > DBL_EPSILON / 64; k++) {
    sum += term * weight;
    term *= x * x / (4 * k * (k + order));
    weight -= (0.5 / k) + (0.5 / (k + order));
  }
  return order == 0 ? -sum : 1 / x + sum;
}

/* The integral over all u of exp(-u^2) (1 + u^2 / x)^order / sqrt(2x + u^2). For x >= 2, the
 * trapezoidal rule with this step is exact to 15 digits. */
static double scaled_k_integral(int order, double x) {
  const double step = 1.0 / 3, decay = exp(-step * step), inverse = 1 / x;
  double sum = 0.5, gaussian = 1, ratio = decay;
  for (int k = 1; k <= 18; k++) {
    const double relative = k * k * step * step * inverse;
    gaussian *= ratio;
    ratio *= decay * decay;
    sum += gaussian * (1 + order * relative) / sqrt(1 + relative / 2);
  }
  return M_SQRT2 * step * sum / sqrt(x);
}

static double bessel_k(int order, bool is_scaled, double x) {
  if (x <= 0) return INFINITY;
  if (x < 2) return k_series(order, x) * (is_scaled ? exp(x) : 1);
  return scaled_k_integral(order, x) * (is_scaled ? 1 : exp(-x));
}

static double real_i0(double x) {
  return bessel_i(0, false, x);
}

static double real_i1(double x) {
  return bessel_i(1, false, x);
}

static double real_i0e(double x) {
  return bessel_i(0, true, x);
}

static double real_i1e(double x) {
  return bessel_i(1, true, x);
}

static double real_k0(double x) {
  return bessel_k(0, false, x);
}

static double real_k1(double x) {
  return bessel_k(1, false, x);
}

static double real_k0e(double x) {
  return bessel_k(0, true, x);
}

static double real_k1e(double x) {
  return bessel_k(1, true, x);
}

/* The edges of the domain are the reference's: no limit at infinity, and a pole for all x <= 0. */
static double real_j0(double x) {
  return isinf(x) ? NAN : j0(x);
}

static double real_j1(double x) {
  return isinf(x) ? NAN : j1(x);
}

static double real_y0(double x) {
  if (x <= 0) return -INFINITY;
  return isinf(x) ? NAN : y0(x);
}

static double real_y1(double x) {
  if (x <= 0) return -INFINITY;
  return isinf(x) ? NAN : y1(x);
}

/* The op of the same kind and the other order, applied to the input. */
static tn_value emit_other_order(tn_grad *g) {
  char name[sizeof "BesselI0e"] = {0};
  strncpy(name, tn_grad_op_name(g), sizeof name - 1);
  char *order = strpbrk(name, "01");
  *order = *order == '0' ? '1' : '0';
  return tn_emit1(g, name, tn_grad_input(g, 0));
}

/* Each function's derivative follows from the recurrences between neighbouring orders. */
static tn_status *bessel_grad(tn_grad *g) {
  const char *suffix = tn_grad_op_name(g) + strlen("Bessel");
  const char kind = suffix[0];
  const bool is_first_order = suffix[1] == '1', is_scaled = suffix[2] == 'e';
  tn_value x = tn_grad_input(g, 0), y = tn_grad_output(g, 0), slope = emit_other_order(g);
  if (kind == 'K' || (kind != 'I' && !is_first_order)) slope = tn_emit1(g, "Neg", slope);
  if (is_first_order) {
    tn_value ratio = tn_emit2(g, "RealDiv", y, x);
    if (kind == 'I' || kind == 'J') ratio = tn_emit_limit(g, x, 0, 0.5, ratio);
    slope = tn_emit2(g, "Sub", slope, ratio);
  }
  if (is_scaled && kind == 'K') slope = tn_emit2(g, "AddV2", slope, y);
  if (is_scaled && kind == 'I') {
    slope = tn_emit2(g, "Sub", slope, tn_emit2(g, "Mul", tn_emit1(g, "Sign", x), y));
  }
  return tn_grad_times(g, 0, slope);
}

#define BESSEL_OP(op_name, function, symmetry) \
  { TN_FITTED_OP(op_name, function, symmetry, 32), TN_GRADIENT(bessel_grad, TN_KEEP_ALL) }

const tn_op tn_bessel_ops[] = {
    BESSEL_OP("BesselI0", real_i0, TN_EVEN),
    BESSEL_OP("BesselI0e", real_i0e, TN_EVEN),
    BESSEL_OP("BesselI1", real_i1, TN_ODD),
    BESSEL_OP("BesselI1e", real_i1e, TN_ODD),
    BESSEL_OP("BesselJ0", real_j0, TN_EVEN),
    BESSEL_OP("BesselJ1", real_j1, TN_ODD),
    BESSEL_OP("BesselK0", real_k0, TN_ASYMMETRIC),
    BESSEL_OP("BesselK0e", real_k0e, TN_ASYMMETRIC),
    BESSEL_OP("BesselK1", real_k1, TN_ASYMMETRIC),
    BESSEL_OP("BesselK1e", real_k1e, TN_ASYMMETRIC),
    BESSEL_OP("BesselY0", real_y0, TN_ASYMMETRIC),
    BESSEL_OP("BesselY1", real_y1, TN_ASYMMETRIC),
    {0},
};
