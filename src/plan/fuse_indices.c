/* Before each lookup in an embedding, Keras 3 counts negative indices from the end, with three ops
 * that together cost more than the lookup does. */
#include "plan/fuse.h"

/* For SelectV2(Less(indices, 0), indices + size, indices). */
static bool match_wrapping(tn_ir *ir, const tn_ir_node *select, tn_ir_value *size) {
  const tn_ir_node *less = select->inputs[0].node;
  const tn_ir_node *sum = select->inputs[1].node;
  const tn_ir_value indices = select->inputs[2];
  const tn_dtype dtype = tn_ir_port_of(indices)->dtype;
  double zero;
  if ((dtype != TN_INT32 && dtype != TN_INT64) || !tn_ir_is(less, "Less") || !tn_ir_is_add(sum) ||
      !tn_ir_same(less->inputs[0], indices) || !tn_ir_same(sum->inputs[0], indices) ||
      !tn_ir_read_scalar(ir, less->inputs[1], &zero)) {
    return false;
  }
  *size = sum->inputs[1];
  return zero == 0 && tn_ir_port_of(*size)->dtype == dtype;
}

tn_status *tn_fuse_indices(tn_ir *ir) {
  for (int i = 0, count = ir->node_count; i < count; i++) {
    tn_ir_node *node = ir->nodes[i];
    tn_ir_value size;
    tn_ir_value fused;
    if (!tn_ir_is(node, "SelectV2") || node->is_dead || node->is_static ||
        tn_ir_use_count(tn_ir_result(node)) == INT32_MAX || !match_wrapping(ir, node, &size)) {
      continue;
    }
    TN_TRY(tn_ir_add(ir, node, "_WrapIndices", TN_IR_VALUES(node->inputs[2], size), TN_NO_ATTRS,
                     node->outputs[0].dtype, &fused));
    TN_TRY(tn_ir_replace(ir, tn_ir_result(node), fused));
  }
  return NULL;
}
