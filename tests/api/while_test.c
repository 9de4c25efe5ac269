/* Loops made by TF_NewWhile, and gradients through them. */
#include "support.h"

/* Starts a loop that runs while variable 0 is below `limit`, and whose body changes nothing.
 * Leaves `graph` pointing to the body. */
static TF_WhileParams start_loop(const char *name, TF_Output *inputs, int count, float limit) {
  TF_WhileParams loop = TF_NewWhile(graph, inputs, count, status);
  assert_ok();
  assert_int_equal(loop.ninputs, count);
  loop.name = name;
  graph = loop.cond_graph;
  loop.cond_output = OP("Less", "below", loop.cond_inputs[0], constant("limit", scalar(limit)));
  graph = loop.body_graph;
  for (int i = 0; i < count; i++) loop.body_outputs[i] = loop.body_inputs[i];
  return loop;
}

static void count_up(const TF_WhileParams *loop) {
  loop->body_outputs[0] = OP("Add", "next", loop->body_inputs[0], number(1));
}

static void finish_loop(const TF_WhileParams *loop, TF_Graph *outer, TF_Output *outputs) {
  TF_FinishWhile(loop, status, outputs);
  graph = outer;
}

/* y * x^n, where n counts the steps from `start` to 3. */
static TF_Output power_loop(const char *name, TF_Output start, TF_Output x, TF_Output y) {
  TF_Graph *outer = graph;
  TF_WhileParams loop = start_loop(name, OUTPUTS(start, x, y), 3);
  count_up(&loop);
  loop.body_outputs[2] = OP("Mul", "product", loop.body_inputs[2], loop.body_inputs[1]);
  TF_Output outputs[3];
  finish_loop(&loop, outer, outputs);
  assert_ok();
  return outputs[2];
}

TEST(loop_runs_any_number_of_times) {
  TF_Output start = placeholder("start", TF_FLOAT);
  TF_Output y =
      power_loop("loop", start, constant(NULL, FLOATS(2, -1)), constant(NULL, FLOATS(1, 1)));
  assert_tensor(RUN(y, {start, scalar(0)}), "float[2] 8 -1");
  assert_tensor(RUN(y, {start, scalar(-7)}), "float[2] 1024 1");
  assert_tensor(RUN(y, {start, scalar(5)}), "float[2] 1 1");
}

TEST(loop_is_made_of_frame_operations_that_survive_export) {
  TF_Output y = power_loop("loop", constant("start", scalar(0)), number(2), number(1));
  assert_string_equal(TF_OperationName(y.oper), "loop/Exit_2");
  assert_node("loop/Enter", "Enter(start)");
  assert_node("loop/Merge", "Merge(loop/Enter, loop/NextIteration)");
  assert_node("loop/Switch", "Switch(loop/Merge, loop/LoopCond)");
  assert_node("loop/LoopCond", "LoopCond(loop/cond/below)");
  assert_node("loop/NextIteration", "NextIteration(loop/body/next)");

  TF_Buffer *graph_def = export_graph();
  graph = new_graph();
  import_graph(graph_def);
  assert_ok();
  assert_tensor(run(find("loop/Exit_2")), "float[] 8");
}

TEST(loops_nest_and_follow_each_other) {
  TF_Graph *outer = graph;
  TF_WhileParams loop = start_loop("outer", OUTPUTS(number(0), number(1)), 2);
  count_up(&loop);
  loop.body_outputs[1] = power_loop("inner", loop.body_inputs[0], number(2), loop.body_inputs[1]);
  TF_Output outputs[2];
  finish_loop(&loop, outer, outputs);
  assert_ok();
  assert_tensor(run(outputs[1]), "float[] 32");
  assert_tensor(run(power_loop("after", outputs[0], number(10), outputs[1])), "float[] 320");
}

TEST(body_may_return_a_constant) {
  skip_on_reference("never leaves such a loop");
  TF_Graph *outer = graph;
  TF_WhileParams loop = start_loop("loop", OUTPUTS(number(0)), 3);
  loop.body_outputs[0] = number(7);
  TF_Output y;
  finish_loop(&loop, outer, &y);
  assert_ok();
  assert_tensor(run(y), "float[] 7");
}

TEST(loop_runs_inside_a_function) {
  TF_Output x = placeholder("x", TF_FLOAT);
  TF_Output y = power_loop("loop", number(0), x, number(1));
  TF_Function *cube = keep_function(
      TF_GraphToFunction(graph, "cube", 0, -1, NULL, 1, &x, 1, &y, NULL, NULL, NULL, status));
  assert_ok();
  graph = new_graph();
  TF_GraphCopyFunction(graph, cube, NULL, status);
  assert_tensor(run(OP("cube", NULL, OP("cube", NULL, number(2)))), "float[] 512");
}

TEST(aborted_loop_adds_nothing) {
  TF_Graph *outer = graph;
  TF_Output start = number(0);
  TF_WhileParams loop = start_loop("loop", &start, 1, 3);
  TF_AbortWhile(&loop);
  graph = outer;
  assert_int_equal(count_operations(), 1);
  assert_tensor(run(power_loop("loop", start, number(2), number(1))), "float[] 8");
}

TEST(loop_needs_a_variable) {
  TF_NewWhile(graph, NULL, 0, status);
  assert_fails(TF_INVALID_ARGUMENT);
}

static void assert_rejected(const TF_WhileParams *loop, TF_Graph *outer, TF_Code code) {
  TF_Output y;
  finish_loop(loop, outer, &y);
  assert_fails(code);
}

TEST(unset_fields_fail) {
  TF_Graph *outer = graph;
  TF_Output start = number(0);
  TF_WhileParams nameless = start_loop(NULL, &start, 1, 3);
  assert_rejected(&nameless, outer, TF_INVALID_ARGUMENT);
  TF_WhileParams no_condition = start_loop("a", &start, 1, 3);
  no_condition.cond_output.oper = NULL;
  assert_rejected(&no_condition, outer, TF_INVALID_ARGUMENT);
  TF_WhileParams no_body = start_loop("b", &start, 1, 3);
  no_body.body_outputs[0].oper = NULL;
  assert_rejected(&no_body, outer, TF_INVALID_ARGUMENT);
}

TEST(wrong_outputs_fail) {
  TF_Graph *outer = graph;
  TF_Output start = number(0);
  TF_WhileParams not_bool = start_loop("a", &start, 1, 3);
  not_bool.cond_output = not_bool.cond_inputs[0];
  assert_rejected(&not_bool, outer, TF_INVALID_ARGUMENT);
  TF_WhileParams beyond = start_loop("b", &start, 1, 3);
  beyond.cond_output.index = 5;
  assert_rejected(&beyond, outer, TF_INVALID_ARGUMENT);
  TF_WhileParams foreign = start_loop("c", &start, 1, 3);
  foreign.body_outputs[0] = start;
  assert_rejected(&foreign, outer, TF_INVALID_ARGUMENT);
}

TEST(failure_in_the_body_ends_the_run) {
  TF_Output x = placeholder("x", TF_FLOAT);
  TF_Output y = power_loop("loop", number(0), x, constant(NULL, FLOATS(1, 1)));
  assert_null(RUN(y, {x, FLOATS(1, 2, 3)}));
  assert_fails_naming(TF_INVALID_ARGUMENT, "loop/body/product");
  assert_tensor(RUN(y, {x, FLOATS(1, 2)}), "float[2] 1 8");
}

TEST(timeout_ends_an_endless_loop) {
  TF_Graph *outer = graph;
  TF_WhileParams loop = start_loop("loop", OUTPUTS(number(0)), 3);
  TF_Output y;
  finish_loop(&loop, outer, &y);
  open_session();
  TF_Tensor *result = NULL;
  TF_Buffer *options = buffer_of(BYTES("\x10\x14")); /* timeout_in_ms: 20 */
  TF_SessionRun(session, options, NULL, NULL, 0, &y, &result, 1, NULL, 0, NULL, status);
  assert_fails(TF_DEADLINE_EXCEEDED);
}

static TF_Output gradient(TF_Output y, TF_Output x) {
  TF_Output result;
  TF_AddGradients(graph, &y, 1, &x, 1, NULL, status, &result);
  assert_ok();
  return result;
}

TEST(gradient_counts_the_iterations) {
  skip_on_reference("builds a graph that cannot run");
  TF_Graph *outer = graph;
  TF_Output x = placeholder("x", TF_FLOAT);
  TF_WhileParams loop = start_loop("loop", &x, 1, 100);
  loop.body_outputs[0] = OP("Add", NULL, loop.body_inputs[0], loop.body_inputs[0]);
  TF_Output y;
  finish_loop(&loop, outer, &y);
  TF_Output slope = gradient(y, x);
  assert_tensor(RUN(slope, {x, scalar(10)}), "float[] 16");
  assert_tensor(RUN(slope, {x, scalar(60)}), "float[] 2");
  assert_tensor(RUN(slope, {x, scalar(200)}), "float[] 1");
}

TEST(gradient_uses_the_values_of_each_iteration) {
  skip_on_reference("aborts");
  TF_Output x = placeholder("x", TF_FLOAT);
  TF_Output y = power_loop("loop", number(0), x, number(5));
  assert_tensor(RUN(gradient(y, x), {x, scalar(2)}), "float[] 60");
}

TEST(gradient_passes_through_a_counter) {
  TF_Graph *outer = graph;
  TF_Output x = placeholder("x", TF_INT32);
  TF_WhileParams loop = TF_NewWhile(graph, &x, 1, status);
  loop.name = "loop";
  graph = loop.cond_graph;
  loop.cond_output = OP("Less", NULL, loop.cond_inputs[0], constant(NULL, int_scalar(10)));
  graph = loop.body_graph;
  TF_Output one = constant(NULL, int_scalar(1));
  TF_OperationDescription *sum = begin("AddN", NULL);
  TF_AddInputList(sum, OUTPUTS(loop.body_inputs[0], one));
  loop.body_outputs[0] = finish(sum);
  TF_Output y;
  finish_loop(&loop, outer, &y);
  assert_tensor(RUN(gradient(y, x), {x, int_scalar(0)}), "int32[] 1");
}

TEST(gradient_passes_through_nested_and_successive_loops) {
  skip_on_reference("aborts");
  TF_Graph *outer = graph;
  TF_Output x = placeholder("x", TF_FLOAT);
  TF_WhileParams loop = start_loop("outer", OUTPUTS(number(0), x, number(1)), 2);
  count_up(&loop);
  loop.body_outputs[2] =
      power_loop("inner", loop.body_inputs[0], loop.body_inputs[1], loop.body_inputs[2]);
  TF_Output outputs[3];
  finish_loop(&loop, outer, outputs);
  assert_ok();
  TF_Output sixth_power = power_loop("after", outputs[0], x, outputs[2]);
  assert_tensor(RUN(sixth_power, {x, scalar(2)}), "float[] 64");
  assert_tensor(RUN(gradient(sixth_power, x), {x, scalar(2)}), "float[] 192");
}

TEST(imported_copies_of_a_loop_run_in_sequence) {
  skip_on_reference("takes the copies for one loop");
  power_loop("loop", number(0), placeholder("x", TF_FLOAT), number(1));
  TF_Buffer *graph_def = export_graph();
  graph = new_graph();
  TF_Output value = number(2);
  for (int i = 0; i < 2; i++) {
    TF_ImportGraphDefOptions *options = new_import_options();
    TF_ImportGraphDefOptionsSetPrefix(options, format("copy%d", i));
    TF_ImportGraphDefOptionsAddInputMapping(options, "x", 0, value);
    TF_ImportGraphDefOptionsAddReturnOutput(options, "loop/Exit_2", 0);
    TF_GraphImportGraphDefWithReturnOutputs(graph, graph_def, options, &value, 1, status);
    assert_ok();
  }
  assert_tensor(run(value), "float[] 512");
}

TEST(loop_variable_may_change_shape) {
  TF_Graph *outer = graph;
  TF_WhileParams loop = start_loop("loop", OUTPUTS(number(0), placeholder("x", TF_FLOAT)), 2);
  count_up(&loop);
  TF_Output axis = constant(NULL, int_scalar(0));
  loop.body_outputs[1] = OP("ExpandDims", NULL, loop.body_inputs[1], axis);
  TF_Output outputs[2];
  finish_loop(&loop, outer, outputs);
  assert_ok();
  assert_tensor(RUN(outputs[1], {find("x"), FLOATS(4, 5)}), "float[1,1,2] 4 5");
}

TEST(body_updates_a_resource_variable) {
  skip_on_reference("finds a back edge in the body");
  TF_Graph *outer = graph;
  TF_Output variable = resource_variable("v");
  TF_Output initialize = OP("AssignVariableOp", NULL, variable, number(0));
  TF_WhileParams loop = start_loop("loop", OUTPUTS(number(0), variable), 4);
  TF_Output add = OP("AssignAddVariableOp", NULL, loop.body_inputs[1], loop.body_inputs[0]);
  TF_OperationDescription *next = BEGIN("Add", NULL, loop.body_inputs[0], number(1));
  TF_AddControlInput(next, add.oper);
  loop.body_outputs[0] = finish(next);
  TF_Output outputs[2];
  finish_loop(&loop, outer, outputs);
  assert_ok();
  run_target(initialize.oper);
  assert_tensor(run(outputs[0]), "float[] 4");
  assert_tensor(run(read_variable(variable)), "float[] 6");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      CASE(loop_runs_any_number_of_times),
      CASE(loop_is_made_of_frame_operations_that_survive_export),
      CASE(loops_nest_and_follow_each_other),
      CASE(body_may_return_a_constant),
      CASE(loop_runs_inside_a_function),
      CASE(aborted_loop_adds_nothing),
      CASE(loop_needs_a_variable),
      CASE(unset_fields_fail),
      CASE(wrong_outputs_fail),
      CASE(failure_in_the_body_ends_the_run),
      CASE(timeout_ends_an_endless_loop),
      CASE(gradient_counts_the_iterations),
      CASE(gradient_uses_the_values_of_each_iteration),
      CASE(gradient_passes_through_a_counter),
      CASE(gradient_passes_through_nested_and_successive_loops),
      CASE(imported_copies_of_a_loop_run_in_sequence),
      CASE(loop_variable_may_change_shape),
      CASE(body_updates_a_resource_variable),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
