/* The gradient of BatchNormWithGlobalNormalization: (x - mean) * gain + beta, where the gain is
 * rsqrt(variance + epsilon), times gamma if that is asked for. */
#include "ops/nn/gradients.h"

enum { X, MEAN, VARIANCE, BETA, GAMMA };

tn_status *tn_global_norm_grad(tn_grad *g) {
  tn_value dy = tn_grad_upstream(g, 0), gamma = tn_grad_input(g, GAMMA);
  if (!dy) return tn_grad_status(g);
  tn_dtype dtype = tn_value_dtype(dy);
  bool scales = tn_attr_bool(tn_grad_attrs(g), "scale_after_normalization");
  tn_value epsilon = tn_emit_scalar(g, dtype, tn_attr_float(tn_grad_attrs(g), "variance_epsilon"));
  tn_value variance = tn_emit2(g, "AddV2", tn_grad_input(g, VARIANCE), epsilon);
  tn_value inverse_deviation = tn_emit1(g, "Rsqrt", variance);
  tn_value gain = scales ? tn_emit2(g, "Mul", inverse_deviation, gamma) : inverse_deviation;

  tn_value pixel_axes = tn_emit_ints(g, (int64_t[]){0, 1, 2}, 3);
  tn_value centred = tn_emit2(g, "Sub", tn_grad_input(g, X), tn_grad_input(g, MEAN));
  tn_value d_beta = tn_emit2(g, "Sum", dy, pixel_axes);
  tn_value d_gain = tn_emit2(g, "Sum", tn_emit2(g, "Mul", dy, centred), pixel_axes);
  tn_value slope =
      tn_emit2(g, "RealDiv", gain, tn_emit2(g, "Mul", variance, tn_emit_scalar(g, dtype, -2)));
  TN_TRY(tn_grad_set(g, X, tn_emit2(g, "Mul", dy, gain)));
  TN_TRY(tn_grad_set(g, MEAN, tn_emit1(g, "Neg", tn_emit2(g, "Mul", d_beta, gain))));
  TN_TRY(tn_grad_set(g, VARIANCE, tn_emit2(g, "Mul", d_gain, slope)));
  TN_TRY(tn_grad_set(g, BETA, d_beta));
  return tn_grad_set(
      g, GAMMA,
      scales ? tn_emit2(g, "Mul", d_gain, inverse_deviation) : tn_emit_zeros_like(g, gamma));
}
