/* The control flow of TensorFlow 1. The executor carries it out, so these ops have only shapes,
 * and the gradients of a conditional; autodiff/ takes a loop as a whole. */
#include "kernel/op.h"

static tn_status *graph_only(tn_call *c) {
  (void)c;
  return tn_error(TN_UNIMPLEMENTED, "this op exists only in graphs; use If or While instead");
}

static tn_status *switch_shape(tn_infer *c) {
  TN_TRY(tn_infer_check_rank(c, 1, 0, 0));
  TN_TRY(tn_infer_unchanged(c));
  TN_TRY(tn_infer_set(c, 1, tn_infer_input(c, 0)));
  return tn_infer_set_content(c, 1, tn_infer_content(c, 0));
}

static tn_status *merge_shape(tn_infer *c) {
  tn_shape shape = *tn_infer_input(c, 0);
  for (int i = 1; i < c->input_count; i++) tn_shape_relax(&shape, tn_infer_input(c, i));
  TN_TRY(tn_infer_set(c, 0, &shape));
  return tn_infer_set(c, 1, &tn_scalar_shape);
}

/* A value that the loop changes may change its shape too. */
static tn_status *enter_shape(tn_infer *c) {
  if (tn_attr_bool(c->attrs, "is_constant")) return tn_infer_unchanged(c);
  return tn_infer_set_content(c, 0, tn_infer_content(c, 0));
}

static tn_status *loop_cond_shape(tn_infer *c) {
  TN_TRY(tn_infer_check_rank(c, 0, 0, 0));
  return tn_infer_scalars(c);
}

/* Each side's gradient is live only when that side is, the zeros of a side without one too. */
static tn_status *switch_grad(tn_grad *g) {
  tn_value sides[2];
  tn_dtype dtype = tn_value_dtype(tn_grad_upstream(g, tn_grad_has_upstream(g, 1)));
  for (int side = 0; side < 2; side++) {
    sides[side] = tn_grad_has_upstream(g, side)
                      ? tn_grad_upstream(g, side)
                      : tn_emit_zero_gradient(g, tn_grad_output(g, side), dtype);
  }
  return tn_grad_set(g, 0, tn_emit2(g, "Merge", sides[0], sides[1]));
}

static tn_status *merge_grad(tn_grad *g) {
  for (int i = 0; i < tn_grad_input_count(g); i++) {
    if (!tn_grad_wanted(g, i)) continue;
    tn_value is_taken = tn_emit2(g, "Equal", tn_grad_output(g, 1), tn_emit_int(g, i));
    TN_TRY(tn_grad_set(g, i, tn_emit_side(g, tn_grad_upstream(g, 0), is_taken, true)));
  }
  return NULL;
}

const tn_op tn_frame_ops[] = {
    {.name = "Switch", .shape = switch_shape, .run = graph_only, .grad = switch_grad},
    {.name = "RefSwitch", .shape = switch_shape, .run = graph_only, .grad = switch_grad},
    {.name = "Merge",
     .shape = merge_shape,
     .run = graph_only,
     .grad = merge_grad,
     .grad_keeps = TN_KEEP_OUTPUT(1)},
    {.name = "RefMerge",
     .shape = merge_shape,
     .run = graph_only,
     .grad = merge_grad,
     .grad_keeps = TN_KEEP_OUTPUT(1)},
    {.name = "Enter", .shape = enter_shape, .run = graph_only},
    {.name = "RefEnter", .shape = tn_infer_unchanged, .run = graph_only},
    {.name = "Exit", .shape = tn_infer_unchanged, .run = graph_only},
    {.name = "RefExit", .shape = tn_infer_unchanged, .run = graph_only},
    {.name = "NextIteration", .shape = tn_infer_unchanged, .run = graph_only},
    {.name = "RefNextIteration", .shape = tn_infer_unchanged, .run = graph_only},
    {.name = "LoopCond", .flags = TN_NO_GRADIENT, .shape = loop_cond_shape, .run = graph_only},
    {.name = "ControlTrigger", .run = graph_only},
    {0},
};
