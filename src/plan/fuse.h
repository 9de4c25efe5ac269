/* The passes that fuse floating-point ops. They match on structure alone, never on names or sizes.
 */
#ifndef TENON_PLAN_FUSE_H
#define TENON_PLAN_FUSE_H

#include "plan/ir.h"

/* Frees arithmetic from the control edges that would keep it alive, or keep it from fusing. */
tn_ir_pass tn_loosen_controls;

/* Turns the gradient of the exact GELU into a product with a _GeluSlope. */
tn_ir_pass tn_fuse_gelu_gradient;

/* Turns the spellings of swish and of the exact GELU into _Activate. */
tn_ir_pass tn_fuse_activations;

/* The same for the approximation of GELU by tanh. */
tn_ir_pass tn_fuse_tanh_gelu;

/* Turns a Pad before a convolution into that convolution's explicit padding. */
tn_ir_pass tn_fuse_padding;

/* Turns a product with static weights, and what follows it, into the ops of ops/dense/layer.h. */
tn_ir_pass tn_fuse_layers;

/* Turns two layers into a _RunExpansion. */
tn_ir_pass tn_fuse_expansions;

/* Turns a Mul and the layer after it into a _RunGatedLayer. */
tn_ir_pass tn_fuse_gates;

/* Gives a product whose weights are not static its bias and its ReLU; see ops/dense/product.h. */
tn_ir_pass tn_fuse_biases;

/* Turns the gradient of a ReLU and a max pool into a _MaxPoolReluGrad. */
tn_ir_pass tn_fuse_pool_gradients;

/* Turns a MatMul that only an optimizer takes into the op of ops/dense/deferred.h. */
tn_ir_pass tn_defer_weight_gradients;

/* Makes the op of ops/state/descent.c. */
tn_ir_pass tn_fuse_descent;

/* Makes the ops of ops/nn/attention.h. */
tn_ir_pass tn_fuse_attention;

/* A gradient reads what the forward pass made. Where that is only a multiple of something else,
 * this gives each its own, which costs a chain less than a tensor in memory does. */
tn_ir_pass tn_repeat_scalings;

/* These three make the ops of ops/nn/fused.h. */
tn_ir_pass tn_fuse_indices;
tn_ir_pass tn_fuse_layer_norm;
tn_ir_pass tn_fuse_elementwise;

/* Only a constant of rank 0 is sure to leave the shape alone. */
static inline bool tn_ir_read_scalar(tn_ir *ir, tn_ir_value value, double *scalar) {
  const tn_tensor *constant = tn_ir_constant(ir, value);
  if (!constant || constant->shape.rank != 0) return false;
  *scalar = tn_tensor_real(constant, 0);
  return true;
}

/* For a node of two inputs, one of which is a scalar constant. */
static inline bool tn_ir_split_scalar(tn_ir *ir, const tn_ir_node *node, double *scalar,
                                      tn_ir_value *other) {
  for (int side = 0; side < 2; side++) {
    *other = node->inputs[1 - side];
    if (tn_ir_read_scalar(ir, node->inputs[side], scalar)) return true;
  }
  return false;
}

/* Whether a node is *x times a scalar constant, as a Neg, a Mul or a RealDiv. */
static inline bool tn_ir_read_scaling(tn_ir *ir, const tn_ir_node *node, double *factor,
                                      tn_ir_value *x) {
  if (tn_ir_is(node, "Mul")) return tn_ir_split_scalar(ir, node, factor, x);
  double divisor = -1;
  const bool divides =
      tn_ir_is(node, "RealDiv") && tn_ir_read_scalar(ir, node->inputs[1], &divisor);
  if (!divides && !tn_ir_is(node, "Neg")) return false;
  *factor = 1 / divisor;
  *x = node->inputs[0];
  return true;
}

/* A ref is read when its consumer runs, so that consumer must stay as it is. */
static inline bool tn_ir_takes_ref(const tn_ir_node *node) {
  for (int i = 0; i < node->input_count; i++) {
    if (tn_dtype_is_ref(tn_ir_port_of(node->inputs[i])->dtype)) return true;
  }
  return false;
}

/* Refs to floats do not count. */
static inline bool tn_ir_takes_only_floats(const tn_ir_node *node) {
  for (int i = 0; i < node->input_count; i++) {
    if (tn_ir_port_of(node->inputs[i])->dtype != TN_FLOAT) return false;
  }
  return true;
}

static inline bool tn_ir_is_add(const tn_ir_node *node) {
  return tn_ir_is(node, "AddV2") || tn_ir_is(node, "Add");
}

/* Whether a node computes floats in every run, and would die if its first output were replaced. */
static inline bool tn_ir_is_fusible(tn_ir_node *node) {
  return node && !node->is_dead && !node->is_static && node->role == TN_ROLE_KERNEL &&
         node->output_count > 0 && node->outputs[0].dtype == TN_FLOAT &&
         tn_ir_use_count(tn_ir_result(node)) != INT32_MAX;
}

#endif
