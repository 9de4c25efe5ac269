/* Writing whole variables. */
#include <inttypes.h>

#include "ops/state/access.h"
#include "tensor/arithmetic.h"

static tn_status *merged_shape(tn_infer *c) {
  tn_shape shape;
  TN_TRY(tn_infer_typed_variable(c, &shape));
  TN_TRY(tn_shape_merge(&shape, tn_infer_input(c, 1)));
  return tn_infer_set_ref(c, &shape);
}

static tn_status *wrong_shape(const tn_shape *held, const tn_shape *given) {
  return tn_invalid("the variable has shape %s, but the value for it has shape %s",
                    tn_shape_text(held).text, tn_shape_text(given).text);
}

/* Assign, AssignVariableOp */

static tn_status *assign_shape(tn_infer *c) {
  if (tn_attr_bool(c->attrs, "validate_shape")) return merged_shape(c);
  return tn_infer_set(c, 0, tn_infer_input(c, 1));
}

static tn_status *assign_prepare(tn_kernel *kernel) {
  *(bool *)kernel->state = tn_attr_bool(kernel->attrs, "validate_shape");
  return NULL;
}

static tn_status *assign_run(tn_call *c) {
  const bool *validates_shape = tn_state(c);
  const tn_tensor *value = tn_input(c, 1);
  tn_variable *variable;
  TN_TRY(tn_input_object(c, 0, &tn_variable_class, &variable));

  /* A ref is held to its declaration from the start, and a handle only to its first value. */
  tn_content held;
  bool has_value = tn_variable_describe(variable, &held);
  if (!has_value) held = *tn_variable_declared(variable);
  if (has_value || tn_input(c, 0)->dtype == TN_REF) {
    TN_TRY(tn_check_variable_dtype(variable, held.dtype, value->dtype));
    if (*validates_shape && !tn_shape_compatible(&held.shape, &value->shape)) {
      return wrong_shape(&held.shape, &value->shape);
    }
  }
  TN_TRY(tn_variable_assign(variable, value));
  return tn_pass_ref_on(c);
}

/* AssignAdd, AssignSub, AssignAddVariableOp, AssignSubVariableOp */

static tn_status *accumulate(tn_call *c, tn_tensor *const *values) {
  const tn_tensor *delta = tn_input(c, 1);
  if (!tn_shape_equal(&values[0]->shape, &delta->shape)) {
    return wrong_shape(&values[0]->shape, &delta->shape);
  }
  tn_map_binary(c->threads, tn_variant(c), values[0], delta, values[0]);
  return NULL;
}

static tn_status *accumulate_run(tn_call *c) {
  TN_TRY(tn_update_input_variables(c, 1, tn_input(c, 1)->dtype, accumulate));
  return tn_pass_ref_on(c);
}

/* These signatures allow any dtype. */
static tn_status *accumulate_prepare(tn_kernel *kernel) {
  tn_dtype dtype = tn_attr_type(kernel->attrs, "dtype");
  if (tn_dtype_in(dtype, TN_NUMBERS)) return NULL;
  return tn_invalid("variables of %s can only be assigned to", tn_dtype_name(dtype));
}

/* CountUpTo, ResourceCountUpTo */

static tn_status *not_a_counter(const tn_shape *shape) {
  return tn_invalid("a counter is a scalar, but the variable has shape %s",
                    tn_shape_text(shape).text);
}

static tn_status *count_shape(tn_infer *c) {
  const tn_shape *shape = tn_infer_variable(c, 0);
  return shape->rank > 0 ? not_a_counter(shape) : tn_infer_scalars(c);
}

static tn_status *count_once(tn_call *c, tn_tensor *const *values) {
  tn_tensor *counter = values[0];
  if (counter->shape.rank != 0) return not_a_counter(&counter->shape);
  int64_t limit = tn_attr_int(tn_call_attrs(c), "limit");
  if (counter->dtype == TN_INT32 && limit > INT32_MAX) limit = INT32_MAX;
  int64_t count = tn_tensor_int(counter, 0);
  if (count >= limit) {
    return tn_error(TN_OUT_OF_RANGE, "the counter has reached its limit of %" PRId64, limit);
  }
  TN_TRY(tn_output_int(c, 0, counter->dtype, count));
  tn_tensor_set_int(counter, 0, count + 1);
  return NULL;
}

static tn_status *count_run(tn_call *c) {
  return tn_update_input_variables(c, 1, tn_attr_type(tn_call_attrs(c), "T"), count_once);
}

const tn_op tn_assign_ops[] = {
    {.name = "Assign",
     .flags = TN_WRITES_VARIABLE | TN_TAKES_STORED | TN_NO_GRADIENT,
     .shape = assign_shape,
     .state_size = sizeof(bool),
     .prepare = assign_prepare,
     .run = assign_run},
    {.name = "AssignVariableOp",
     .flags = TN_WRITES_VARIABLE | TN_TAKES_STORED,
     .shape = merged_shape,
     .state_size = sizeof(bool),
     .prepare = assign_prepare,
     .run = assign_run},
    {.name = "AssignAdd",
     .types = TN_NUMBERS,
     .flags = TN_WRITES_VARIABLE | TN_NO_GRADIENT,
     .variant = &tn_add,
     .shape = merged_shape,
     .run = accumulate_run},
    {.name = "AssignSub",
     .types = TN_NUMBERS,
     .flags = TN_WRITES_VARIABLE | TN_NO_GRADIENT,
     .variant = &tn_subtract,
     .shape = merged_shape,
     .run = accumulate_run},
    {.name = "AssignAddVariableOp",
     .flags = TN_WRITES_VARIABLE,
     .variant = &tn_add,
     .shape = merged_shape,
     .prepare = accumulate_prepare,
     .run = accumulate_run},
    {.name = "AssignSubVariableOp",
     .flags = TN_WRITES_VARIABLE,
     .variant = &tn_subtract,
     .shape = merged_shape,
     .prepare = accumulate_prepare,
     .run = accumulate_run},
    {.name = "CountUpTo", .flags = TN_WRITES_VARIABLE, .shape = count_shape, .run = count_run},
    {.name = "ResourceCountUpTo",
     .flags = TN_WRITES_VARIABLE,
     .shape = count_shape,
     .run = count_run},
    {0},
};
