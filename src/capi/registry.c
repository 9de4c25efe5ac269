/* What the library knows of itself: its version, ops and kernels. */
#include "ops/registry.h"

#include "capi/status.h"
#include "graph/signature.h"
#include "tenon/tenon.h"
#include "tensorflow/c/c_api_experimental.h"
#include "wire/writer.h"

enum { LIST_ITEM = 1, KERNEL_OP = 1, KERNEL_DEVICE = 2 };

const char *TF_Version(void) {
  return "2.19.1";
}

const char *TenonVersion(void) {
  return TENON_VERSION;
}

TF_Buffer *TF_GetAllOpList(void) {
  tn_bytes list = {0};
  for (int i = 0; tn_op_def_at(i).data; i++) tn_write_bytes(&list, LIST_ITEM, tn_op_def_at(i));
  return tn_buffer_new(&list, NULL, NULL);
}

static void write_kernel(const tn_op *op, tn_bytes *list) {
  if (!op || op->name[0] == '_') return;
  size_t kernel = tn_write_begin(list, LIST_ITEM);
  tn_write_string(list, KERNEL_OP, op->name);
  tn_write_string(list, KERNEL_DEVICE, "CPU");
  tn_write_end(list, kernel);
}

TF_Buffer *TF_GetAllRegisteredKernels(TF_Status *status) {
  tn_bytes list = {0};
  for (int i = 0; tn_op_at(i); i++) write_kernel(tn_op_at(i), &list);
  return tn_buffer_new(&list, NULL, status);
}

TF_Buffer *TF_GetRegisteredKernelsForOp(const char *name, TF_Status *status) {
  tn_bytes list = {0};
  if (name) write_kernel(tn_op_find(name), &list);
  return tn_buffer_new(&list, tn_require(name, "the op's name"), status);
}

static const tn_signature *find_signature(const char *op_name, TF_Status *status) {
  const tn_signature *signature = NULL;
  tn_report(status, tn_signature_find(tn_str_of(op_name ? op_name : ""), &signature));
  return signature;
}

int TF_OpIsStateful(const char *op_type, TF_Status *status) {
  const tn_signature *signature = find_signature(op_type, status);
  return signature && signature->is_stateful;
}

const char *TF_GetNumberAttrForOpListInput(const char *op_name, int input_index,
                                           TF_Status *status) {
  const tn_signature *signature = find_signature(op_name, status);
  if (!signature) return NULL;
  if (input_index < 0 || input_index >= signature->inputs.count) {
    tn_report(status, tn_invalid("op %s has no input %d", op_name, input_index));
    return NULL;
  }
  const char *attr = signature->inputs.items[input_index].number_attr;
  if (!attr) {
    tn_report(status,
              tn_error(TN_NOT_FOUND, "no attr counts input %d of op %s", input_index, op_name));
  }
  return attr;
}
