/* The blocks of mobile networks, once their layers have been fused. */
#include "plan/fuse.h"
#include "plan/group.h"

static bool is_layer_of(const tn_ir_node *node, const char *product) {
  return tn_ir_is(node, "_RunLayer") && tn_str_is(tn_attr_string(node->attrs, "product"), product);
}

static bool is_part(const tn_ir_node *node, const void *context) {
  const tn_ir_node *depthwise = context;
  if (node->input_count != 2) return false; /* It has a residual. */
  return node == depthwise || (node == depthwise->inputs[0].node && is_layer_of(node, "Conv2D"));
}

/* Whether a node is the global pool of an expansion, as at the start of a squeeze-and-excitation.
 */
static bool is_squeeze(tn_ir *ir, tn_ir_node *node) {
  if (!tn_ir_is(node, "Mean") || !tn_ir_is_fusible(node)) return false;
  const tn_ir_node *source = node->inputs[0].node;
  if (!tn_ir_is(source, "_RunExpansion") || source->output_count > 1) return false;
  const tn_tensor *axes = tn_ir_constant(ir, node->inputs[1]);
  return axes && axes->count == 2 && tn_tensor_int(axes, 0) == 1 && tn_tensor_int(axes, 1) == 2;
}

static tn_status *add_second_output(tn_ir *ir, tn_ir_node *node) {
  tn_ir_port *ports = tn_arena_array(&ir->arena, 2, sizeof *ports);
  if (!ports) return tn_out_of_memory();
  ports[0] = node->outputs[0];
  ports[0].uses->link = &ports[0].uses;
  ports[1].dtype = TN_FLOAT;
  node->outputs = ports;
  node->output_count = 2;
  return NULL;
}

/* The mean of an image is that of the means of its rows, which come almost free. */
static tn_status *pool_rows(tn_ir *ir, tn_ir_node *mean) {
  const tn_ir_value rows = {mean->inputs[0].node, 1};
  tn_ir_value fused;
  TN_TRY(add_second_output(ir, rows.node));
  TN_TRY(tn_ir_add(ir, mean, "Mean", TN_IR_VALUES(rows, mean->inputs[1]), mean->attrs, TN_FLOAT,
                   &fused));
  return tn_ir_replace(ir, tn_ir_result(mean), fused);
}

tn_status *tn_fuse_expansions(tn_ir *ir) {
  for (int i = 0, count = ir->node_count; i < count; i++) {
    tn_ir_node *node = ir->nodes[i];
    if (is_squeeze(ir, node)) TN_TRY(pool_rows(ir, node));
    if (!is_layer_of(node, "DepthwiseConv2dNative")) continue;
    tn_group group;
    tn_group_gather(node, is_part, node, &group);
    if (group.member_count == 2) TN_TRY(tn_group_replace(ir, &group, "_RunExpansion", TN_NO_ATTRS));
  }
  return NULL;
}

static bool is_plain_float(tn_ir_value value) {
  return !value.node->is_static && tn_ir_port_of(value)->dtype == TN_FLOAT;
}

/* Only a Mul by the result of a layer is taken for a gate: any other is better left to a chain of
 * elementwise ops. */
static bool is_gating(tn_ir_node *node) {
  if (!tn_ir_is(node, "Mul") || !tn_ir_sole_user(tn_ir_result(node))) return false;
  return is_plain_float(node->inputs[0]) && is_plain_float(node->inputs[1]) &&
         (is_layer_of(node->inputs[0].node, "Conv2D") ||
          is_layer_of(node->inputs[1].node, "Conv2D"));
}

tn_status *tn_fuse_gates(tn_ir *ir) {
  for (int i = 0, count = ir->node_count; i < count; i++) {
    tn_ir_node *node = ir->nodes[i];
    if (!is_layer_of(node, "Conv2D") || !tn_ir_is_fusible(node)) continue;
    tn_ir_node *product = node->inputs[0].node;
    if (!is_gating(product)) continue;
    const tn_ir_value inputs[] = {product->inputs[0], node->inputs[1], product->inputs[1],
                                  node->inputs[node->input_count - 1]};
    tn_ir_value fused;
    TN_TRY(tn_ir_add(ir, node, "_RunGatedLayer", (tn_ir_values){inputs, node->input_count + 1},
                     node->attrs, TN_FLOAT, &fused));
    TN_TRY(tn_ir_replace(ir, tn_ir_result(node), fused));
  }
  return NULL;
}
