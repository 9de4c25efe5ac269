/* TF_AddGradients. The gradient of each op is checked with the op; these tests are about graphs. */
#include "support.h"

static TF_Output try_gradient(const char *prefix, TF_Output y, TF_Output x) {
  TF_Output result = {0};
  TF_AddGradientsWithPrefix(graph, prefix, &y, 1, &x, 1, NULL, status, &result);
  return result;
}

static TF_Output gradient(TF_Output y, TF_Output x) {
  TF_Output result = try_gradient(NULL, y, x);
  assert_ok();
  return result;
}

TEST(matrix_product_with_and_without_weights) {
  TF_Output factors[] = {constant("a", matrix(1, 2, FLOATS(1, 2))),
                         constant("b", matrix(2, 2, FLOATS(3, 4, 5, 6)))};
  TF_Output y = OP("MatMul", "y", factors[0], factors[1]);
  TF_Output results[2];
  TF_AddGradients(graph, &y, 1, factors, 2, NULL, status, results);
  assert_ok();
  assert_shape(results[1], "[2,2]");
  assert_tensor(run(results[0]), "float[1,2] 7 11");
  assert_tensor(run(results[1]), "float[2,2] 1 1 2 2");

  TF_Output weights = constant(NULL, matrix(1, 2, FLOATS(10, 0)));
  TF_AddGradients(graph, &y, 1, factors, 2, &weights, status, results);
  assert_ok();
  assert_tensor(run(results[0]), "float[1,2] 30 50");
}

TEST(paths_and_outputs_add_up) {
  TF_Output x = placeholder("x", TF_FLOAT);
  TF_Output square = OP("Mul", NULL, x, x);
  TF_Output results[2];
  TF_AddGradients(graph, OUTPUTS(OP("Mul", NULL, square, x), square), OUTPUTS(x, square), NULL,
                  status, results);
  assert_ok();
  assert_tensor(RUN(results[0], {x, FLOATS(1, 2)}), "float[2] 5 16");
  assert_tensor(RUN(results[1], {x, FLOATS(1, 2)}), "float[2] 2 3");
}

TEST(broadcasting_is_undone) {
  TF_Output x = placeholder("x", TF_FLOAT);
  TF_Output y = OP("Mul", NULL, x, constant(NULL, matrix(2, 2, FLOATS(1, 2, 3, 4))));
  TF_Output slope = gradient(y, x);
  assert_tensor(RUN(slope, {x, scalar(0)}), "float[] 10");
  assert_tensor(RUN(slope, {x, FLOATS(0, 0)}), "float[2] 4 6");
}

TEST(output_with_respect_to_itself) {
  TF_Output x = constant(NULL, FLOATS(3, 4));
  assert_tensor(run(gradient(x, x)), "float[2] 1 1");
}

TEST(unused_outputs_count_as_zero) {
  TF_Output x = constant(NULL, FLOATS(3, 4, 5));
  TF_OperationDescription *description = BEGIN("Unpack", NULL, x);
  TF_SetAttrInt(description, "num", 3);
  TF_Output y = OP("Square", NULL, {finish(description).oper, 1});
  assert_tensor(run(gradient(y, x)), "float[3] 0 8 0");
}

TEST(gradients_have_gradients) {
  skip_on_reference("has no gradient for the OnesLike that starts the first");
  TF_Output x = number(2);
  TF_Output cube = OP("Mul", NULL, OP("Square", NULL, x), x);
  assert_tensor(run(gradient(gradient(cube, x), x)), "float[] 12");
}

TEST(stop_gradient_cuts_a_path) {
  TF_Output x = number(3);
  assert_tensor(run(gradient(OP("Mul", NULL, x, OP("StopGradient", NULL, x)), x)), "float[] 3");
}

TEST(gradient_descent_trains_a_variable) {
  TF_Output weight = ref_variable("weight");
  TF_Output loss = OP("Square", NULL, OP("Sub", NULL, weight, number(4)));
  TF_Output update =
      OP("ApplyGradientDescent", NULL, weight, number(0.25F), gradient(loss, weight));
  run_target(OP("Assign", NULL, weight, number(0)).oper);
  for (int i = 0; i < 3; i++) run_target(update.oper);
  assert_tensor(run(weight), "float[] 3.5");
}

/* Everything from position `first` on must have the prefix. */
static void assert_added_under(int first, const char *prefix) {
  size_t position = 0;
  assert_true(count_operations() > first);
  for (int i = 0; i < count_operations(); i++) {
    const char *name = TF_OperationName(TF_GraphNextOperation(graph, &position));
    if (i >= first) assert_memory_equal(name, prefix, strlen(prefix));
  }
}

TEST(each_call_has_its_own_prefix) {
  TF_Output x = number(3);
  TF_Output y = OP("Square", "y", x);
  const char *const asked[] = {NULL, NULL, "mine", "mine/deeper"};
  const char *const given[] = {"gradients/", "gradients_1/", "mine/", "mine/deeper/"};
  for (int i = 0; i < COUNT(asked); i++) {
    int count = count_operations();
    TF_Output slope = try_gradient(asked[i], y, x);
    assert_ok();
    assert_added_under(count, given[i]);
    assert_ptr_equal(find(TF_OperationName(slope.oper)).oper, slope.oper);
  }
  try_gradient("mine", y, x);
  assert_fails_naming(TF_INVALID_ARGUMENT, "mine");
  try_gradient("y", y, x);
  assert_fails(TF_INVALID_ARGUMENT);
}

TEST(unconnected_input_fails) {
  TF_Output x = constant("apart", scalar(1));
  try_gradient(NULL, OP("Neg", NULL, number(2)), x);
  assert_fails_naming(TF_INVALID_ARGUMENT, "apart");
}

TEST(op_without_a_gradient_fails_only_on_the_path) {
  TF_Output x = number(3);
  TF_Output other = number(5);
  TF_Output y = OP("Mul", NULL, x, OP("TruncateMod", NULL, other, number(3)));
  try_gradient(NULL, y, other);
  assert_fails_naming(TF_NOT_FOUND, "TruncateMod");
  assert_tensor(run(gradient(OP("Neg", NULL, x), x)), "float[] -1");
}

TEST(gradient_passes_through_a_function_call) {
  skip_on_reference("has no gradient for calls");
  TF_GraphCopyFunction(graph, unary_function("square", "Square"), NULL, status);
  TF_Output x = number(3);
  assert_tensor(run(gradient(OP("square", NULL, x), x)), "float[] 6");
}

TEST(input_behind_a_stopped_gradient_gets_none) {
  TF_Output x = number(3);
  assert_null(gradient(OP("Neg", NULL, OP("StopGradient", NULL, x)), x).oper);
}

TEST(input_may_be_asked_for_twice) {
  skip_on_reference("crashes");
  TF_Output x = number(3);
  TF_Output y = OP("Square", NULL, x);
  TF_Output results[2] = {{0}};
  TF_AddGradients(graph, OUTPUTS(y, y), OUTPUTS(x, x), NULL, status, results);
  assert_ok();
  assert_tensor(run(results[1]), "float[] 12");
}

TEST(gradient_of_a_long_chain) {
  TF_Output x = placeholder("x", TF_FLOAT);
  TF_Output y = x;
  for (int i = 0; i < (ON_REFERENCE ? 101 : 50001); i++) y = OP("Neg", NULL, y);
  assert_tensor(RUN(gradient(y, x), {x, scalar(2)}), "float[] -1");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      CASE(matrix_product_with_and_without_weights),
      CASE(paths_and_outputs_add_up),
      CASE(broadcasting_is_undone),
      CASE(output_with_respect_to_itself),
      CASE(unused_outputs_count_as_zero),
      CASE(gradients_have_gradients),
      CASE(stop_gradient_cuts_a_path),
      CASE(gradient_descent_trains_a_variable),
      CASE(each_call_has_its_own_prefix),
      CASE(unconnected_input_fails),
      CASE(op_without_a_gradient_fails_only_on_the_path),
      CASE(gradient_passes_through_a_function_call),
      CASE(input_behind_a_stopped_gradient_gets_none),
      CASE(input_may_be_asked_for_twice),
      CASE(gradient_of_a_long_chain),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
