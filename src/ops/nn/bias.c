/* BiasAdd and its gradient. */
#include <inttypes.h>

#include "kernel/op.h"
#include "ops/nn/form.h"
#include "tensor/arithmetic.h"
#include "tensor/reduce.h"

static tn_status *prepare_format(tn_kernel *kernel) {
  *(bool *)kernel->state = tn_channels_first(kernel->attrs);
  return NULL;
}

static tn_status *find_channel_axis(const tn_call *c, int *axis) {
  const tn_shape *shape = &tn_input(c, 0)->shape;
  *axis = *(const bool *)tn_state(c) ? 1 : shape->rank - 1;
  if (shape->rank >= 2) return NULL;
  return tn_invalid("the value needs a batch axis and a channel axis, but has shape %s",
                    tn_shape_text(shape).text);
}

static tn_status *bias_add_shape(tn_infer *c) {
  bool channels_first = tn_channels_first(c->attrs);
  tn_shape bias;
  TN_TRY(tn_infer_check_rank(c, 0, channels_first ? 3 : 2, TN_MAX_RANK));
  TN_TRY(tn_infer_ranked(c, 1, 1, &bias));
  tn_shape shape = *tn_infer_input(c, 0);
  if (shape.rank == TN_UNKNOWN_RANK) return NULL;
  TN_TRY(tn_dim_merge(&shape.dims[channels_first ? 1 : shape.rank - 1], bias.dims[0]));
  return tn_infer_set(c, 0, &shape);
}

static tn_status *bias_add_run(tn_call *c) {
  const tn_tensor *value = tn_input(c, 0);
  const tn_tensor *bias = tn_input(c, 1);
  int axis;
  TN_TRY(find_channel_axis(c, &axis));
  if (bias->shape.rank != 1 || bias->count != value->shape.dims[axis]) {
    return tn_invalid("the bias must be a vector of the value's %" PRId64
                      " channels, but has shape %s",
                      value->shape.dims[axis], tn_shape_text(&bias->shape).text);
  }
  if (axis != value->shape.rank - 1) {
    tn_shape shape = bias->shape;
    while (shape.rank < value->shape.rank - axis) shape.dims[shape.rank++] = 1;
    tn_tensor *column;
    TN_TRY(tn_temporary_view(c, bias, &shape, &column));
    bias = column;
  }
  tn_tensor *sum;
  TN_TRY(tn_output_reusing(c, 0, value, &sum));
  tn_map_binary(c->threads, &tn_add, value, bias, sum);
  return NULL;
}

static tn_status *bias_add_grad(tn_grad *g) {
  tn_value dy = tn_grad_upstream(g, 0);
  if (tn_grad_wanted(g, 1)) {
    TN_TRY(tn_grad_set(g, 1, tn_emit(g, "BiasAddGrad", TN_VALUES(dy), tn_grad_attrs(g))));
  }
  return tn_grad_set(g, 0, dy);
}

static tn_status *channel_sum_shape(tn_infer *c) {
  bool channels_first = tn_channels_first(c->attrs);
  TN_TRY(tn_infer_check_rank(c, 0, channels_first ? 3 : 2, TN_MAX_RANK));
  const tn_shape *shape = tn_infer_input(c, 0);
  if (shape->rank == TN_UNKNOWN_RANK) return tn_infer_set(c, 0, TN_SHAPE(TN_UNKNOWN_DIM));
  return tn_infer_set(c, 0, TN_SHAPE(shape->dims[channels_first ? 1 : shape->rank - 1]));
}

static tn_status *channel_sum_run(tn_call *c) {
  const tn_tensor *dy = tn_input(c, 0);
  int axis;
  TN_TRY(find_channel_axis(c, &axis));
  tn_tensor *sums;
  TN_TRY(tn_output(c, 0, dy->dtype, TN_SHAPE(dy->shape.dims[axis]), &sums));
  uint32_t other_axes = ((1U << dy->shape.rank) - 1) & ~(1U << axis);
  return tn_reduce(c->threads, c->run->recycler, &tn_sum_reducer, dy, other_axes, sums);
}

static tn_status *channel_sum_grad(tn_grad *g) {
  tn_value inputs[] = {tn_emit_zeros_like(g, tn_grad_input(g, 0)), tn_grad_upstream(g, 0)};
  return tn_grad_set(g, 0, tn_emit(g, "BiasAdd", (tn_values){inputs, 2}, tn_grad_attrs(g)));
}

const tn_op tn_bias_ops[] = {
    {.name = "BiasAdd",
     .types = TN_NUMBERS,
     .flags = TN_PURE,
     .shape = bias_add_shape,
     .state_size = sizeof(bool),
     .prepare = prepare_format,
     .run = bias_add_run,
     .grad = bias_add_grad},
    {.name = "BiasAddV1",
     .types = TN_NUMBERS,
     .flags = TN_PURE,
     .shape = bias_add_shape,
     .state_size = sizeof(bool),
     .prepare = prepare_format,
     .run = bias_add_run,
     .grad = bias_add_grad},
    {.name = "BiasAddGrad",
     .types = TN_NUMBERS,
     .flags = TN_PURE,
     .shape = channel_sum_shape,
     .state_size = sizeof(bool),
     .prepare = prepare_format,
     .run = channel_sum_run,
     .grad = channel_sum_grad},
    {0},
};
