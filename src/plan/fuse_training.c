/* Fusions for training, where weights change in every run and are not folded. */
#include "graph/signature.h"
#include "plan/fuse.h"

static bool is_plain(tn_ir_node *node, const char *op_name) {
  return tn_ir_is(node, op_name) && tn_ir_is_fusible(node) && tn_ir_takes_only_floats(node) &&
         !tn_str_is(tn_attr_string(node->attrs, "data_format"), "NCHW");
}

static tn_status *fuse_bias(tn_ir *ir, tn_ir_node *product, const char *fused_name) {
  tn_ir_node *sum = tn_ir_sole_user(tn_ir_result(product));
  if (!is_plain(sum, "BiasAdd") || sum->inputs[0].node != product) return NULL;
  tn_ir_node *relu = tn_ir_sole_user(tn_ir_result(sum));
  const bool rectifies = is_plain(relu, "Relu");
  tn_attrs attrs = product->attrs;
  TN_TRY(tn_attrs_set(&attrs, tn_bool_attr("rectifies", rectifies), &ir->arena));
  const tn_ir_values inputs = TN_IR_VALUES(product->inputs[0], product->inputs[1], sum->inputs[1]);
  tn_ir_value fused;
  TN_TRY(tn_ir_add(ir, product, fused_name, inputs, attrs, TN_FLOAT, &fused));
  return tn_ir_replace(ir, tn_ir_result(rectifies ? relu : sum), fused);
}

tn_status *tn_fuse_biases(tn_ir *ir) {
  for (int i = 0, count = ir->node_count; i < count; i++) {
    tn_ir_node *node = ir->nodes[i];
    if (is_plain(node, "MatMul")) TN_TRY(fuse_bias(ir, node, "_BiasedMatMul"));
    if (is_plain(node, "Conv2D")) TN_TRY(fuse_bias(ir, node, "_BiasedConv2D"));
  }
  return NULL;
}

tn_status *tn_fuse_pool_gradients(tn_ir *ir) {
  for (int i = 0, count = ir->node_count; i < count; i++) {
    tn_ir_node *pool = ir->nodes[i];
    if (!is_plain(pool, "MaxPoolGrad")) continue;
    tn_ir_node *relu = tn_ir_sole_user(tn_ir_result(pool));
    if (!is_plain(relu, "ReluGrad") || !tn_ir_same(relu->inputs[1], pool->inputs[0])) continue;
    const tn_ir_values inputs = {pool->inputs, pool->input_count};
    tn_ir_value fused;
    TN_TRY(tn_ir_add(ir, pool, "_MaxPoolReluGrad", inputs, pool->attrs, TN_FLOAT, &fused));
    TN_TRY(tn_ir_replace(ir, tn_ir_result(relu), fused));
  }
  return NULL;
}

static bool is_dense_optimizer(const tn_ir_node *node) {
  if (!node || !(node->op->flags & TN_WRITES_VARIABLE)) return false;
  const tn_str op_name = tn_str_of(node->op_name);
  return tn_str_starts_with(op_name, "Apply") || tn_str_starts_with(op_name, "ResourceApply");
}

/* Finds whether a value's one use is as an optimizer's gradient. */
static tn_status *check_use(tn_ir_value value, bool *is_gradient) {
  *is_gradient = false;
  const tn_ir_node *step = tn_ir_sole_user(value);
  if (!is_dense_optimizer(step)) return NULL;
  const tn_signature *signature;
  TN_TRY(tn_signature_find(tn_str_of(step->op_name), &signature));
  const char *input = signature->inputs.items[tn_ir_port_of(value)->uses - step->input_uses].name;
  *is_gradient = tn_same(input, "grad") || tn_same(input, "delta");
  return NULL;
}

tn_status *tn_defer_weight_gradients(tn_ir *ir) {
  for (int i = 0, count = ir->node_count; i < count; i++) {
    tn_ir_node *product = ir->nodes[i];
    bool is_gradient = false;
    if (is_plain(product, "MatMul")) TN_TRY(check_use(tn_ir_result(product), &is_gradient));
    if (!is_gradient) continue;
    const tn_ir_values inputs = {product->inputs, product->input_count};
    tn_ir_value deferred;
    TN_TRY(tn_ir_add(ir, product, "_DeferredMatMul", inputs, product->attrs, TN_FLOAT, &deferred));
    TN_TRY(tn_ir_replace(ir, tn_ir_result(product), deferred));
  }
  return NULL;
}
