/* Shape inference and constant evaluation in graphs. */
#include "support.h"

TEST(set_shape_merges_what_is_known) {
  TF_Output x = placeholder("x", TF_FLOAT);
  assert_shape(x, "?");
  TF_GraphSetTensorShape(graph, x, DIMS(2, -1), status);
  assert_shape(x, "[2,?]");
  TF_GraphSetTensorShape(graph, x, DIMS(-1, 3), status);
  assert_shape(x, "[2,3]");
  TF_GraphSetTensorShape(graph, x, NULL, -1, status);
  assert_shape(x, "[2,3]");

  TF_GraphSetTensorShape(graph, x, DIMS(2, 4), status);
  assert_fails(TF_INVALID_ARGUMENT);
  TF_GraphSetTensorShape(graph, x, DIMS(6), status);
  assert_fails(TF_INVALID_ARGUMENT);
  assert_shape(OP("Neg", NULL, x), "[2,3]");
}

TEST(get_shape_needs_the_right_rank) {
  int64_t dims[3];
  TF_GraphGetTensorShape(graph, shaped_placeholder(NULL, DIMS(2, 3)), dims, 3, status);
  assert_fails(TF_INVALID_ARGUMENT);
  TF_GraphGetTensorShape(graph, placeholder(NULL, TF_FLOAT), dims, 3, status);
  assert_fails(TF_INVALID_ARGUMENT);
  TF_GraphGetTensorShape(graph, placeholder(NULL, TF_FLOAT), NULL, -1, status);
  assert_ok();
  assert_shape(number(1), "[]");
}

TEST(shape_of_a_missing_output_fails) {
  skip_on_reference("crashes");
  TF_Output x = placeholder("x", TF_FLOAT);
  assert_int_equal(TF_GraphGetTensorNumDims(graph, (TF_Output){NULL, 0}, status), -1);
  assert_fails(TF_INVALID_ARGUMENT);
  assert_int_equal(TF_GraphGetTensorNumDims(graph, (TF_Output){x.oper, 1}, status), -1);
  assert_fails(TF_OUT_OF_RANGE);
}

TEST(shapes_flow_through_operations) {
  TF_Output x = shaped_placeholder("x", DIMS(-1, 3));
  TF_Output product = OP("MatMul", NULL, x, shaped_placeholder(NULL, DIMS(3, 5)));
  assert_shape(product, "[?,5]");
  assert_shape(OP("AddV2", NULL, product, shaped_placeholder(NULL, DIMS(4, 1, 1))), "[4,?,5]");
  assert_shape(OP("Sum", NULL, product, constant(NULL, int_scalar(0))), "[5]");
}

TEST(computed_shape_arguments_are_evaluated) {
  TF_Output dims = OP("Mul", NULL, constant(NULL, INTS(1, 2)), constant(NULL, int_scalar(3)));
  assert_shape(OP("Reshape", NULL, placeholder(NULL, TF_FLOAT), dims), "[3,6]");

  TF_Output known = OP("Shape", NULL, shaped_placeholder(NULL, DIMS(4, 2)));
  assert_shape(OP("Fill", NULL, OP("AddV2", NULL, known, known), number(0)), "[8,4]");
}

TEST(partly_known_shape_arguments_are_followed) {
  TF_Output any = placeholder(NULL, TF_FLOAT);
  TF_Output dims = OP("Shape", NULL, shaped_placeholder(NULL, DIMS(-1, 7, 3)));
  assert_shape(OP("Reshape", NULL, any, dims), "[?,7,3]");

  TF_Output one = constant(NULL, INTS(1));
  TF_Output head =
      OP("StridedSlice", NULL, dims, constant(NULL, INTS(0)), constant(NULL, INTS(2)), one);
  TF_OperationDescription *description = begin("ConcatV2", NULL);
  TF_AddInputList(description, OUTPUTS(head, one));
  TF_AddInput(description, constant(NULL, int_scalar(0)));
  assert_shape(OP("Reshape", NULL, any, finish(description)), "[?,7,1]");

  description = begin("Pack", NULL);
  TF_AddInputList(description, OUTPUTS(OP("Size", NULL, any), constant(NULL, int_scalar(5))));
  assert_shape(OP("Reshape", NULL, any, finish(description)), "[?,5]");
}

TEST(handles_carry_the_shape_of_their_variable) {
  TF_Output variable = resource_variable("v");
  assert_shape(read_variable(OP("Identity", NULL, variable)), "[]");

  TF_Output handle = placeholder("handle", TF_RESOURCE);
  assert_null(TF_GetHandleShapeAndType(graph, handle));
  assert_shape(read_variable(handle), "?");
  TF_SetHandleShapeAndType(graph, handle, BYTES(NOT_A_PROTO), status);
  assert_fails(TF_INVALID_ARGUMENT);

  TF_Buffer *handle_data = keep_buffer(TF_GetHandleShapeAndType(graph, variable));
  assert_int_equal(int_field(handle_data, 1), true);
  assert_int_equal(int_field(field(handle_data, 2, 0), 2), TF_FLOAT);
  TF_SetHandleShapeAndType(graph, handle, handle_data->data, handle_data->length, status);
  assert_ok();
  assert_shape(read_variable(handle), "[]");
}

TEST(shape_functions_need_not_be_required) {
  TF_SetRequireShapeInferenceFns(graph, false);
  assert_shape(OP("Neg", NULL, shaped_placeholder(NULL, DIMS(2))), "[2]");
}

static const char *evaluate(TF_Output output) {
  TF_Tensor *value = NULL;
  bool is_constant = TF_TryEvaluateConstant(graph, output, &value, status);
  assert_ok();
  return is_constant ? show(keep_tensor(value)) : "not constant";
}

TEST(constants_are_evaluated) {
  TF_Output three = number(3);
  assert_string_equal(evaluate(three), "float[] 3");
  assert_string_equal(evaluate(OP("Neg", NULL, OP("Mul", NULL, three, three))), "float[] -9");
  TF_Output x = shaped_placeholder(NULL, DIMS(2, 5));
  assert_string_equal(evaluate(OP("Shape", NULL, x)), "int32[2] 2 5");
  assert_string_equal(evaluate(OP("Size", NULL, x)), "int32[] 10");
}

TEST(feeds_and_state_are_not_constant) {
  TF_Output x = shaped_placeholder(NULL, DIMS(-1));
  assert_string_equal(evaluate(OP("Neg", NULL, x)), "not constant");
  assert_string_equal(evaluate(OP("Shape", NULL, x)), "not constant");
  assert_string_equal(evaluate(read_variable(resource_variable("v"))), "not constant");

  TF_OperationDescription *description = BEGIN("RandomUniform", NULL, constant(NULL, INTS(1)));
  TF_SetAttrType(description, "dtype", TF_FLOAT);
  assert_string_equal(evaluate(finish(description)), "not constant");
  description = BEGIN("PlaceholderWithDefault", NULL, number(1));
  TF_SetAttrShape(description, "shape", NULL, 0);
  assert_string_equal(evaluate(finish(description)), "not constant");
}

/* Constant, but of a length that inference does not know. */
static TF_Output unique_of(const char *name, TF_Tensor *values) {
  return OP("Unique", name, constant(format("%s_values", name), values));
}

TEST(a_constant_of_unknown_length_serves_inference) {
  TF_Output size = unique_of("size", INTS(5, 5, 7));
  TF_Output pictures = shaped_placeholder("pictures", DIMS(1, 2, 2, 3));
  assert_shape(OP("ResizeBilinear", "resized", pictures, size), "[1,5,7,3]");
  assert_shape(size, "[?]");
}

TEST(a_constant_of_the_wrong_length_is_not_read_past_its_end) {
  skip_on_reference("accepts the node");
  TF_Output file = placeholder("file", TF_STRING), window = unique_of("window", INTS(5, 5, 5, 5));
  assert_null(try_finish(BEGIN("DecodeAndCropJpeg", "cropped", file, window)));
  assert_fails(TF_INVALID_ARGUMENT);

  TF_GraphSetTensorShape(graph, window, DIMS(4), status);
  assert_shape(OP("DecodeAndCropJpeg", "cropped", file, window), "[?,?,?]");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      CASE(set_shape_merges_what_is_known),
      CASE(get_shape_needs_the_right_rank),
      CASE(shape_of_a_missing_output_fails),
      CASE(shapes_flow_through_operations),
      CASE(computed_shape_arguments_are_evaluated),
      CASE(partly_known_shape_arguments_are_followed),
      CASE(handles_carry_the_shape_of_their_variable),
      CASE(shape_functions_need_not_be_required),
      CASE(constants_are_evaluated),
      CASE(feeds_and_state_are_not_constant),
      CASE(a_constant_of_unknown_length_serves_inference),
      CASE(a_constant_of_the_wrong_length_is_not_read_past_its_end),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
