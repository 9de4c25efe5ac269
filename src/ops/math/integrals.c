/* Dawson's, Fresnel's and Spence's integrals, and the exponential one. */
#include <complex.h>
#include <float.h>
#include <math.h>

#include "ops/math/fitted.h"

/* Rybicki's sum of exp(-(x - n h)^2) / n over the odd n, taken outwards from the nearest. */
static double dawson_sum(double x) {
  const double h = 0.25, centre = 2 * rint(x / (2 * h)), offset = x - centre * h;
  const double growth = exp(2 * offset * h), decay = exp(-8 * h * h);
  const double up_step = growth * growth, down_step = 1 / up_step;
  double sum = 0, up = growth, down = 1 / growth, gaussian = exp(-h * h), ratio = decay;
  for (int n = 1; n <= 27; n += 2) {
    sum += gaussian * (up * (centre - n) + down * (centre + n)) / ((centre + n) * (centre - n));
    up *= up_step;
    down *= down_step;
    gaussian *= ratio;
    ratio *= decay;
  }
  return sum * exp(-offset * offset) * (M_2_SQRTPI / 2);
}

static double real_dawson(double x) {
  if (!(fabs(x) < 1e8)) return 0.5 / x;
  if (fabs(x) > 0.5) return dawson_sum(x);
  double term = 1, sum = 1;
  for (int k = 1; fabs(term) > DBL_EPSILON; k++) {
    term *= -2 * x * x / (2 * k + 1);
    sum += term;
  }
  return x * sum;
}

static double real_expint(double x) {
  if (!(x > 0)) return x == 0 ? -INFINITY : NAN;
  if (x < 40) {
    double power = x, sum = x;
    for (int k = 2; power > sum * DBL_EPSILON; k++) {
      power *= x / k;
      sum += power / k;
    }
    return TN_EULER + log(x) + sum;
  }
  double term = 1, sum = 1;
  for (int k = 1; k < x && term > DBL_EPSILON; k++) {
    term *= k / x;
    sum += term;
  }
  return exp(x) / x * sum;
}

/* C(x) + i S(x) for x >= 0: a power series, or the continued fraction of erfc, summed backwards. */
static double complex fresnel(double x) {
  const double angle = M_PI_2 * x * x;
  if (x < 2) {
    double complex sum = 0, power = x;
    for (int k = 0; fabs(creal(power)) + fabs(cimag(power)) > x * DBL_EPSILON / 16; k++) {
      sum += power / (2 * k + 1);
      power = __builtin_complex(-cimag(power), creal(power)) * (angle / (k + 1));
    }
    return sum;
  }
  if (!(x < 1 / DBL_EPSILON)) return isnan(x) ? __builtin_complex(x, x) : 0.5 + 0.5 * I;
  double complex tail = 0;
  for (int k = 3 + (int)(200 / angle); k >= 0; k--) {
    const double complex below = __builtin_complex(4.0 * k + 1, -2 * angle) - tail;
    const double above = k > 0 ? 2 * k * (2 * k - 1) : x;
    tail = conj(below) * (above / (creal(below) * creal(below) + cimag(below) * cimag(below)));
  }
  return 0.5 + 0.5 * I - __builtin_complex(cos(angle), sin(angle)) * tail;
}

static double real_fresnel_cos(double x) {
  return copysign(creal(fresnel(fabs(x))), x);
}

static double real_fresnel_sin(double x) {
  return copysign(cimag(fresnel(fabs(x))), x);
}

/* Li2(1 - exp(-u)), for |u| <= log 2. */
static double dilogarithm_series(double u) {
  /* B(2k) / (2k + 1)!, from k = 8 down. */
  static const double series[] = {-3617 / (510 * 355687428096000.0),
                                  7 / (6 * 1307674368000.0),
                                  -691 / (2730 * 6227020800.0),
                                  5 / (66 * 39916800.0),
                                  -1 / (30 * 362880.0),
                                  1 / (42 * 5040.0),
                                  -1 / (30 * 120.0),
                                  1 / 36.0};
  double sum = 0;
  for (int i = 0; i < TN_COUNT(series); i++) sum = (sum + series[i]) * u * u;
  return u * (1 - u / 4 + sum);
}

/* Li2(1 - x). Inversion and reflection bring the argument into the range of the series. */
static double real_spence(double x) {
  const double zeta_2 = M_PI * M_PI / 6, log_x = log(x);
  if (x == 0) return zeta_2;
  if (!(x < 0.5 || x > 2)) return dilogarithm_series(-log_x);
  const double u = -log1p(x < 1 ? -x : -1 / x);
  const double of_small = zeta_2 - fabs(log_x) * u - dilogarithm_series(u);
  return x < 1 ? of_small : -of_small - log_x * log_x / 2;
}

static const tn_unary spence = {.of_real = real_spence, .nanoseconds = 20};

static tn_status *dawson_grad(tn_grad *g) {
  tn_value product = tn_emit2(g, "Mul", tn_grad_input(g, 0), tn_grad_output(g, 0));
  return tn_grad_times(g, 0, tn_emit_shifted(g, 1, tn_emit_scaled(g, -2, product)));
}

static tn_status *expint_grad(tn_grad *g) {
  tn_value x = tn_grad_input(g, 0);
  return tn_grad_times(g, 0, tn_emit2(g, "RealDiv", tn_emit1(g, "Exp", x), x));
}

static tn_status *fresnel_grad(tn_grad *g) {
  tn_value angle = tn_emit_scaled(g, M_PI_2, tn_emit1(g, "Square", tn_grad_input(g, 0)));
  return tn_grad_times(g, 0, tn_emit1(g, tn_grad_op_name(g) + strlen("Fresnel"), angle));
}

static tn_status *spence_grad(tn_grad *g) {
  tn_value x = tn_grad_input(g, 0);
  tn_value rest = tn_emit2(g, "Sub", tn_emit_number(g, x, 1), x);
  tn_value slope = tn_emit2(g, "RealDiv", tn_emit1(g, "Log", x), rest);
  return tn_grad_times(g, 0, tn_emit_limit(g, x, 1, -1, slope));
}

const tn_op tn_integral_ops[] = {
    {TN_FITTED_OP("Dawsn", real_dawson, TN_ODD, 32), TN_GRADIENT(dawson_grad, TN_KEEP_ALL)},
    {TN_FITTED_OP("Expint", real_expint, TN_ASYMMETRIC, 32),
     TN_GRADIENT(expint_grad, TN_KEEP_INPUT(0))},
    {TN_FITTED_OP("FresnelCos", real_fresnel_cos, TN_ODD, 4),
     TN_GRADIENT(fresnel_grad, TN_KEEP_INPUT(0))},
    {TN_FITTED_OP("FresnelSin", real_fresnel_sin, TN_ODD, 4),
     TN_GRADIENT(fresnel_grad, TN_KEEP_INPUT(0))},
    {TN_UNARY_OP("Spence", 0, &spence), TN_GRADIENT(spence_grad, TN_KEEP_INPUT(0))},
    {0},
};
