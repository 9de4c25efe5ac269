/* Joins a convolution's layer to the depthwise layer that is its one user. */
#include "plan/fuse.h"
#include "plan/group.h"

/* One without a residual. */
static bool is_layer_of(const tn_ir_node *node, const char *product) {
  return tn_ir_is(node, "_RunLayer") && node->input_count == 2 &&
         tn_str_is(tn_attr_string(node->attrs, "product"), product);
}

static bool is_part(const tn_ir_node *node, const void *context) {
  const tn_ir_node *depthwise = context;
  return node == depthwise || (node == depthwise->inputs[0].node && is_layer_of(node, "Conv2D"));
}

tn_status *tn_fuse_expansions(tn_ir *ir) {
  for (int i = 0, count = ir->node_count; i < count; i++) {
    tn_ir_node *node = ir->nodes[i];
    if (!is_layer_of(node, "DepthwiseConv2dNative")) continue;
    tn_group group;
    tn_group_gather(node, is_part, node, &group);
    if (group.member_count == 2) TN_TRY(tn_group_replace(ir, &group, "_RunExpansion", TN_NO_ATTRS));
  }
  return NULL;
}
