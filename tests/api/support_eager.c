#include "support_eager.h"

static TFE_Context **current; /* NULL is left in the place of one that is closed early. */

static void delete_options(void *options) {
  TFE_DeleteContextOptions(options);
}

static void delete_context(void *place) {
  TFE_DeleteContext(*(TFE_Context **)place);
  free(place);
  current = NULL;
}

static void delete_handle(void *handle) {
  TFE_DeleteTensorHandle(handle);
}

static void delete_op(void *op) {
  TFE_DeleteOp(op);
}

TFE_ContextOptions *new_context_options(void) {
  return keep(TFE_NewContextOptions(), delete_options);
}

void open_context(const TFE_ContextOptions *options) {
  current = keep(calloc(1, sizeof(TFE_Context *)), delete_context);
  assert_non_null(current);
  *current = TFE_NewContext(options, status);
  assert_ok();
}

void close_context(void) {
  TFE_DeleteContext(*current);
  *current = NULL;
  current = NULL;
}

TFE_Context *context(void) {
  if (!current) open_context(new_context_options());
  return *current;
}

TFE_TensorHandle *keep_handle(TFE_TensorHandle *handle) {
  return keep(handle, delete_handle);
}

TFE_TensorHandle *handle_of(const TF_Tensor *tensor) {
  TFE_TensorHandle *handle = keep_handle(TFE_NewTensorHandle(tensor, status));
  assert_ok();
  return handle;
}

const char *show_handle(TFE_TensorHandle *handle) {
  return show(handle ? keep_tensor(TFE_TensorHandleResolve(handle, status)) : NULL);
}

TFE_Op *new_op(const char *type, TFE_TensorHandle **inputs, int count) {
  TFE_Op *op = keep(TFE_NewOp(context(), type, status), delete_op);
  assert_ok();
  for (int i = 0; i < count; i++) {
    TFE_OpAddInput(op, inputs[i], status);
    assert_ok();
  }
  return op;
}

TFE_TensorHandle *execute(TFE_Op *op) {
  TFE_TensorHandle *result = NULL;
  int count = 1;
  TFE_Execute(op, &result, &count, status);
  if (TF_GetCode(status) != TF_OK) return NULL;
  assert_int_equal(count, result ? 1 : 0);
  return keep_handle(result);
}
