/* The gradient of a resource handle is the dense gradient of its variable's value. */
#include "support.h"

/* Of shape [2,3]. */
static TF_Output initialized_variable(void) {
  TF_OperationDescription *description = begin("VarHandleOp", NULL);
  TF_SetAttrType(description, "dtype", TF_FLOAT);
  TF_SetAttrShape(description, "shape", DIMS(2, 3));
  TF_Output handle = finish(description);
  TF_Output value = constant(NULL, matrix(2, 3, FLOATS(1, 2, 3, 4, 5, 6)));
  run_target(OP("AssignVariableOp", NULL, handle, value).oper);
  assert_ok();
  return handle;
}

static TF_OperationDescription *begin_gather(const char *type, TF_Output handle,
                                             TF_Tensor *indices) {
  TF_OperationDescription *description = BEGIN(type, NULL, handle, constant(NULL, indices));
  TF_SetAttrType(description, "dtype", TF_FLOAT);
  return description;
}

/* Of the sum of the squares of `y`. */
static TF_Tensor *gradient(TF_Output y, TF_Output handle) {
  TF_Output squares = OP("Square", NULL, y);
  TF_Output result;
  TF_AddGradients(graph, &squares, 1, &handle, 1, NULL, status, &result);
  assert_ok();
  return run(result);
}

TEST(through_a_read) {
  TF_Output handle = initialized_variable();
  assert_tensor(gradient(read_variable(handle), handle), "float[2,3] 2 4 6 8 10 12");
}

TEST(through_gathered_rows) {
  skip_on_reference("has no gradient for ResourceGather in its C API");
  TF_Output handle = initialized_variable();
  TF_Output rows = finish(begin_gather("ResourceGather", handle, INTS(1, 1)));
  assert_tensor(gradient(rows, handle), "float[2,3] 0 0 0 16 20 24");

  TF_OperationDescription *batched =
      begin_gather("ResourceGather", handle, matrix(2, 2, INTS(2, 2, 0, 1)));
  TF_SetAttrInt(batched, "batch_dims", 1);
  assert_tensor(gradient(finish(batched), handle), "float[2,3] 0 0 12 8 10 0");
}

TEST(through_slices_gathered_by_tuples) {
  skip_on_reference("has no gradient for ResourceGatherNd in its C API");
  TF_Output handle = initialized_variable();
  TF_Tensor *tuples = matrix(3, 2, INTS(0, 1, 1, 2, 0, 1));
  TF_Output picked = finish(begin_gather("ResourceGatherNd", handle, tuples));
  assert_tensor(gradient(picked, handle), "float[2,3] 0 8 0 0 0 12");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      CASE(through_a_read),
      CASE(through_gathered_rows),
      CASE(through_slices_gathered_by_tuples),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
