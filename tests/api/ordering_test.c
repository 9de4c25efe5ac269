/* Side effects survive the planner, in their order, however the edges to them are disguised. */
#include "support.h"

static TF_Output counter_at_zero(void) {
  TF_Output counter = ref_variable("counter");
  run_target(OP("Assign", NULL, counter, number(0)).oper);
  assert_ok();
  return counter;
}

static TF_Output increment(TF_Output counter) {
  return OP("AssignAdd", NULL, counter, number(1));
}

static TF_Output first_of(TF_Output first, TF_Output second) {
  TF_OperationDescription *both = begin("IdentityN", NULL);
  TF_AddInputList(both, OUTPUTS(first, second));
  return finish(both);
}

static TF_Output after(TF_Output value, TF_Output control) {
  TF_OperationDescription *description = BEGIN("Identity", NULL, value);
  TF_AddControlInput(description, control.oper);
  return finish(description);
}

TEST(identity_n_waits_for_effects_behind_its_unused_inputs) {
  TF_Output counter = counter_at_zero();
  TF_Output x = placeholder("x", TF_FLOAT);
  TF_Output by_data = first_of(x, OP("Neg", NULL, increment(counter)));
  assert_tensor(RUN(by_data, {x, scalar(7)}), "float[] 7");
  assert_tensor(run(counter), "float[] 1");

  TF_Output by_control = first_of(x, OP("Neg", NULL, after(x, increment(counter))));
  assert_tensor(RUN(by_control, {x, scalar(7)}), "float[] 7");
  assert_tensor(run(counter), "float[] 2");

  TF_Output by_both =
      first_of(OP("Neg", NULL, increment(counter)), OP("Neg", NULL, increment(counter)));
  assert_non_null(run(by_both));
  assert_tensor(run(counter), "float[] 4");
}

TEST(constant_keeps_its_control_inputs) {
  TF_Output counter = counter_at_zero();
  TF_Output folded = OP("Neg", NULL, after(number(3), increment(counter)));
  assert_tensor(run(folded), "float[] -3");
  assert_tensor(run(folded), "float[] -3");
  assert_tensor(run(counter), "float[] 2");
}

/* Adds the function "branch"(handle, x) = x, in which nothing waits for handle += x. */
static void add_branch_with_a_loose_effect(void) {
  TF_Graph *outer = graph;
  TF_Graph *body = graph = new_graph();
  TF_Output inputs[] = {placeholder("handle", TF_RESOURCE), placeholder("x", TF_FLOAT)};
  OP("AssignAddVariableOp", NULL, inputs[0], inputs[1]);
  graph = outer;
  TF_Function *branch = TF_GraphToFunction(body, "branch", 0, -1, NULL, 2, inputs, 1, &inputs[1],
                                           NULL, NULL, NULL, status);
  TF_GraphCopyFunction(graph, keep_function(branch), NULL, status);
  assert_ok();
}

static TF_Output conditional(TF_Output handle, float x, bool is_lowered) {
  TF_OperationDescription *description = BEGIN("If", NULL, constant(NULL, bool_scalar(true)));
  TF_AddInputList(description, OUTPUTS(handle, number(x)));
  TF_SetAttrTypeList(description, "Tout", LIST(TF_DataType, TF_FLOAT));
  TF_SetAttrFuncName(description, "then_branch", BYTES("branch"));
  TF_SetAttrFuncName(description, "else_branch", BYTES("branch"));
  TF_SetAttrBool(description, "_lower_using_switch_merge", is_lowered);
  return finish(description);
}

TEST(lowered_branch_skips_the_effects_that_nothing_waits_for) {
  add_branch_with_a_loose_effect();
  TF_Output handle = resource_variable("total");
  run_target(OP("AssignVariableOp", NULL, handle, number(0)).oper);
  assert_tensor(run(conditional(handle, 1, true)), "float[] 1");
  assert_tensor(run(read_variable(handle)), "float[] 0");
  assert_tensor(run(conditional(handle, 2, false)), "float[] 2");
  assert_tensor(run(read_variable(handle)), "float[] 2");
}

TEST(folded_read_follows_its_variable) {
  TF_Output handle = resource_variable("weight");
  TF_Output x = placeholder("x", TF_FLOAT);
  TF_Output doubled = OP("Mul", NULL, read_variable(handle), number(2));
  TF_OperationDescription *assign = BEGIN("AssignVariableOp", NULL, handle, x);
  TF_Output assigned = after(x, finish(assign));
  assert_null(run(doubled));
  assert_fails(TF_FAILED_PRECONDITION);
  for (int i = 1; i <= 3; i++) {
    assert_non_null(RUN(assigned, {x, scalar((float)i)}));
    assert_tensor(run(doubled), format("float[] %d", 2 * i));
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      CASE(identity_n_waits_for_effects_behind_its_unused_inputs),
      CASE(constant_keeps_its_control_inputs),
      CASE(lowered_branch_skips_the_effects_that_nothing_waits_for),
      CASE(folded_read_follows_its_variable),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
