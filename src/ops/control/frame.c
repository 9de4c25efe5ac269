/* The control flow of TensorFlow 1. The executor carries it out, so these ops have only shapes. */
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

const tn_op tn_frame_ops[] = {
    {.name = "Switch", .shape = switch_shape, .run = graph_only},
    {.name = "RefSwitch", .shape = switch_shape, .run = graph_only},
    {.name = "Merge", .shape = merge_shape, .run = graph_only},
    {.name = "RefMerge", .shape = merge_shape, .run = graph_only},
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
