/* Importing and exporting GraphDefs. */
#include "support.h"

enum { GRAPH_NODE = 1, GRAPH_VERSIONS = 4, VERSION_PRODUCER = 1 };

/* sum = x + two, after "first"; y = -sum. */
static TF_Buffer *sample(void) {
  TF_Graph *outer = graph;
  graph = new_graph();
  TF_Output x = shaped_placeholder("x", DIMS(-1));
  TF_OperationDescription *description = BEGIN("AddV2", "sum", x, constant("two", scalar(2)));
  TF_AddControlInput(description, no_op("first"));
  description = BEGIN("Neg", "y", finish(description));
  TF_SetDevice(description, "/device:CPU:0");
  TF_ColocateWith(description, x.oper);
  finish(description);
  TF_Buffer *graph_def = export_graph();
  graph = outer;
  return graph_def;
}

static void import_sample(const TF_ImportGraphDefOptions *options) {
  TF_GraphImportGraphDef(graph, sample(), options, status);
}

static TF_ImportGraphDefOptions *with_prefix(const char *prefix) {
  TF_ImportGraphDefOptions *options = new_import_options();
  TF_ImportGraphDefOptionsSetPrefix(options, prefix);
  return options;
}

static void delete_results(void *results) {
  TF_DeleteImportGraphDefResults(results);
}

static TF_ImportGraphDefResults *import_for_results(const TF_ImportGraphDefOptions *options) {
  return keep(TF_GraphImportGraphDefWithResults(graph, sample(), options, status), delete_results);
}

TEST(exported_graph_imports_and_runs) {
  assert_int_equal(count_fields(sample(), GRAPH_NODE), 5);
  import_graph(sample());
  assert_ok();
  assert_node("sum", "AddV2(x, two, ^first)");
  assert_shape(find("y"), "[?]");
  assert_tensor(RUN(find("y"), {find("x"), FLOATS(1, 5)}), "float[2] -3 -7");
}

TEST(versions_follow_the_oldest_import) {
  TF_Buffer *versions = new_buffer();
  TF_GraphVersions(graph, versions, status);
  assert_ok();
  assert_int_equal(int_field(versions, VERSION_PRODUCER), 2129);
  assert_int_equal(int_field(field(export_graph(), GRAPH_VERSIONS, 0), VERSION_PRODUCER), 2129);

  import_graph(read_fixture("annotated.pb"));
  assert_ok();
  assert_int_equal(int_field(field(export_graph(), GRAPH_VERSIONS, 0), VERSION_PRODUCER), 1000);
}

TEST(prefix_applies_to_names_inputs_and_colocation) {
  char prefix[] = "a";
  TF_ImportGraphDefOptions *options = with_prefix(prefix);
  prefix[0] = 'z';
  import_sample(options);
  assert_ok();
  import_sample(with_prefix("b/"));
  assert_ok();
  assert_node("a/sum", "AddV2(a/x, a/two, ^a/first)");
  assert_node("b/y", "Neg(b/sum)");
  assert_true(buffer_contains(named_field(export_graph(), GRAPH_NODE, "b/y"), "loc:@b/x"));

  import_sample(with_prefix("no spaces"));
  assert_fails(TF_INVALID_ARGUMENT);
}

TEST(taken_names_fail_or_are_made_unique) {
  no_op("sum");
  import_graph(sample());
  assert_fails_naming(TF_INVALID_ARGUMENT, "sum");
  assert_int_equal(count_operations(), 1);

  TF_ImportGraphDefOptions *options = new_import_options();
  TF_ImportGraphDefOptionsSetUniquifyNames(options, 1);
  import_sample(options);
  assert_ok();
  assert_node("y", "Neg(sum_1)");
  import_sample(options);
  assert_ok();
  assert_node("sum_2", "AddV2(x_1, two_1, ^first_1)");
  assert_true(buffer_contains(named_field(export_graph(), GRAPH_NODE, "y_1"), "loc:@x_1"));
}

TEST(taken_prefix_is_shared_or_made_unique) {
  no_op("model/other");
  TF_ImportGraphDefOptions *options = with_prefix("model");
  import_sample(options);
  assert_ok();
  assert_node("model/y", "Neg(model/sum)");
  TF_ImportGraphDefOptionsSetUniquifyPrefix(options, 1);
  import_sample(options);
  assert_ok();
  assert_node("model_1/y", "Neg(model_1/sum)");
}

TEST(prefixed_names_must_be_free_too) {
  skip_on_reference("adds a second operation of the same name");
  no_op("model/sum");
  import_sample(with_prefix("model"));
  assert_fails_naming(TF_INVALID_ARGUMENT, "model/sum");
}

TEST(default_device_fills_the_gaps) {
  TF_ImportGraphDefOptions *options = new_import_options();
  TF_ImportGraphDefOptionsSetDefaultDevice(options, "/cpu:0");
  import_sample(options);
  assert_ok();
  assert_string_equal(TF_OperationDevice(find("sum").oper), "/cpu:0");
  assert_string_equal(TF_OperationDevice(find("y").oper), "/device:CPU:0");
}

TEST(inputs_and_control_inputs_are_mapped) {
  TF_ImportGraphDefOptions *options = with_prefix("in");
  TF_ImportGraphDefOptionsAddInputMapping(options, "x", 0, constant("mine", FLOATS(1, 2, 3)));
  TF_ImportGraphDefOptionsRemapControlDependency(options, "first", no_op("earlier"));
  import_sample(options);
  assert_ok();
  assert_node("in/sum", "AddV2(mine, in/two, ^earlier)");
  assert_node("in/x", "Placeholder()");
  assert_shape(find("in/y"), "[3]");
  assert_tensor(run(find("in/y")), "float[3] -3 -4 -5");
}

TEST(mapping_to_another_dtype_fails_and_adds_nothing) {
  TF_Output mine = constant("mine", INTS(1));
  TF_ImportGraphDefOptions *options = new_import_options();
  TF_ImportGraphDefOptionsAddInputMapping(options, "x", 0, mine);
  import_sample(options);
  assert_fails(TF_INVALID_ARGUMENT);
  assert_int_equal(count_operations(), 1);
  assert_int_equal(TF_OperationOutputNumConsumers(mine), 0);
}

TEST(control_dependencies_go_to_operations_without_imported_inputs) {
  TF_ImportGraphDefOptions *options = new_import_options();
  TF_ImportGraphDefOptionsAddControlDependency(options, no_op("a"));
  TF_ImportGraphDefOptionsAddControlDependency(options, no_op("b"));
  import_sample(options);
  assert_ok();
  assert_node("two", "Const(^a, ^b)");
  assert_node("first", "NoOp(^a, ^b)");
  assert_node("y", "Neg(sum)");
}

TEST(results_hold_what_was_asked_for) {
  TF_Output mine = constant("mine", FLOATS(1));
  TF_ImportGraphDefOptions *options = with_prefix("in");
  TF_ImportGraphDefOptionsAddInputMapping(options, "x", 0, mine);
  TF_ImportGraphDefOptionsAddReturnOutput(options, "y", 0);
  TF_ImportGraphDefOptionsAddReturnOutput(options, "x", 0);
  TF_ImportGraphDefOptionsAddReturnOperation(options, "x");
  assert_int_equal(TF_ImportGraphDefOptionsNumReturnOutputs(options), 2);
  assert_int_equal(TF_ImportGraphDefOptionsNumReturnOperations(options), 1);
  TF_ImportGraphDefResults *results = import_for_results(options);
  assert_ok();

  int count = 0;
  TF_Output *outputs = NULL;
  TF_ImportGraphDefResultsReturnOutputs(results, &count, &outputs);
  assert_int_equal(count, 2);
  assert_ptr_equal(outputs[0].oper, find("in/y").oper);
  assert_ptr_equal(outputs[1].oper, mine.oper);
  TF_Operation **operations = NULL;
  TF_ImportGraphDefResultsReturnOperations(results, &count, &operations);
  assert_int_equal(count, 1);
  assert_ptr_equal(operations[0], find("in/x").oper);
}

TEST(results_list_mappings_of_absent_sources) {
  TF_Output mine = constant("mine", FLOATS(1));
  TF_ImportGraphDefOptions *options = new_import_options();
  TF_ImportGraphDefOptionsAddInputMapping(options, "y", 0, mine); /* Unused, but present. */
  TF_ImportGraphDefOptionsAddInputMapping(options, "sum", 3, mine);
  /* TensorFlow returns a stale pointer for a short name that is not the last. */
  TF_ImportGraphDefOptionsAddInputMapping(options, "absent_from_the_graph_def", 0, mine);
  TF_ImportGraphDefResults *results = import_for_results(options);
  assert_ok();

  int count = 0;
  const char **names = NULL;
  int *indices = NULL;
  TF_ImportGraphDefResultsMissingUnusedInputMappings(results, &count, &names, &indices);
  assert_int_equal(count, 2);
  assert_string_equal(format("%s:%d %s:%d", names[0], indices[0], names[1], indices[1]),
                      "absent_from_the_graph_def:0 sum:3");
}

TEST(returning_something_absent_fails) {
  TF_ImportGraphDefOptions *options = new_import_options();
  TF_ImportGraphDefOptionsAddReturnOutput(options, "absent", 0);
  assert_null(import_for_results(options));
  assert_fails_naming(TF_INVALID_ARGUMENT, "absent");
  options = new_import_options();
  TF_ImportGraphDefOptionsAddReturnOutput(options, "y", 1);
  assert_null(import_for_results(options));
  assert_fails(TF_INVALID_ARGUMENT);
  options = new_import_options();
  TF_ImportGraphDefOptionsAddReturnOperation(options, "absent");
  assert_null(import_for_results(options));
  assert_fails_naming(TF_INVALID_ARGUMENT, "absent");
  assert_int_equal(count_operations(), 0);
}

TEST(return_outputs_must_match_the_options) {
  TF_ImportGraphDefOptions *options = new_import_options();
  TF_ImportGraphDefOptionsAddReturnOutput(options, "sum", 0);
  TF_Output outputs[2];
  TF_GraphImportGraphDefWithReturnOutputs(graph, sample(), options, outputs, 2, status);
  assert_fails(TF_INVALID_ARGUMENT);
  TF_GraphImportGraphDefWithReturnOutputs(graph, sample(), options, NULL, 1, status);
  assert_fails(TF_INVALID_ARGUMENT);
  TF_GraphImportGraphDefWithReturnOutputs(graph, sample(), options, outputs, 1, status);
  assert_ok();
  assert_ptr_equal(outputs[0].oper, find("sum").oper);
}

TEST(ancient_graph_runs) {
  import_graph(read_fixture("ancient.pb"));
  assert_ok();
  assert_shape(find("x"), "?"); /* An empty shape attr used to mean any shape. */
  unsigned char is_transposed = 1;
  TF_OperationGetAttrBool(find("product").oper, "transpose_a", &is_transposed, status);
  assert_ok();
  assert_false(is_transposed);
  assert_tensor(RUN(find("y"), {find("x"), matrix(1, 2, FLOATS(1, 10))}), "float[1,2] 21 22");
}

TEST(recorded_output_shapes_are_used) {
  import_graph(read_fixture("annotated.pb"));
  assert_ok();
  assert_shape(find("y"), "[?,7]");
  TF_OperationGetAttrMetadata(find("x").oper, "_output_shapes", status);
  assert_fails(TF_INVALID_ARGUMENT);
}

TEST(unknown_attr_is_tolerated) {
  import_graph(read_fixture("unknown_attr.pb"));
  assert_ok();
  assert_tensor(RUN(find("y"), {find("x"), scalar(1)}), "float[] -1");
}

TEST(unknown_fields_of_a_node_are_kept) {
  /* node { name: "n" op: "NoOp" 15: "new" } */
  import_graph(buffer_of(BYTES("\x0a\x0e\x0a\x01n\x12\x04NoOp\x7a\x03new")));
  assert_ok();
  assert_bytes(field(field(export_graph(), GRAPH_NODE, 0), 15, 0), "new");
}

TEST(colocation_check_can_be_turned_off) {
  TF_ImportGraphDefOptions *options = new_import_options();
  TF_ImportGraphDefOptionsSetValidateColocationConstraints(options, 0);
  TF_GraphImportGraphDef(graph, read_fixture("unknown_colocation.pb"), options, status);
  assert_ok();
  assert_node("y", "Neg(x)");
}

TEST(faulty_graphs_fail_and_add_nothing) {
  static const struct {
    const char *file;
    TF_Code code;
    const char *word;
  } cases[] = {
      {"unknown_op.pb", TF_NOT_FOUND, "Op type not registered 'Frobnicate' in binary"},
      {"retired_op.pb", TF_UNIMPLEMENTED, "BatchCholesky"},
      {"from_the_future.pb", TF_INVALID_ARGUMENT, "version"},
      {"unknown_input.pb", TF_INVALID_ARGUMENT, "absent"},
      {"unknown_control_input.pb", TF_INVALID_ARGUMENT, "absent"},
      {"unknown_output.pb", TF_INVALID_ARGUMENT, "'x'"},
      {"unknown_colocation.pb", TF_INVALID_ARGUMENT, "absent"},
      {"duplicate_name.pb", TF_INVALID_ARGUMENT, "'x'"},
      {"invalid_name.pb", TF_INVALID_ARGUMENT, "a b"},
      {"cycle.pb", TF_INVALID_ARGUMENT, "cycle"},
      {"missing_attr.pb", TF_INVALID_ARGUMENT, "'T'"},
      {"missing_input.pb", TF_INVALID_ARGUMENT, "'y'"},
      {"control_input_first.pb", TF_INVALID_ARGUMENT, "'y'"},
      {"wrong_dtype.pb", TF_INVALID_ARGUMENT, "'y'"},
      {"wrong_shapes.pb", TF_INVALID_ARGUMENT, "'y'"},
  };
  for (int i = 0; i < COUNT(cases); i++) {
    import_graph(read_fixture(cases[i].file));
    assert_fails_naming(cases[i].code, cases[i].word);
    assert_int_equal(count_operations(), 0);
  }
  import_graph(sample());
  assert_ok();
}

TEST(bytes_that_are_no_graph_fail) {
  import_graph(buffer_of("", 0));
  assert_ok();
  import_graph(buffer_of(BYTES(NOT_A_PROTO)));
  assert_fails(TF_INVALID_ARGUMENT);
  import_graph(read_fixture("affine/saved_model.pb"));
  assert_fails(TF_INVALID_ARGUMENT);
  TF_Buffer *whole = sample();
  import_graph(buffer_of(whole->data, whole->length - 1));
  assert_fails(TF_INVALID_ARGUMENT);
  assert_int_equal(count_operations(), 0);
}

TEST(import_without_serialization_takes_bytes) {
  skip_on_reference("takes the bytes for a C++ object");
  keep(TF_GraphImportGraphDefWithResultsNoSerialization(graph, sample(), new_import_options(),
                                                        status),
       delete_results);
  assert_ok();
  assert_node("y", "Neg(sum)");
}

TEST(operations_are_listed_after_their_inputs) {
  import_graph(read_fixture("ancient.pb"));
  const char *names = "";
  size_t position = 0;
  for (TF_Operation *operation; (operation = TF_GraphNextOperation(graph, &position));) {
    names = format("%s%s ", names, TF_OperationName(operation));
  }
  assert_string_equal(names, "weights zeros first x product y ");
}

TEST(mapping_may_cut_a_graph_with_a_dangling_input) {
  TF_ImportGraphDefOptions *options = new_import_options();
  TF_ImportGraphDefOptionsAddInputMapping(options, "absent", 0, number(4));
  TF_GraphImportGraphDef(graph, read_fixture("unknown_input.pb"), options, status);
  assert_ok();
  assert_tensor(run(find("y")), "float[] -4");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      CASE(exported_graph_imports_and_runs),
      CASE(versions_follow_the_oldest_import),
      CASE(prefix_applies_to_names_inputs_and_colocation),
      CASE(taken_names_fail_or_are_made_unique),
      CASE(taken_prefix_is_shared_or_made_unique),
      CASE(prefixed_names_must_be_free_too),
      CASE(default_device_fills_the_gaps),
      CASE(inputs_and_control_inputs_are_mapped),
      CASE(mapping_to_another_dtype_fails_and_adds_nothing),
      CASE(control_dependencies_go_to_operations_without_imported_inputs),
      CASE(results_hold_what_was_asked_for),
      CASE(results_list_mappings_of_absent_sources),
      CASE(returning_something_absent_fails),
      CASE(return_outputs_must_match_the_options),
      CASE(ancient_graph_runs),
      CASE(recorded_output_shapes_are_used),
      CASE(unknown_attr_is_tolerated),
      CASE(unknown_fields_of_a_node_are_kept),
      CASE(colocation_check_can_be_turned_off),
      CASE(faulty_graphs_fail_and_add_nothing),
      CASE(bytes_that_are_no_graph_fail),
      CASE(import_without_serialization_takes_bytes),
      CASE(operations_are_listed_after_their_inputs),
      CASE(mapping_may_cut_a_graph_with_a_dangling_input),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
