/* Adding operations to a graph, inspecting them and changing them. */
#include "support.h"

enum { NODE_NAME = 1, NODE_OP = 2, NODE_INPUT = 3, NODE_DEVICE = 4, NODE_ATTR = 5, NODE_TYPE = 7 };

static TF_Buffer *node_def(TF_Operation *operation) {
  TF_Buffer *buffer = new_buffer();
  TF_OperationToNodeDef(operation, buffer, status);
  assert_ok();
  return buffer;
}

static TF_Output split(const char *name, TF_Output value, int count) {
  TF_OperationDescription *description = BEGIN("Split", name, constant(NULL, int_scalar(0)), value);
  TF_SetAttrInt(description, "num_split", count);
  return finish(description);
}

TEST(operation_describes_itself) {
  TF_Output a = placeholder("a", TF_INT32);
  TF_Output b = constant("b", int_scalar(3));
  TF_Operation *less = OP("Less", "scope/less", a, b).oper;
  assert_string_equal(TF_OperationName(less), "scope/less");
  assert_string_equal(TF_OperationOpType(less), "Less");
  assert_string_equal(TF_OperationDevice(less), "");
  assert_int_equal(TF_OperationNumInputs(less), 2);
  assert_int_equal(TF_OperationNumOutputs(less), 1);
  assert_int_equal(TF_OperationInputType((TF_Input){less, 1}), TF_INT32);
  assert_int_equal(TF_OperationOutputType((TF_Output){less, 0}), TF_BOOL);
  assert_ptr_equal(TF_OperationInput((TF_Input){less, 1}).oper, b.oper);
  assert_int_equal(TF_OperationNumControlInputs(a.oper), 0);
  assert_int_equal(TF_OperationNumControlOutputs(less), 0);

  TF_Output inputs[2] = {{0}};
  TF_OperationAllInputs(less, inputs, 1);
  assert_ptr_equal(inputs[0].oper, a.oper);
  assert_null(inputs[1].oper);
}

TEST(graph_lists_operations_in_order) {
  assert_int_equal(count_operations(), 0);
  TF_Operation *first = no_op("z");
  TF_Operation *second =
      TF_FinishOperationLocked(TF_NewOperationLocked(graph, "NoOp", "a"), status);
  assert_ok();
  size_t position = 0;
  assert_ptr_equal(TF_GraphNextOperation(graph, &position), first);
  assert_ptr_equal(TF_GraphNextOperation(graph, &position), second);
  assert_null(TF_GraphNextOperation(graph, &position));
  assert_ptr_equal(TF_GraphOperationByName(graph, "a"), second);
  assert_null(TF_GraphOperationByName(graph, "a:0"));
}

TEST(list_arguments) {
  TF_Output parts = split("parts", constant(NULL, FLOATS(1, 2, 3)), 3);
  TF_OperationDescription *description = begin("ConcatV2", "joined");
  TF_AddInputList(description, OUTPUTS({parts.oper, 2}, parts));
  TF_AddInput(description, constant("axis", int_scalar(0)));
  TF_Output joined = finish(description);
  assert_node("joined", "ConcatV2(parts:2, parts, axis)");
  assert_int_equal(TF_OperationInputListLength(joined.oper, "values", status), 2);
  assert_int_equal(TF_OperationInputListLength(joined.oper, "axis", status), 1);
  assert_int_equal(TF_OperationOutputListLength(parts.oper, "output", status), 3);
  assert_ok();
  assert_int_equal(TF_OperationInputListLength(joined.oper, "absent", status), -1);
  assert_fails_naming(TF_INVALID_ARGUMENT, "absent");
  assert_int_equal(TF_OperationOutputListLength(joined.oper, "values", status), -1);
  assert_fails(TF_INVALID_ARGUMENT);
  assert_tensor(run(joined), "float[2] 3 1");
}

TEST(list_of_mixed_types_sets_its_attr) {
  TF_OperationDescription *description = begin("IdentityN", NULL);
  TF_AddInputList(description, OUTPUTS(number(1), constant(NULL, INTS(2))));
  TF_Output second = {finish(description).oper, 1};
  assert_int_equal(TF_OperationOutputType(second), TF_INT32);
  assert_tensor(run(second), "int32[1] 2");
}

TEST(consumers_are_counted_per_input) {
  TF_Output parts = split("parts", placeholder("x", TF_FLOAT), 2);
  TF_Operation *square = OP("Mul", "square", parts, parts).oper;
  assert_int_equal(TF_OperationOutputNumConsumers(parts), 2);
  assert_int_equal(TF_OperationOutputNumConsumers((TF_Output){parts.oper, 1}), 0);

  TF_Input consumers[3] = {{0}};
  assert_int_equal(TF_OperationOutputConsumers(parts, consumers, 1), 2);
  assert_null(consumers[1].oper);
  assert_int_equal(TF_OperationOutputConsumers(parts, consumers, 3), 2);
  assert_true(consumers[0].oper == square && consumers[1].oper == square);
  assert_int_equal(consumers[0].index + consumers[1].index, 1);
}

TEST(control_inputs_keep_their_order) {
  TF_Operation *a = no_op("a");
  TF_Operation *b = no_op("b");
  TF_OperationDescription *description = begin("NoOp", "after");
  TF_AddControlInput(description, b);
  TF_AddControlInput(description, a);
  TF_Operation *after = finish(description).oper;
  assert_int_equal(TF_OperationNumInputs(after), 0);
  assert_string_equal(text_of(field(node_def(after), NODE_INPUT, 0)), "^b");
  assert_string_equal(text_of(field(node_def(after), NODE_INPUT, 1)), "^a");
  assert_int_equal(count_fields(node_def(after), NODE_INPUT), 2);

  TF_Operation *found[2] = {0};
  assert_int_equal(TF_OperationGetControlOutputs(a, found, 2), 1);
  assert_ptr_equal(found[0], after);
  assert_int_equal(TF_OperationNumControlOutputs(a), 1);
  assert_int_equal(TF_OperationGetControlInputs(after, found, 1),
                   TF_OperationNumControlInputs(after));
  assert_ptr_equal(found[0], b);
  assert_null(found[1]);
}

TEST(node_def_holds_inputs_device_and_attrs) {
  TF_Output parts = split("parts", placeholder("x", TF_FLOAT), 2);
  TF_OperationDescription *description = BEGIN("MatMul", "product", parts, {parts.oper, 1});
  TF_SetDevice(description, "/cpu:0");
  TF_Operation *product = finish(description).oper;
  assert_string_equal(TF_OperationDevice(product), "/cpu:0");

  TF_Buffer *node = node_def(product);
  assert_bytes(field(node, NODE_NAME, 0), "product");
  assert_bytes(field(node, NODE_OP, 0), "MatMul");
  assert_bytes(field(node, NODE_INPUT, 0), "parts");
  assert_bytes(field(node, NODE_INPUT, 1), "parts:1");
  assert_bytes(field(node, NODE_DEVICE, 0), "/cpu:0");
  assert_bytes(field(named_field(node, NODE_ATTR, "T"), 2, 0), "\x30\x01");
  assert_bytes(field(named_field(node, NODE_ATTR, "transpose_a"), 2, 0), "\x28\x00");
}

static const char *show_colocation(TF_Output output) {
  const TF_Buffer *attr = named_field(node_def(output.oper), NODE_ATTR, "_class");
  const TF_Buffer *list = field(field(attr, 2, 0), 1, 0);
  const char *text = "";
  for (int i = 0; i < count_fields(list, 2); i++) {
    text = format("%s%s;", text, text_of(field(list, 2, i)));
  }
  return text;
}

TEST(colocation_is_a_sorted_set_that_the_class_attr_replaces) {
  TF_Operation *a = no_op("a");
  TF_Operation *b = no_op("b");
  TF_OperationDescription *description = begin("NoOp", NULL);
  TF_ColocateWith(description, b);
  TF_ColocateWith(description, a);
  TF_ColocateWith(description, b);
  assert_string_equal(show_colocation(finish(description)), "loc:@a;loc:@b;");

  description = begin("NoOp", NULL);
  TF_ColocateWith(description, a);
  TF_SetAttrStringList(description, "_class", (const void *[]){"loc:@c"}, (size_t[]){6}, 1);
  TF_ColocateWith(description, b);
  assert_string_equal(show_colocation(finish(description)), "loc:@b;loc:@c;");
}

static void assert_rejected(TF_OperationDescription *description, TF_Code code, const char *word) {
  int count = count_operations();
  assert_null(try_finish(description));
  assert_fails_naming(code, word);
  assert_int_equal(count_operations(), count);
}

TEST(unknown_op_has_the_message_that_clients_look_for) {
  assert_null(try_finish(begin("Frobnicate", "x")));
  assert_non_null(strstr(TF_Message(status), "Op type not registered 'Frobnicate' in binary"));
  assert_fails(TF_INVALID_ARGUMENT);
}

TEST(duplicate_name_is_rejected) {
  no_op("taken");
  assert_rejected(begin("NoOp", "taken"), TF_INVALID_ARGUMENT, "taken");
}

TEST(any_name_is_taken_until_it_is_imported) {
  const char *names[] = {"const/0/[1 2]", "a:1", "/a", "\xc3\xa9"};
  for (int i = 0; i < COUNT(names); i++) {
    graph = new_graph();
    OP("Neg", NULL, constant(names[i], scalar(1)));
    assert_string_equal(TF_OperationName(find(names[i]).oper), names[i]);
    TF_Buffer *exported = export_graph();
    graph = new_graph();
    import_graph(exported);
    assert_fails(TF_INVALID_ARGUMENT);
  }
}

TEST(operation_of_any_name_runs) {
  skip_on_reference("refuses the name in the first run");
  assert_tensor(run(OP("Neg", "a:1", constant("a b", scalar(1)))), "float[] -1");
}

TEST(wrong_inputs_are_rejected) {
  TF_Output real = placeholder("real", TF_FLOAT);
  TF_Output integer = placeholder("integer", TF_INT32);
  assert_rejected(BEGIN("Add", "few", real), TF_INVALID_ARGUMENT, "few");
  assert_rejected(BEGIN("Neg", "many", real, real), TF_INVALID_ARGUMENT, "many");
  assert_rejected(BEGIN("Add", "mixed", real, integer), TF_INVALID_ARGUMENT, "mixed");
  assert_rejected(BEGIN("Sqrt", "barred", integer), TF_INVALID_ARGUMENT, "barred");
  assert_rejected(BEGIN("LogicalNot", "fixed", real), TF_INVALID_ARGUMENT, "fixed");
  assert_rejected(BEGIN("Neg", "beyond", {real.oper, 1}), TF_INVALID_ARGUMENT, "beyond");
  assert_rejected(BEGIN("AddN", "no_list", real), TF_INVALID_ARGUMENT, "no_list");
  assert_rejected(BEGIN("Assign", "no_ref", real, real), TF_INVALID_ARGUMENT, "no_ref");

  TF_OperationDescription *description = begin("Neg", "list");
  TF_AddInputList(description, &real, 1);
  assert_rejected(description, TF_INVALID_ARGUMENT, "list");
  description = begin("AddN", "short");
  TF_AddInputList(description, NULL, 0);
  assert_rejected(description, TF_INVALID_ARGUMENT, "short");
  description = begin("AddN", "uneven");
  TF_AddInputList(description, OUTPUTS(real, integer));
  assert_rejected(description, TF_INVALID_ARGUMENT, "uneven");
}

TEST(wrong_attrs_are_rejected) {
  TF_Output x = placeholder("x", TF_FLOAT);
  assert_rejected(begin("Placeholder", "p"), TF_INVALID_ARGUMENT, "dtype");

  TF_OperationDescription *description = begin("Placeholder", "p");
  TF_SetAttrInt(description, "dtype", TF_FLOAT);
  assert_rejected(description, TF_INVALID_ARGUMENT, "dtype");
  description = BEGIN("Neg", "contradicted", x);
  TF_SetAttrType(description, "T", TF_DOUBLE);
  assert_rejected(description, TF_INVALID_ARGUMENT, "contradicted");
  description = BEGIN("BiasAdd", NULL, x, x);
  TF_SetAttrString(description, "data_format", BYTES("HWCN"));
  assert_rejected(description, TF_INVALID_ARGUMENT, "data_format");
  description = BEGIN("Split", NULL, constant(NULL, int_scalar(0)), x);
  TF_SetAttrInt(description, "num_split", 0);
  assert_rejected(description, TF_INVALID_ARGUMENT, "num_split");
}

TEST(attr_set_twice_must_agree) {
  TF_OperationDescription *description = begin("Placeholder", NULL);
  TF_SetAttrType(description, "dtype", TF_FLOAT);
  TF_SetAttrType(description, "dtype", TF_FLOAT);
  finish(description);
  description = begin("Placeholder", NULL);
  TF_SetAttrType(description, "dtype", TF_FLOAT);
  TF_SetAttrType(description, "dtype", TF_INT32);
  assert_rejected(description, TF_INVALID_ARGUMENT, "dtype");
}

TEST(attr_outside_the_signature_is_kept) {
  TF_OperationDescription *description = BEGIN("Neg", NULL, number(1));
  TF_SetAttrInt(description, "novelty", 1);
  TF_Output y = finish(description);
  assert_int_equal(TF_OperationGetNumAttrs(y.oper), 2);
  assert_tensor(run(y), "float[] -1");
}

TEST(wrong_shapes_are_rejected_and_leave_no_trace) {
  TF_Output a = constant("a", FLOATS(1, 2));
  TF_Output b = constant("b", FLOATS(1, 2, 3));
  assert_rejected(BEGIN("Add", "sum", a, b), TF_INVALID_ARGUMENT, "sum");
  assert_int_equal(TF_OperationOutputNumConsumers(a), 0);
  assert_tensor(run(OP("Add", "sum", a, a)), "float[2] 2 4");
}

TEST(foreign_or_null_input_is_rejected) {
  skip_on_reference("crashes");
  TF_Output foreign = placeholder("x", TF_FLOAT);
  graph = new_graph();
  assert_rejected(BEGIN("Neg", "y", foreign), TF_INVALID_ARGUMENT, "graph");
  assert_rejected(BEGIN("Neg", "y", {NULL, 0}), TF_INVALID_ARGUMENT, "NULL");
}

TEST(ref_outputs_have_ref_types) {
  TF_Output variable = ref_variable("v");
  assert_int_equal(TF_OperationOutputType(variable), TF_FLOAT + 100);
  TF_Output value = OP("Identity", NULL, variable);
  assert_int_equal(TF_OperationOutputType(value), TF_FLOAT);
  assert_int_equal(TF_OperationInputType((TF_Input){value.oper, 0}), TF_FLOAT);
  TF_Output assign = OP("Assign", NULL, variable, value);
  assert_int_equal(TF_OperationInputType((TF_Input){assign.oper, 0}), TF_FLOAT + 100);
}

TEST(update_edge_rewires_an_input) {
  TF_Output old = constant("old", FLOATS(1, 2));
  TF_Output y = OP("Neg", "y", old);
  TF_Output later = constant("later", FLOATS(3, 4));
  TF_UpdateEdge(graph, later, (TF_Input){y.oper, 0}, status);
  assert_ok();
  assert_node("y", "Neg(later)");
  assert_true(buffer_contains(node_def(y.oper), "later"));
  assert_int_equal(TF_OperationOutputNumConsumers(old), 0);
  assert_int_equal(TF_OperationOutputNumConsumers(later), 1);
  assert_tensor(run(y), "float[2] -3 -4");
}

TEST(update_edge_checks_shape_and_index) {
  TF_Output old = constant("old", FLOATS(1, 2));
  TF_Output y = OP("Neg", "y", old);
  TF_UpdateEdge(graph, constant(NULL, FLOATS(1, 2, 3)), (TF_Input){y.oper, 0}, status);
  assert_fails(TF_INVALID_ARGUMENT);
  TF_UpdateEdge(graph, old, (TF_Input){y.oper, 1}, status);
  assert_fails(TF_OUT_OF_RANGE);
  TF_UpdateEdge(graph, (TF_Output){old.oper, 1}, (TF_Input){y.oper, 0}, status);
  assert_fails(TF_OUT_OF_RANGE);
  assert_node("y", "Neg(old)");
}

TEST(control_inputs_can_be_added_and_removed) {
  TF_Output variable = ref_variable("v");
  TF_Output y = OP("Neg", "y", constant("x", scalar(1)));
  TF_Operation *assign = OP("Assign", "assign", variable, number(5)).oper;
  TF_AddOperationControlInput(graph, y.oper, no_op("other"));
  assert_node("y", "Neg(x, ^other)");
  TF_RemoveAllControlInputs(graph, y.oper);
  assert_node("y", "Neg(x)");
  assert_int_equal(TF_OperationNumControlOutputs(find("other").oper), 0);

  TF_AddOperationControlInput(graph, y.oper, assign);
  TF_AddOperationControlInput(graph, y.oper, assign);
  assert_node("y", "Neg(x, ^assign)");
  assert_tensor(run(y), "float[] -1");
  assert_tensor(run(variable), "float[] 5");
}

TEST(attrs_device_and_full_type_can_be_changed) {
  TF_Output a = constant(NULL, matrix(2, 2, FLOATS(1, 2, 3, 4)));
  TF_Output product = OP("MatMul", NULL, a, a);
  TF_Buffer *yes = buffer_of(BYTES("\x28\x01"));
  TF_SetAttr(graph, product.oper, "transpose_a", yes, status);
  assert_ok();
  TF_SetAttr(graph, product.oper, "_note", yes, status);
  assert_non_null(named_field(node_def(product.oper), NODE_ATTR, "_note"));
  TF_SetAttr(graph, product.oper, "_note", buffer_of(BYTES(NOT_A_PROTO)), status);
  assert_fails(TF_INVALID_ARGUMENT);
  TF_ClearAttr(graph, product.oper, "_note", status);
  assert_ok();
  assert_null(named_field(node_def(product.oper), NODE_ATTR, "_note"));

  TF_SetRequestedDevice(graph, product.oper, "/device:CPU:0");
  assert_string_equal(TF_OperationDevice(product.oper), "/device:CPU:0");
  assert_tensor(run(product), "float[2,2] 10 14 14 20");

  TF_Operation *typed = no_op(NULL);
  TF_SetFullType(graph, typed, buffer_of(BYTES("\x08\x03"))); /* type_id: TFT_PRODUCT */
  assert_bytes(field(node_def(typed), NODE_TYPE, 0), "\x08\x03");
}

TEST(debug_string_names_the_operations) {
  OP("Neg", "negated", placeholder("x", TF_FLOAT));
  size_t length = 0;
  const char *text = keep((void *)TF_GraphDebugString(graph, &length), free);
  assert_int_equal(strlen(text), length);
  assert_non_null(strstr(text, "negated"));
}

TEST(long_chain_builds_and_runs) {
  int length = ON_REFERENCE ? 1000 : 100000; /* TensorFlow needs most of a minute for the latter. */
  TF_Output x = placeholder("x", TF_FLOAT);
  TF_Output one = constant("one", scalar(1));
  TF_Output y = x;
  for (int i = 0; i < length; i++) y = OP("AddV2", NULL, y, one);
  assert_tensor(RUN(y, {x, scalar((float)(7 - length))}), "float[] 7");

  TF_Buffer *graph_def = export_graph();
  graph = new_graph();
  import_graph(graph_def);
  assert_ok();
  assert_int_equal(count_operations(), length + 2);
}

TEST(consumers_come_in_the_order_they_were_added) {
  TF_Output x = placeholder("x", TF_FLOAT);
  TF_Operation *added[3];
  for (int i = 0; i < 3; i++) {
    TF_OperationDescription *description = BEGIN("Neg", NULL, x);
    TF_AddControlInput(description, x.oper);
    added[i] = finish(description).oper;
  }
  TF_Input consumers[3];
  TF_Operation *followers[3];
  assert_int_equal(TF_OperationOutputConsumers(x, consumers, 3), 3);
  assert_int_equal(TF_OperationGetControlOutputs(x.oper, followers, 3), 3);
  for (int i = 0; i < 3; i++)
    assert_true(consumers[i].oper == added[i] && followers[i] == added[i]);
}

TEST(edge_that_closes_a_cycle_fails_the_run) {
  TF_Output first = OP("Neg", "first", number(1));
  TF_Output second = OP("Neg", "second", first);
  TF_UpdateEdge(graph, second, (TF_Input){first.oper, 0}, status);
  assert_ok();
  assert_null(run(second));
  assert_fails(TF_INVALID_ARGUMENT);
}

TEST(constant_must_have_its_declared_dtype) {
  TF_OperationDescription *description = begin("Const", "mislabelled");
  TF_SetAttrType(description, "dtype", TF_DOUBLE);
  TF_SetAttrTensor(description, "value", scalar(1), status);
  TF_Output value = {try_finish(description), 0};
  if (value.oper) assert_null(run(value));
  assert_fails_naming(TF_INVALID_ARGUMENT, "mislabelled");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      CASE(operation_describes_itself),
      CASE(graph_lists_operations_in_order),
      CASE(list_arguments),
      CASE(list_of_mixed_types_sets_its_attr),
      CASE(consumers_are_counted_per_input),
      CASE(control_inputs_keep_their_order),
      CASE(node_def_holds_inputs_device_and_attrs),
      CASE(colocation_is_a_sorted_set_that_the_class_attr_replaces),
      CASE(unknown_op_has_the_message_that_clients_look_for),
      CASE(duplicate_name_is_rejected),
      CASE(any_name_is_taken_until_it_is_imported),
      CASE(operation_of_any_name_runs),
      CASE(wrong_inputs_are_rejected),
      CASE(wrong_attrs_are_rejected),
      CASE(attr_set_twice_must_agree),
      CASE(attr_outside_the_signature_is_kept),
      CASE(wrong_shapes_are_rejected_and_leave_no_trace),
      CASE(foreign_or_null_input_is_rejected),
      CASE(ref_outputs_have_ref_types),
      CASE(update_edge_rewires_an_input),
      CASE(update_edge_checks_shape_and_index),
      CASE(control_inputs_can_be_added_and_removed),
      CASE(attrs_device_and_full_type_can_be_changed),
      CASE(debug_string_names_the_operations),
      CASE(long_chain_builds_and_runs),
      CASE(consumers_come_in_the_order_they_were_added),
      CASE(edge_that_closes_a_cycle_fails_the_run),
      CASE(constant_must_have_its_declared_dtype),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
