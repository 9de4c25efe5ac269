#include "chain.h"

#include <stdio.h>
#include <string.h>

#include "common.h"
#include "value.h"

static TF_OperationDescription *new_node(chain *c, const char *op) {
  char name[64];
  snprintf(name, sizeof name, "%s_%d", op, c->length++);
  return allocated(TF_NewOperation(c->graph, op, name));
}

static TF_Output finish_node(chain *c, TF_OperationDescription *draft) {
  TF_Output output = {TF_FinishOperation(draft, c->status), 0};
  check(c->status, c->subject);
  return output;
}

chain chain_start(TF_Tensor *input, const char *subject) {
  chain c = {.subject = subject, .input = input};
  c.status = allocated(TF_NewStatus());
  c.graph = allocated(TF_NewGraph());
  TF_OperationDescription *draft = new_node(&c, "Placeholder");
  TF_SetAttrType(draft, "dtype", TF_TensorType(input));
  c.first = c.last = finish_node(&c, draft);
  return c;
}

TF_OperationDescription *chain_draft(chain *c, const char *op) {
  TF_OperationDescription *draft = new_node(c, op);
  TF_AddInput(draft, c->last);
  return draft;
}

void chain_add(chain *c, TF_OperationDescription *draft) {
  c->last = finish_node(c, draft);
}

static TF_Output constant(chain *c, TF_DataType dtype, const shape *dims, const void *values) {
  TF_Tensor *value = new_tensor(dtype, dims);
  memcpy(TF_TensorData(value), values, TF_TensorByteSize(value));
  TF_OperationDescription *draft = new_node(c, "Const");
  TF_SetAttrType(draft, "dtype", dtype);
  TF_SetAttrTensor(draft, "value", value, c->status);
  check(c->status, c->subject);
  TF_DeleteTensor(value);
  return finish_node(c, draft);
}

TF_Output chain_ints(chain *c, const int32_t *values, int count) {
  return constant(c, TF_INT32, &(shape){1, {count}}, values);
}

TF_Output chain_float(chain *c, float value) {
  return constant(c, TF_FLOAT, &(shape){0}, &value);
}

void chain_binary(chain *c, const char *op, TF_Output operand) {
  TF_OperationDescription *draft = chain_draft(c, op);
  TF_AddInput(draft, operand);
  chain_add(c, draft);
}

void chain_cast(chain *c, TF_DataType dtype) {
  if (TF_OperationOutputType(c->last) == dtype) return;
  TF_OperationDescription *draft = chain_draft(c, "Cast");
  TF_SetAttrType(draft, "DstT", dtype);
  chain_add(c, draft);
}

TF_Tensor *chain_finish(chain *c) {
  TF_SessionOptions *options = allocated(TF_NewSessionOptions());
  TF_Session *session = TF_NewSession(c->graph, options, c->status);
  check(c->status, c->subject);
  TF_Tensor *result;
  TF_SessionRun(session, NULL, &c->first, &c->input, 1, &c->last, &result, 1, NULL, 0, NULL,
                c->status);
  check(c->status, c->subject);
  TF_DeleteSession(session, c->status);
  TF_DeleteSessionOptions(options);
  TF_DeleteGraph(c->graph);
  TF_DeleteStatus(c->status);
  return result;
}

TF_Tensor *cast(TF_Tensor *input, TF_DataType dtype, const char *subject) {
  chain c = chain_start(input, subject);
  chain_cast(&c, dtype);
  return chain_finish(&c);
}
