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
      CASE(folded_read_follows_its_variable),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
