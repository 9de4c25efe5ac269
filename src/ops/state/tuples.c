/* Reading and writing the slices of a variable that tuples of indices name. The work is done by the
 * ops that do the same to tensors. */
#include "ops/state/access.h"

/* ResourceGatherNd */

/* The shape of all the slices together, as far as it is known. */
static tn_status *infer_slices(const tn_infer *c, const tn_shape *params, tn_shape *slices) {
  TN_TRY(tn_infer_check_rank(c, 1, 1, TN_MAX_RANK));
  const tn_shape *indices = tn_infer_input(c, 1);
  int64_t depth = indices->rank > 0 ? indices->dims[indices->rank - 1] : TN_UNKNOWN_DIM;
  *slices = tn_unknown_shape;
  if (params->rank == TN_UNKNOWN_RANK || depth == TN_UNKNOWN_DIM) return NULL;
  if (depth > params->rank) {
    return tn_invalid("indices of shape %s name more axes than a variable of shape %s has",
                      tn_shape_text(indices).text, tn_shape_text(params).text);
  }
  *slices = *indices;
  slices->rank--;
  return tn_shape_extend(slices, params, (int)depth, params->rank);
}

static tn_status *gather_shape(tn_infer *c) {
  tn_shape slices;
  TN_TRY(infer_slices(c, tn_infer_variable(c, 0), &slices));
  return tn_infer_set(c, 0, &slices);
}

static tn_status *gather_run(tn_call *c) {
  const tn_tensor *params;
  const tn_tensor *slices;
  TN_TRY(tn_read_input_variable(c, tn_attr_type(tn_call_attrs(c), "dtype"), &params));
  TN_TRY(tn_apply(c, "GatherNd", TN_TENSORS(params, tn_input(c, 1)), TN_NO_ATTRS, &slices));
  return tn_output_share(c, 0, slices);
}

static tn_status *gather_grad(tn_grad *g) {
  tn_value indices = tn_emit_cast(g, tn_grad_input(g, 1), TN_INT64);
  tn_value shape = tn_emit(g, "VariableShape", TN_VALUES(tn_grad_input(g, 0)),
                           TN_ATTRS(tn_type_attr("out_type", TN_INT64)));
  return tn_grad_set(g, 0, tn_emit3(g, "ScatterNd", indices, tn_grad_upstream(g, 0), shape));
}

/* The ScatterNd and ResourceScatterNd ops. The variant names the op on tensors, and the state is a
 * kernel of that. */

static tn_status *scatter_shape(tn_infer *c) {
  const tn_shape *params = tn_infer_variable(c, 0);
  tn_shape slices;
  TN_TRY(infer_slices(c, params, &slices));
  TN_TRY(tn_shape_merge(&slices, tn_infer_input(c, 2)));
  return tn_infer_set_ref(c, params);
}

static tn_status *scatter_prepare(tn_kernel *kernel) {
  tn_kernel *inner = kernel->state;
  *inner = *kernel;
  inner->op = kernel->host->find_op(kernel->op->variant);
  inner->state = NULL;
  return tn_kernel_prepare(inner);
}

static void scatter_release(void *state) {
  tn_kernel_release(state);
}

/* The value has no other owner, so once it is marked as spent the op can work on it in place. */
static tn_status *scatter(tn_call *c, tn_tensor *const *values) {
  tn_tensor *const inputs[] = {values[0], c->inputs[1], c->inputs[2]};
  static const bool spent[] = {true, false, false};
  tn_tensor *result = NULL;
  tn_call inner = *c;
  inner.kernel = tn_state(c);
  inner.inputs = inputs;
  inner.spent = spent;
  inner.outputs = &result;
  inner.output_count = 1;
  TN_TRY(tn_call_run(&inner));
  tn_status *err = NULL;
  if (result->data != values[0]->data) {
    err = tn_copy_elements(result->dtype, values[0]->data, result->data, result->count);
  }
  tn_tensor_release(result);
  return err;
}

static tn_status *scatter_run(tn_call *c) {
  TN_TRY(tn_update_input_variables(c, 1, tn_input(c, 2)->dtype, scatter));
  return tn_pass_ref_on(c);
}

#define SCATTER_OP(op_name, tensor_op_name)                                                       \
  {                                                                                               \
    .name = (op_name), .flags = TN_WRITES_VARIABLE | TN_NO_GRADIENT, .variant = (tensor_op_name), \
    .shape = scatter_shape, .state_size = sizeof(tn_kernel), .prepare = scatter_prepare,          \
    .release = scatter_release, .run = scatter_run                                                \
  }

const tn_op tn_variable_tuples_ops[] = {
    {.name = "ResourceGatherNd",
     .flags = TN_READS_VARIABLE,
     .shape = gather_shape,
     .run = gather_run,
     .grad = gather_grad,
     .grad_keeps = TN_KEEP_INPUTS},
    SCATTER_OP("ScatterNdUpdate", "TensorScatterUpdate"),
    SCATTER_OP("ScatterNdAdd", "TensorScatterAdd"),
    SCATTER_OP("ScatterNdSub", "TensorScatterSub"),
    SCATTER_OP("ScatterNdMin", "TensorScatterMin"),
    SCATTER_OP("ScatterNdMax", "TensorScatterMax"),
    SCATTER_OP("ResourceScatterNdUpdate", "TensorScatterUpdate"),
    SCATTER_OP("ResourceScatterNdAdd", "TensorScatterAdd"),
    SCATTER_OP("ResourceScatterNdSub", "TensorScatterSub"),
    SCATTER_OP("ResourceScatterNdMin", "TensorScatterMin"),
    SCATTER_OP("ResourceScatterNdMax", "TensorScatterMax"),
    {0},
};
