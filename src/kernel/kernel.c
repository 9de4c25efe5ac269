#include "base/alloc.h"
#include "kernel/op.h"

bool tn_op_serves(const tn_op *op, tn_attrs attrs) {
  if (!op->types) return true;
  tn_dtype dtype = tn_attr_type(attrs, "T");
  return dtype == TN_NO_DTYPE || tn_dtype_in(dtype, op->types);
}

tn_resource_key tn_kernel_resource_key(const tn_kernel *kernel, const tn_class *type) {
  tn_str name = tn_attr_string(kernel->attrs, "shared_name");
  return (tn_resource_key){type, tn_attr_string(kernel->attrs, "container"),
                           name.size ? name : tn_str_of(kernel->name)};
}

tn_status *tn_kernel_prepare(tn_kernel *kernel) {
  const tn_op *op = kernel->op;
  if (!tn_op_serves(op, kernel->attrs)) {
    return tn_invalid("%s has no kernel for %s; cast its input to another dtype", op->name,
                      tn_dtype_name(tn_attr_type(kernel->attrs, "T")));
  }
  if (op->state_size) {
    kernel->state = tn_zalloc(op->state_size);
    if (!kernel->state) return tn_out_of_memory();
  }
  return op->prepare ? op->prepare(kernel) : NULL;
}

void tn_kernel_release(tn_kernel *kernel) {
  if (kernel->state && kernel->op->release) kernel->op->release(kernel->state);
  tn_free(kernel->state);
  kernel->state = NULL;
}
