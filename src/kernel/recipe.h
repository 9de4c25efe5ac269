/* The ops that a fused op stands for. Shapes are known only when it runs, so where they do not suit
 * its fast path, it runs these instead, and gives the same results and errors as they would have.
 *
 * The attr `steps` lists the ops with their attrs, as functions; the last gives the result. The
 * attr `operands` has two numbers for each: an input of the fused op, the number of its inputs plus
 * an earlier step, or TN_NO_OPERAND. */
#ifndef TENON_KERNEL_RECIPE_H
#define TENON_KERNEL_RECIPE_H

#include "kernel/call.h"

enum {
  TN_MOST_RECIPE_STEPS = 16,
  TN_MOST_RECIPE_INPUTS = TN_MOST_RECIPE_STEPS + 1,
  TN_MOST_RECIPE_VALUES = TN_MOST_RECIPE_INPUTS + TN_MOST_RECIPE_STEPS,
  TN_NO_OPERAND = -1,
};

typedef struct tn_recipe_step {
  tn_kernel kernel;
  int operand_count;
  int operands[2];
} tn_recipe_step;

typedef struct tn_recipe {
  int step_count;
  tn_recipe_step steps[TN_MOST_RECIPE_STEPS];
  int last_reader[TN_MOST_RECIPE_VALUES]; /* The step after which a value is not needed. */
} tn_recipe;

/* Prepares a zeroed recipe from a fused kernel's attrs. Release it even if this fails. */
tn_status *tn_recipe_prepare(const tn_kernel *fused, tn_recipe *recipe);

/* Suits tn_op's `release`, for a state that starts with its recipe. */
void tn_recipe_release(void *recipe);

/* Sets output 0. */
tn_status *tn_recipe_run(tn_call *c, const tn_recipe *recipe);

#endif
