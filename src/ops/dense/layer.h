/* The internal ops that the planner fuses a layer of floats into: a product with static weights,
 * then steps with static operands, a residual and an activation. All are pure.
 *
 * _PrepareLayer(weights, operands...) gives a variant. It folds the leading steps that act on each
 * channel alone into the weights and a bias, and packs the weights. What it cannot fold, it keeps
 * for _RunLayer to do the slow way; so the planner needs to know no shapes. With the attr
 * `leaves_weights`, it leaves scaling and packing them to a GPU.
 *
 * _RunLayer(x, prepared, [shape], [residual]) computes the layer. `shape` is the input_sizes of a
 * transposed convolution, or what the result of a MatMul is reshaped to before the steps, of which
 * the first must then be TN_STEP_BIAS.
 *
 * _RunLayerAhead(x, prepared, list, index) is _RunLayer for a MatMul whose x is that item of a
 * list.
 *
 * _RunGatedLayer(a, prepared, b, [residual]) is _RunLayer for a Conv2D whose x is a * b, as at the
 * end of a squeeze-and-excitation block.
 *
 * These take the attrs of the product's op, and:
 *   product             the name of that op
 *   steps               a tn_layer_step for each operand
 *   has_residual        a bool
 *   activation, alpha   as compute/activation.h spells them
 *
 * _Activate(x) applies an activation alone.
 *
 * _RunExpansion(x, prepared, prepared) has a recipe (see kernel/recipe.h) of two _RunLayers: a
 * Conv2D, and the depthwise convolution that follows it. It may have a second output, which is the
 * mean of the first along axis 2, with that axis kept. */
#ifndef TENON_OPS_DENSE_LAYER_H
#define TENON_OPS_DENSE_LAYER_H

#include "compute/activation.h"
#include "kernel/op.h"
#include "kernel/window.h"

typedef enum tn_layer_step {
  TN_STEP_BIAS,
  TN_STEP_ADD,
  TN_STEP_SUBTRACT,
  TN_STEP_MULTIPLY,
  TN_STEP_DIVIDE,
} tn_layer_step;

enum { TN_MOST_LAYER_STEPS = 12 };

typedef enum tn_layer_kind {
  TN_LAYER_NONE,
  TN_LAYER_MATRIX,
  TN_LAYER_CONVOLUTION,
  TN_LAYER_TRANSPOSED_CONVOLUTION,
  TN_LAYER_DEPTHWISE,
} tn_layer_kind;

/* What an op is as a layer's product. Its weights are input 1. */
typedef struct tn_layer_form {
  tn_layer_kind kind;
  tn_window window; /* Of a convolution. */

  /* Of a matrix: the last `summed_axes` of x meet the first of the weights. */
  int summed_axes;
  int least_rank; /* Of x. */
  int most_rank;
  int weights_rank;
  bool is_transposed;
} tn_layer_form;

/* The kind is TN_LAYER_NONE for an op, or for attrs, that cannot be fused. */
tn_layer_form tn_layer_form_of(tn_str op_name, tn_attrs attrs);

/* Whether weights that were prepared for one form serve the other. */
bool tn_layer_forms_pack_alike(const tn_layer_form *a, const tn_layer_form *b);

/* The attrs of a _RunLayer, which are its kernel's state. */
typedef struct tn_layer_options {
  tn_layer_form form;
  char product[32];
  const tn_attr *steps;
  bool has_residual;
  tn_activation activation;
} tn_layer_options;

/* What _PrepareLayer makes. */
typedef struct tn_layer {
  tn_object object;
  tn_tensor *weights;
  bool is_packed;            /* If not, the weights are as given, and no step is folded. */
  bool is_3_by_3;            /* And of stride 1, so that Winograd's method may serve. */
  tn_tensor *transformed;    /* For that method. Optional. */
  atomic_bool went_backward; /* The one thing that runs change; see tn_gemm. */
  tn_shape weights_shape;    /* As given. */
  tn_shape channels;         /* The last axes of the result, which the weights determine. */
  tn_tensor *scale;          /* Of each channel, if the weights were left as given. */
  tn_tensor *bias;           /* Optional. */
  int least_rank;            /* That broadcasting with the folded operands gives the result. */
  int folded_steps;
  tn_tensor *operands[TN_MOST_LAYER_STEPS]; /* Of the other steps. */
} tn_layer;

extern const tn_class tn_layer_class;

#endif
