/* A connected set of nodes that becomes one op with a recipe (see kernel/recipe.h). Only the root's
 * result is used outside the group. */
#ifndef TENON_PLAN_GROUP_H
#define TENON_PLAN_GROUP_H

#include "kernel/recipe.h"
#include "plan/ir.h"

typedef struct tn_group {
  tn_ir_node *members[TN_MOST_RECIPE_STEPS]; /* Each after its users, so the root is first. */
  int member_count;
  tn_ir_value inputs[TN_MOST_RECIPE_INPUTS];
  int input_count;
} tn_group;

/* Accepts only pure ops of one output and at most two inputs. */
typedef bool tn_group_filter(const tn_ir_node *node, const void *context);

/* Gathers `root`, and as many of the nodes that lead only to it as the filter accepts and as fit.
 * The group is empty if the root is not accepted. */
void tn_group_gather(tn_ir_node *root, tn_group_filter *accepts, const void *context,
                     tn_group *group);

bool tn_group_has(const tn_group *group, const tn_ir_node *node);

/* The position among the fused op's inputs of a value that a member reads from outside. They are
 * numbered in the order in which they are first asked for. */
int tn_group_input(tn_group *group, tn_ir_value value);

/* Replaces the group with an op that has its recipe, and `attrs` besides. */
tn_status *tn_group_replace(tn_ir *ir, tn_group *group, const char *op_name, tn_attrs attrs);

#endif
