/* Follows each product with static weights down its chain of sole users, for as long as they are
 * something that a layer can do. */
#include "compute/activation.h"
#include "ops/dense/layer.h"
#include "plan/fuse.h"

typedef struct chain {
  tn_ir_node *product;
  tn_layer_form form;
  bool looks_ahead;
  tn_ir_value end; /* The value that the layer replaces. */

  tn_ir_value shape; /* The node of either is NULL if there is none. */
  tn_ir_value residual;
  tn_activation activation;
  int step_count;
  int64_t steps[TN_MOST_LAYER_STEPS];
  tn_ir_value statics[1 + TN_MOST_LAYER_STEPS]; /* The weights, then each step's operand. */

  tn_ir_value prepared;
  struct chain *previous;
} chain;

static void add_step(chain *layer, tn_layer_step step, tn_ir_value operand) {
  layer->steps[layer->step_count++] = step;
  layer->statics[layer->step_count] = operand;
}

static bool has_channels_last(const tn_ir_node *node) {
  return tn_str_is(tn_attr_string(node->attrs, "data_format"), "NHWC");
}

static bool is_static_bias(const tn_ir_node *node) {
  return tn_ir_is(node, "BiasAdd") && node->inputs[1].node->is_static && has_channels_last(node);
}

/* Dense layers on more than two dimensions come as a MatMul between two Reshapes. */
static void take_reshape(chain *layer) {
  tn_ir_node *reshape = tn_ir_sole_user(layer->end);
  if (!tn_ir_is(layer->product, "MatMul") || !tn_ir_is(reshape, "Reshape")) return;
  tn_ir_node *bias = tn_ir_sole_user(tn_ir_result(reshape));
  if (!tn_ir_is_fusible(bias) || !is_static_bias(bias)) return;
  layer->shape = reshape->inputs[1];
  add_step(layer, TN_STEP_BIAS, bias->inputs[1]);
  layer->end = tn_ir_result(bias);
}

/* The layer adds the residual after its steps, so only those that commute with it may follow it. */
static bool take_arithmetic(chain *layer, const tn_ir_node *node) {
  if (node->input_count != 2 || layer->step_count == TN_MOST_LAYER_STEPS) return false;
  const bool is_left = tn_ir_same(node->inputs[0], layer->end);
  const tn_ir_value operand = node->inputs[is_left ? 1 : 0];
  const bool has_residual = layer->residual.node != NULL;
  if (!operand.node->is_static) {
    if (!tn_ir_is_add(node) || has_residual || layer->looks_ahead) return false;
    layer->residual = operand;
  } else if (is_static_bias(node)) {
    add_step(layer, TN_STEP_BIAS, operand);
  } else if (tn_ir_is_add(node)) {
    add_step(layer, TN_STEP_ADD, operand);
  } else if (tn_ir_is(node, "Sub") && is_left) {
    add_step(layer, TN_STEP_SUBTRACT, operand);
  } else if (tn_ir_is(node, "Mul") && !has_residual) {
    add_step(layer, TN_STEP_MULTIPLY, operand);
  } else if (tn_ir_is(node, "RealDiv") && is_left && !has_residual) {
    add_step(layer, TN_STEP_DIVIDE, operand);
  } else {
    return false;
  }
  return true;
}

enum { SCALE = 1, OFFSET, MEAN, VARIANCE, BATCH_NORM_STEPS = 3 };

static bool can_take_batch_norm(const chain *layer, const tn_ir_node *node) {
  if (!tn_ir_is(node, "FusedBatchNorm") && !tn_ir_is(node, "FusedBatchNormV2") &&
      !tn_ir_is(node, "FusedBatchNormV3")) {
    return false;
  }
  for (int i = SCALE; i <= VARIANCE; i++) {
    if (!node->inputs[i].node->is_static) return false;
  }
  return !tn_attr_bool(node->attrs, "is_training") && has_channels_last(node) &&
         !layer->residual.node && layer->step_count + BATCH_NORM_STEPS <= TN_MOST_LAYER_STEPS;
}

static tn_status *take_batch_norm(tn_ir *ir, chain *layer, const tn_ir_node *node) {
  const float epsilon = tn_attr_float(node->attrs, "epsilon");
  tn_tensor *scalar;
  tn_ir_value factor;
  TN_TRY(tn_tensor_new_from(NULL, TN_FLOAT, &tn_scalar_shape, &epsilon, &scalar));
  tn_status *err = tn_ir_add_constant(ir, node, scalar, &factor);
  tn_tensor_release(scalar);
  TN_TRY(err);
  TN_TRY(tn_ir_add(ir, node, "AddV2", TN_IR_VALUES(node->inputs[VARIANCE], factor), TN_NO_ATTRS,
                   TN_FLOAT, &factor));
  TN_TRY(tn_ir_add(ir, node, "Rsqrt", TN_IR_VALUES(factor), TN_NO_ATTRS, TN_FLOAT, &factor));
  TN_TRY(tn_ir_add(ir, node, "Mul", TN_IR_VALUES(node->inputs[SCALE], factor), TN_NO_ATTRS,
                   TN_FLOAT, &factor));
  add_step(layer, TN_STEP_SUBTRACT, node->inputs[MEAN]);
  add_step(layer, TN_STEP_MULTIPLY, factor);
  add_step(layer, TN_STEP_BIAS, node->inputs[OFFSET]);
  return NULL;
}

static tn_activation activation_of(const tn_ir_node *node) {
  static const char *const op_names[] = {[TN_ACTIVATION_RELU] = "Relu",
                                         [TN_ACTIVATION_RELU6] = "Relu6",
                                         [TN_ACTIVATION_LEAKY_RELU] = "LeakyRelu",
                                         [TN_ACTIVATION_TANH] = "Tanh",
                                         [TN_ACTIVATION_SIGMOID] = "Sigmoid"};
  for (int kind = TN_ACTIVATION_RELU; kind < TN_COUNT(op_names); kind++) {
    if (!tn_ir_is(node, op_names[kind])) continue;
    return (tn_activation){(tn_activation_kind)kind, tn_attr_float(node->attrs, "alpha")};
  }
  if (!tn_ir_is(node, "_Activate")) return (tn_activation){TN_ACTIVATION_NONE, 0};
  return (tn_activation){(tn_activation_kind)tn_attr_int(node->attrs, "activation"), 0};
}

static tn_status *follow(tn_ir *ir, chain *layer) {
  if (!layer->looks_ahead) take_reshape(layer);
  while (layer->activation.kind == TN_ACTIVATION_NONE) {
    tn_ir_node *node = tn_ir_sole_user(layer->end);
    if (!tn_ir_is_fusible(node)) break;
    if (can_take_batch_norm(layer, node)) {
      TN_TRY(take_batch_norm(ir, layer, node));
    } else if (!take_arithmetic(layer, node)) {
      layer->activation = activation_of(node);
      if (layer->activation.kind == TN_ACTIVATION_NONE) break;
    }
    layer->end = tn_ir_result(node);
  }
  return NULL;
}

/* Sharing. An unrolled loop, or a tower that is applied twice, packs its weights once. */

static bool are_equal(tn_ir_value a, tn_ir_value b) {
  return tn_ir_same(a, b) || (a.node->role == TN_ROLE_READ && b.node->role == TN_ROLE_READ &&
                              a.node->variable == b.node->variable && a.node->feed == b.node->feed);
}

static bool prepare_alike(const chain *a, const chain *b) {
  if (a->step_count != b->step_count) return false;
  for (int i = 0; i <= a->step_count; i++) {
    if (!are_equal(a->statics[i], b->statics[i])) return false;
  }
  return memcmp(a->steps, b->steps, sizeof a->steps) == 0 &&
         tn_layer_forms_pack_alike(&a->form, &b->form);
}

static tn_status *prepare(tn_ir *ir, chain *layer, tn_attrs attrs) {
  enum { MOST_COMPARED = 256 };
  const chain *other = layer->previous;
  for (int i = 0; other && i < MOST_COMPARED; i++, other = other->previous) {
    if (!prepare_alike(layer, other)) continue;
    layer->prepared = other->prepared;
    return NULL;
  }
  const tn_ir_values inputs = {layer->statics, 1 + layer->step_count};
  return tn_ir_add(ir, layer->product, "_PrepareLayer", inputs, attrs, TN_VARIANT,
                   &layer->prepared);
}

static tn_status *replace(tn_ir *ir, chain *layer, tn_ir_value x) {
  const tn_attr own[] = {
      tn_string_attr("product", layer->product->op_name),
      tn_ints_attr("steps", layer->steps, layer->step_count),
      tn_bool_attr("has_residual", layer->residual.node != NULL),
      tn_int_attr("activation", layer->activation.kind),
      tn_float_attr("alpha", layer->activation.alpha),
  };
  tn_attrs attrs = layer->product->attrs;
  for (int i = 0; i < TN_COUNT(own); i++) TN_TRY(tn_attrs_set(&attrs, own[i], &ir->arena));
  TN_TRY(prepare(ir, layer, attrs));

  tn_ir_value inputs[4] = {x, layer->prepared};
  int count = 2;
  if (layer->shape.node) inputs[count++] = layer->shape;
  if (layer->residual.node) inputs[count++] = layer->residual;
  if (layer->looks_ahead) {
    inputs[count++] = x.node->inputs[0];
    inputs[count++] = x.node->inputs[1];
  }
  const char *op_name = layer->looks_ahead ? "_RunLayerAhead" : "_RunLayer";
  tn_ir_value fused;
  TN_TRY(tn_ir_add(ir, layer->product, op_name, (tn_ir_values){inputs, count}, attrs, TN_FLOAT,
                   &fused));
  return tn_ir_replace(ir, layer->end, fused);
}

/* Whether a product takes an item of a loop's list, and has weights that would crowd the cache. A
 * list that this turn also changes is left alone: a later use would force a copy of it. */
static bool gains_by_looking_ahead(tn_ir *ir, const tn_ir_node *product) {
  enum { LEAST_WEIGHTS = 32 * 1024 };
  const tn_ir_node *item = product->inputs[0].node;
  if (!tn_ir_is(product, "MatMul") || !tn_ir_is(item, "TensorListGetItem")) return false;
  for (const tn_ir_use *use = tn_ir_port_of(item->inputs[0])->uses; use; use = use->next) {
    if (tn_ir_is(use->user, "TensorListSetItem")) return false;
  }
  tn_shape shape;
  return tn_ir_static_shape(ir, product->inputs[1], &shape) &&
         tn_shape_product(&shape, 0, shape.rank) >= LEAST_WEIGHTS;
}

/* *last is the latest layer that was fused. */
static tn_status *fuse_product(tn_ir *ir, tn_ir_node *node, chain **last) {
  const tn_layer_form form = tn_layer_form_of(tn_str_of(node->op_name), node->attrs);
  if (form.kind == TN_LAYER_NONE) return NULL;
  const bool has_sizes = form.kind == TN_LAYER_TRANSPOSED_CONVOLUTION;
  const tn_ir_value x = node->inputs[has_sizes ? 2 : 0];
  const tn_ir_value weights = node->inputs[1];
  if (tn_ir_port_of(x)->dtype != TN_FLOAT || tn_ir_port_of(weights)->dtype != TN_FLOAT) return NULL;

  chain *layer = tn_arena_alloc(&ir->arena, sizeof *layer);
  if (!layer) return tn_out_of_memory();
  *layer = (chain){node,
                   form,
                   gains_by_looking_ahead(ir, node),
                   tn_ir_result(node),
                   .statics = {weights},
                   .previous = *last};
  if (has_sizes) layer->shape = node->inputs[0];
  *last = layer;
  TN_TRY(follow(ir, layer));
  return replace(ir, layer, x);
}

tn_status *tn_fuse_layers(tn_ir *ir) {
  chain *last = NULL;
  for (int i = 0, count = ir->node_count; i < count; i++) {
    tn_ir_node *node = ir->nodes[i];
    if (node->input_count >= 2 && node->inputs[1].node->is_static && tn_ir_is_fusible(node)) {
      TN_TRY(fuse_product(ir, node, &last));
    }
  }
  return NULL;
}
