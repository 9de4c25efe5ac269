#include "kernel/recipe.h"

#include "kernel/op.h"

tn_status *tn_recipe_prepare(const tn_kernel *fused, tn_recipe *recipe) {
  const tn_attr *ops = tn_attr_list(fused->attrs, "steps");
  const int64_t *operands = tn_attr_list(fused->attrs, "operands")->integers;
  for (int i = 0; i < ops->count; i++, operands += 2) {
    tn_recipe_step *step = &recipe->steps[recipe->step_count++];
    for (int side = 0; side < 2 && operands[side] != TN_NO_OPERAND; side++) {
      step->operands[step->operand_count++] = (int)operands[side];
      recipe->last_reader[operands[side]] = i;
    }
    const tn_func_ref *op = &ops->funcs[i];
    step->kernel =
        (tn_kernel){fused->host->find_op(op->name), fused->name, op->attrs, fused->host, NULL};
    TN_TRY(tn_kernel_prepare(&step->kernel));
  }
  return NULL;
}

void tn_recipe_release(void *recipe) {
  tn_recipe *owner = recipe;
  for (int i = 0; i < owner->step_count; i++) tn_kernel_release(&owner->steps[i].kernel);
}

/* `values` borrows the call's inputs, and owns the results after them. */
static tn_status *run_step(tn_call *c, const tn_recipe *recipe, int index, tn_tensor **values) {
  const tn_recipe_step *step = &recipe->steps[index];
  bool is_repeated = step->operand_count == 2 && step->operands[0] == step->operands[1];
  tn_tensor *inputs[2];
  bool spent[2];
  for (int side = 0; side < step->operand_count; side++) {
    int value = step->operands[side];
    inputs[side] = values[value];
    spent[side] = recipe->last_reader[value] == index && !is_repeated &&
                  (value >= c->input_count || tn_input_is_reusable(c, value));
  }
  tn_call call = {
      .kernel = &step->kernel,
      .inputs = inputs,
      .spent = spent,
      .outputs = &values[c->input_count + index],
      .input_count = step->operand_count,
      .output_count = 1,
      .threads = c->threads,
      .run = c->run,
  };
  tn_status *err = tn_call_run(&call);
  if (err) return tn_annotate(err, "in the %s fused into it", step->kernel.op->name);
  for (int side = 0; side < step->operand_count; side++) {
    int value = step->operands[side];
    if (value < c->input_count || recipe->last_reader[value] != index) continue;
    tn_tensor_recycle(c->run->recycler, values[value]);
    values[value] = NULL;
  }
  return NULL;
}

tn_status *tn_recipe_run(tn_call *c, const tn_recipe *recipe) {
  tn_tensor *values[TN_MOST_RECIPE_VALUES] = {NULL};
  for (int i = 0; i < c->input_count; i++) values[i] = c->inputs[i];
  tn_tensor **results = values + c->input_count;
  tn_status *err = NULL;
  for (int i = 0; i < recipe->step_count && !err; i++) err = run_step(c, recipe, i, values);
  if (!err) err = tn_output_share(c, 0, results[recipe->step_count - 1]);
  for (int i = 0; i < recipe->step_count; i++) tn_tensor_recycle(c->run->recycler, results[i]);
  return err;
}
