/* Describing and executing eager ops. */
#include "support_eager.h"

static const TF_Buffer *attr_value(const TFE_Op *op, const char *name) {
  TF_Buffer *attrs = new_buffer();
  TFE_OpAttrsSerialize(TFE_OpGetAttrs(op), attrs, status);
  assert_ok();
  return field(named_field(attrs, 2, name), 2, 0);
}

static TFE_Op *product(void) {
  TFE_TensorHandle *a = handle_of(matrix(2, 2, FLOATS(1, 2, 3, 4)));
  return NEW_OP("MatMul", a, a);
}

TEST(attrs_follow_from_inputs_and_defaults) {
  assert_handle(execute(product()), "float[2,2] 7 10 15 22");
  TFE_Op *op = product();
  TFE_OpSetAttrBool(op, "transpose_a", 1);
  assert_bytes(attr_value(op, "T"), "\x30\x01");
  assert_handle(execute(op), "float[2,2] 10 14 14 20");
  assert_handle(APPLY("Neg", handle_of(FLOATS(1))), "float[1] -1");
  assert_handle(APPLY("Neg", handle_of(INTS(1, 2))), "int32[2] -1 -2");
}

TEST(inputs_are_left_as_they_were) {
  TFE_TensorHandle *x = APPLY("Neg", handle_of(FLOATS(1, 2)));
  assert_handle(APPLY("Square", x), "float[2] 1 4");
  assert_handle(x, "float[2] -1 -2");
}

TEST(op_describes_itself) {
  TFE_TensorHandle *x = handle_of(scalar(1));
  TFE_Op *op = NEW_OP("Neg", x);
  assert_string_equal(TFE_OpGetName(op, status), "Neg");
  assert_ptr_equal(TFE_OpGetContext(op, status), context());
  assert_int_equal(TFE_OpGetFlatInputCount(op, status), 1);
  assert_ptr_equal(TFE_OpGetFlatInput(op, 0, status), x);
  assert_string_equal(TFE_OpGetDevice(op, status), "");
  TFE_OpSetDevice(op, "/cpu:0", status);
  assert_ok();
  assert_string_equal(TFE_OpGetDevice(op, status), "/device:CPU:0");
  TFE_OpSetDevice(op, "not a device", status);
  assert_fails(TF_INVALID_ARGUMENT);
  assert_handle(execute(op), "float[] -1");
}

TEST(list_inputs_and_outputs) {
  TFE_Op *op = new_op("ConcatV2", NULL, 0);
  assert_int_equal(TFE_OpGetInputLength(op, "values", status), -1);
  assert_fails(TF_NOT_FOUND);
  TFE_OpAddInputList(op, HANDLES(handle_of(FLOATS(1)), handle_of(FLOATS(2, 3))), status);
  TFE_OpAddInput(op, handle_of(int_scalar(0)), status);
  assert_int_equal(TFE_OpGetInputLength(op, "values", status), 2);
  assert_int_equal(TFE_OpGetFlatInputCount(op, status), 3);
  assert_int_equal(TFE_OpGetInputLength(op, "absent", status), -1);
  assert_fails_naming(TF_INVALID_ARGUMENT, "absent");
  assert_int_equal(TFE_OpGetOutputLength(op, "absent", status), -1);
  assert_fails(TF_INVALID_ARGUMENT);

  op = NEW_OP("Unpack", execute(op));
  TFE_OpSetAttrInt(op, "num", 3);
  assert_int_equal(TFE_OpGetOutputLength(op, "output", status), 3);
  TFE_TensorHandle *results[5];
  int count = COUNT(results);
  TFE_Execute(op, results, &count, status);
  assert_ok();
  assert_int_equal(count, 3);
  for (int i = 0; i < count; i++)
    assert_handle(keep_handle(results[i]), format("float[] %d", i + 1));
}

TEST(list_of_mixed_types) {
  TFE_Op *op = new_op("IdentityN", NULL, 0);
  TFE_OpAddInputList(op, HANDLES(handle_of(scalar(1)), handle_of(string_scalar("two"))), status);
  TFE_TensorHandle *results[2];
  int count = 2;
  TFE_Execute(op, results, &count, status);
  assert_ok();
  assert_handle(keep_handle(results[0]), "float[] 1");
  assert_handle(keep_handle(results[1]), "string[] 'two'");
}

TEST(list_may_be_added_item_by_item_with_explicit_attrs) {
  TFE_Op *op = NEW_OP("AddN", handle_of(scalar(1)), handle_of(scalar(2)), handle_of(scalar(4)));
  TFE_OpSetAttrInt(op, "N", 3);
  TFE_OpSetAttrType(op, "T", TF_FLOAT);
  assert_handle(execute(op), "float[] 7");
}

TEST(op_can_be_reset_or_run_again) {
  TFE_Op *op = product();
  TFE_OpSetAttrBool(op, "transpose_a", 1);
  TFE_OpReset(op, "Neg", NULL, status);
  assert_ok();
  assert_int_equal(TFE_OpGetFlatInputCount(op, status), 0);
  TFE_OpAddInput(op, handle_of(INTS(3)), status);
  assert_handle(execute(op), "int32[1] -3");

  assert_int_equal(TFE_OpGetFlatInputCount(op, status), 0); /* Executing drops the inputs. */
  TFE_OpAddInput(op, handle_of(INTS(4)), status);
  assert_handle(execute(op), "int32[1] -4");

  TFE_OpReset(op, "Frobnicate", NULL, status);
  assert_fails(TF_NOT_FOUND);
  TFE_OpReset(NULL, "Neg", NULL, status);
  assert_fails(TF_INVALID_ARGUMENT);
}

TEST(attr_types_come_from_the_signature) {
  unsigned char is_list = 1;
  assert_int_equal(TFE_OpGetAttrType(product(), "transpose_a", &is_list, status), TF_ATTR_BOOL);
  assert_false(is_list);
  assert_int_equal(TFE_OpNameGetAttrType(context(), "Conv2D", "strides", &is_list, status),
                   TF_ATTR_INT);
  assert_true(is_list);
  assert_int_equal(TFE_OpNameGetAttrType(context(), "If", "then_branch", &is_list, status),
                   TF_ATTR_FUNC);
  assert_ok();
  TFE_OpGetAttrType(product(), "absent", &is_list, status);
  assert_fails_naming(TF_INVALID_ARGUMENT, "absent");
  TFE_OpNameGetAttrType(context(), "Frobnicate", "T", &is_list, status);
  assert_fails(TF_NOT_FOUND);
}

TEST(single_attrs_of_every_kind) {
  TFE_Op *op = new_op("NoOp", NULL, 0);
  TFE_OpSetAttrString(op, "_s", BYTES("x\0y"));
  TFE_OpSetAttrInt(op, "_i", 5);
  TFE_OpSetAttrFloat(op, "_f", 2);
  TFE_OpSetAttrShape(op, "_shape", DIMS(7), status);
  TFE_OpSetAttrShape(op, "_any", NULL, -1, status);
  TFE_OpSetAttrFunctionName(op, "_name", "gh", 1);
  TFE_OpSetAttrFunction(op, "_function", product());
  TFE_OpSetAttrValueProto(op, "_proto", BYTES("\x28\x01"), status);
  assert_ok();
  TFE_OpSetAttrValueProto(op, "_bad", BYTES(NOT_A_PROTO), status);
  assert_fails(TF_INVALID_ARGUMENT);

  assert_bytes(attr_value(op, "_s"), "\x12\x03x\0y");
  assert_bytes(attr_value(op, "_i"), "\x18\x05");
  assert_bytes(attr_value(op, "_f"), "\x25\x00\x00\x00\x40");
  assert_bytes(attr_value(op, "_shape"), "\x3a\x04\x12\x02\x08\x07");
  assert_bytes(attr_value(op, "_any"), "\x3a\x02\x18\x01");
  assert_bytes(attr_value(op, "_name"), "\x52\x03\x0a\x01g");
  assert_bytes(attr_value(op, "_proto"), "\x28\x01");
  const TF_Buffer *function = field(attr_value(op, "_function"), 10, 0);
  assert_bytes(field(function, 1, 0), "MatMul");
  assert_non_null(named_field(function, 2, "T"));
}

TEST(list_attrs_of_every_kind) {
  TFE_Op *op = new_op("NoOp", NULL, 0);
  TFE_OpSetAttrStringList(op, "_s", (const void *[]){"x", "yz"}, (size_t[]){1, 2}, 2);
  TFE_OpSetAttrIntList(op, "_i", LIST(int64_t, 1, 2));
  TFE_OpSetAttrFloatList(op, "_f", LIST(float, 2));
  TFE_OpSetAttrBoolList(op, "_b", LIST(unsigned char, 0, 1));
  TFE_OpSetAttrTypeList(op, "_t", LIST(TF_DataType, TF_INT32, TF_BOOL));
  TFE_OpSetAttrShapeList(op, "_shapes", (const int64_t *[]){NULL, (int64_t[]){7}}, (int[]){-1, 1},
                         2, status);
  assert_ok();
  TFE_OpSetAttrFunctionList(op, "_functions", LIST(const TFE_Op *, product()));

  assert_bytes(field(attr_value(op, "_s"), 1, 0), "\x12\x01x\x12\x02yz");
  assert_bytes(field(attr_value(op, "_i"), 1, 0), "\x1a\x02\x01\x02");
  assert_bytes(field(attr_value(op, "_f"), 1, 0), "\x22\x04\x00\x00\x00\x40");
  assert_bytes(field(attr_value(op, "_b"), 1, 0), "\x2a\x02\x00\x01");
  assert_bytes(field(attr_value(op, "_t"), 1, 0), "\x32\x02\x03\x0a");
  assert_bytes(field(attr_value(op, "_shapes"), 1, 0), "\x3a\x02\x18\x01\x3a\x04\x12\x02\x08\x07");
  assert_non_null(named_field(field(attr_value(op, "_functions"), 1, 0), 9, "MatMul"));
}

TEST(tensor_attr_tells_constants_apart) {
  for (int i = 0; i < 2; i++) {
    TFE_Op *op = new_op("Const", NULL, 0);
    TFE_OpSetAttrTensor(op, "value", INTS(i, 5), status);
    TFE_OpSetAttrType(op, "dtype", TF_INT32);
    assert_handle(execute(op), format("int32[2] %d 5", i));
  }
}

TEST(first_setting_of_an_attr_stands) {
  TFE_Op *from = product();
  TFE_OpSetAttrBool(from, "transpose_a", 1);
  TFE_OpSetAttrBool(from, "transpose_b", 1);
  TFE_Op *to = product();
  TFE_OpSetAttrBool(to, "transpose_b", 0);
  TFE_OpSetAttrBool(to, "transpose_b", 1);
  TFE_OpAddAttrs(to, TFE_OpGetAttrs(from));
  assert_handle(execute(to), "float[2,2] 10 14 14 20");
}

TEST(type_that_an_input_has_set_stands) {
  TFE_TensorHandle *dims = handle_of(vector_of(TF_INT64, DIMS(2)));
  TFE_Op *op = NEW_OP("Fill", dims, handle_of(scalar(7)));
  TFE_OpSetAttrType(op, "index_type", TF_INT32);
  TFE_OpSetAttrValueProto(op, "T", BYTES("\x30\x03"), status);
  assert_handle(execute(op), "float[2] 7 7");

  op = new_op("Neg", NULL, 0);
  TFE_OpSetAttrType(op, "T", TF_FLOAT);
  TFE_OpAddInput(op, dims, status);
  assert_null(execute(op));
  assert_fails(TF_INVALID_ARGUMENT);
}

TEST(mistakes_fail) {
  TFE_TensorHandle *real = handle_of(FLOATS(1, 2));
  assert_null(TFE_NewOp(context(), "Frobnicate", status));
  assert_fails_naming(TF_NOT_FOUND, "Op type not registered 'Frobnicate' in binary");
  assert_null(APPLY("AddV2", real, handle_of(INTS(1))));
  assert_fails_naming(TF_INVALID_ARGUMENT, "int32");
  assert_null(APPLY("AddV2", real));
  assert_fails_naming(TF_INVALID_ARGUMENT, "AddV2");
  assert_null(APPLY("Cast", real));
  assert_fails_naming(TF_NOT_FOUND, "DstT");
  assert_null(APPLY("Sqrt", handle_of(INTS(1))));
  assert_fails_naming(TF_INVALID_ARGUMENT, "int32");
  assert_null(APPLY("AddV2", real, handle_of(FLOATS(1, 2, 3))));
  assert_fails(TF_INVALID_ARGUMENT);

  TFE_Op *op = product();
  TFE_OpSetAttrInt(op, "transpose_a", 1);
  assert_null(execute(op));
  assert_fails_naming(TF_INVALID_ARGUMENT, "transpose_a");
}

TEST(too_little_room_for_results_fails) {
  TFE_Op *op = NEW_OP("Unpack", handle_of(FLOATS(1, 2)));
  TFE_OpSetAttrInt(op, "num", 2);
  assert_null(execute(op));
  assert_fails_naming(TF_INVALID_ARGUMENT, "2");
}

static void delete_shapes(void *shapes) {
  TF_DeleteShapeAndTypeList(shapes);
}

static const char *infer(TFE_Op *op, TF_ShapeAndTypeList *shapes, TF_Tensor **values) {
  TF_ShapeAndTypeList *outputs = NULL;
  TFE_InferShapes(op, shapes, values, NULL, NULL, &outputs, NULL, status);
  if (TF_GetCode(status) != TF_OK) return "failed";
  keep(outputs, delete_shapes);
  assert_int_equal(outputs->num_items, 1);
  const char *text = format("rank %d:", outputs->items[0].num_dims);
  for (int i = 0; i < outputs->items[0].num_dims; i++) {
    text = format("%s %d", text, (int)outputs->items[0].dims[i]);
  }
  return text;
}

TEST(shapes_are_inferred_without_running) {
  TF_ShapeAndTypeList *shapes = keep(TF_NewShapeAndTypeList(2), delete_shapes);
  TF_ShapeAndTypeListSetShape(shapes, 0, DIMS(3, 2));
  TF_ShapeAndTypeListSetUnknownShape(shapes, 1);
  TF_ShapeAndTypeListSetDtype(shapes, 1, TF_FLOAT);
  assert_true(shapes->items[1].num_dims == -1 && shapes->items[1].dtype == TF_FLOAT);
  TFE_Op *op = new_op("MatMul", NULL, 0);
  TFE_OpSetAttrType(op, "T", TF_FLOAT);
  assert_string_equal(infer(op, shapes, NULL), "rank 2: 3 -1");
  TF_ShapeAndTypeListSetShape(shapes, 1, DIMS(2));
  infer(op, shapes, NULL);
  assert_fails(TF_INVALID_ARGUMENT);

  op = new_op("Reshape", NULL, 0);
  TFE_OpSetAttrType(op, "T", TF_FLOAT);
  TFE_OpSetAttrType(op, "Tshape", TF_INT32);
  assert_string_equal(infer(op, shapes, NULL), "rank 2: -1 -1");
  assert_string_equal(infer(op, shapes, (TF_Tensor *[]){NULL, INTS(-1, 1)}), "rank 2: 6 1");
  TF_DeleteShapeAndTypeListArray(NULL, 0);
}

static void check_kernel(const char *type, TF_DataType dtype, const char *device) {
  TF_AttrBuilder *builder = TF_NewAttrBuilder(type);
  if (strcmp(type, "IdentityN") == 0) {
    TF_AttrBuilderSetTypeList(builder, "T", &dtype, 1);
  } else {
    TF_AttrBuilderSetType(builder, "T", dtype);
  }
  TF_AttrBuilderCheckCanRunOnDevice(builder, device, status);
  TF_DeleteAttrBuilder(builder);
}

TEST(attr_builder_asks_for_a_kernel) {
  check_kernel("Sqrt", TF_FLOAT, "CPU");
  assert_ok();
  check_kernel("IdentityN", TF_STRING, "CPU");
  assert_ok();
  check_kernel("Sqrt", TF_STRING, "CPU");
  assert_fails(TF_NOT_FOUND);
  check_kernel("Sqrt", TF_FLOAT, "GPU");
  assert_fails(TF_NOT_FOUND);
  check_kernel("Frobnicate", TF_FLOAT, "CPU");
  assert_fails(TF_NOT_FOUND);
}

TEST(length_attr_of_a_list_input) {
  assert_string_equal(TF_GetNumberAttrForOpListInput("ConcatV2", 0, status), "N");
  assert_ok();
  assert_null(TF_GetNumberAttrForOpListInput("ConcatV2", 1, status));
  assert_fails(TF_NOT_FOUND);
  assert_null(TF_GetNumberAttrForOpListInput("ConcatV2", 2, status));
  assert_fails(TF_INVALID_ARGUMENT);
  assert_null(TF_GetNumberAttrForOpListInput("Frobnicate", 0, status));
  assert_fails(TF_NOT_FOUND);
}

TEST(graph_only_ops_fail) {
  TFE_Op *op = new_op("Placeholder", NULL, 0);
  TFE_OpSetAttrType(op, "dtype", TF_FLOAT);
  assert_null(execute(op));
  assert_fails(TF_INVALID_ARGUMENT);
}

TEST(ops_that_pass_their_input_on) {
  TFE_TensorHandle *x = handle_of(FLOATS(1, 2));
  assert_handle(APPLY("Identity", x), "float[2] 1 2");
  assert_handle(APPLY("StopGradient", x), "float[2] 1 2");
  assert_null(execute(new_op("NoOp", NULL, 0)));
  assert_ok();
}

TEST(attr_outside_the_signature_is_ignored) {
  TFE_Op *op = product();
  TFE_OpSetAttrInt(op, "novelty", 1);
  assert_handle(execute(op), "float[2,2] 7 10 15 22");
}

TEST(empty_lists_of_any_kind_serve_as_each_other) {
  TFE_Op *op = NEW_OP("Squeeze", handle_of(matrix(1, 2, FLOATS(1, 2))));
  TFE_OpSetAttrFloatList(op, "squeeze_dims", NULL, 0);
  assert_handle(execute(op), "float[2] 1 2");
}

TEST(input_that_the_caller_rewrites_is_read_afresh) {
  TF_Tensor *weights = matrix(1, 1, FLOATS(0));
  TFE_TensorHandle *handle = handle_of(weights);
  TFE_TensorHandle *two = handle_of(matrix(1, 1, FLOATS(2)));
  for (int i = 0; i < 4; i++) {
    *(float *)TF_TensorData(weights) = (float)i;
    assert_handle(APPLY("MatMul", two, handle), format("float[1,1] %d", 2 * i));
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      CASE(attrs_follow_from_inputs_and_defaults),
      CASE(inputs_are_left_as_they_were),
      CASE(op_describes_itself),
      CASE(list_inputs_and_outputs),
      CASE(list_of_mixed_types),
      CASE(list_may_be_added_item_by_item_with_explicit_attrs),
      CASE(op_can_be_reset_or_run_again),
      CASE(attr_types_come_from_the_signature),
      CASE(single_attrs_of_every_kind),
      CASE(list_attrs_of_every_kind),
      CASE(tensor_attr_tells_constants_apart),
      CASE(first_setting_of_an_attr_stands),
      CASE(type_that_an_input_has_set_stands),
      CASE(mistakes_fail),
      CASE(too_little_room_for_results_fails),
      CASE(shapes_are_inferred_without_running),
      CASE(attr_builder_asks_for_a_kernel),
      CASE(length_attr_of_a_list_input),
      CASE(graph_only_ops_fail),
      CASE(ops_that_pass_their_input_on),
      CASE(attr_outside_the_signature_is_ignored),
      CASE(empty_lists_of_any_kind_serve_as_each_other),
      CASE(input_that_the_caller_rewrites_is_read_afresh),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
