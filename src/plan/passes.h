/* The stages of planning, in their order. */
#ifndef TENON_PLAN_PASSES_H
#define TENON_PLAN_PASSES_H

#include "plan/plan.h"

/* Copies what the request needs of its graph, inlining calls. */
tn_status *tn_ir_build(tn_ir *ir, const tn_plan_request *request);

/* Turns reads of the variables that the plan never writes into TN_ROLE_READ nodes. */
tn_ir_pass tn_ir_find_weights;

/* Marks what is static, and bypasses identities and needless control edges. */
tn_ir_pass tn_ir_simplify;

/* The passes that fuse ops, in their order; the list ends with NULL. */
extern tn_ir_pass *const tn_fusion_passes[];

/* A TF1 loop, or the top level. */
typedef struct tn_frame {
  struct tn_frame *parent;
  int depth;
  tn_ir_node *begin;
  tn_ir_node *end;
} tn_frame;

typedef struct tn_schedule {
  tn_ir_node **order; /* Static nodes first, then the others, with loops as nested blocks. */
  int count;
  int static_count;
  tn_frame **frames; /* By node index: where each runs. An Enter runs outside its loop. */
  tn_frame **homes;  /* By node index: where its outputs are seen. */
} tn_schedule;

tn_status *tn_ir_schedule(tn_ir *ir, tn_schedule *schedule);

/* Fills in the plan: its steps, their kernels, and the lifetimes of its slots. */
tn_status *tn_ir_emit(tn_ir *ir, const tn_schedule *schedule, bool is_partial);

#endif
