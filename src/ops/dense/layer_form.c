/* Which products a fused layer can stand for, going by their op and attrs; see layer.h. */
#include <string.h>

#include "ops/dense/convolve.h"
#include "ops/dense/equation.h"
#include "ops/dense/layer.h"

static tn_layer_form matrix_form(int most_rank, bool flips_x, bool flips_weights) {
  return (tn_layer_form){.kind = flips_x ? TN_LAYER_NONE : TN_LAYER_MATRIX,
                         .summed_axes = 1,
                         .least_rank = 2,
                         .most_rank = most_rank,
                         .weights_rank = 2,
                         .is_transposed = flips_weights};
}

static tn_layer_form einsum_form(tn_attrs attrs) {
  tn_equation equation;
  tn_status *err = tn_equation_parse(tn_attr_string(attrs, "equation"), &equation);
  const int summed_axes = err ? 0 : tn_equation_contracted_suffix(&equation);
  tn_status_free(err);
  const tn_subscript *x = &equation.operands[0];
  return (tn_layer_form){.kind = summed_axes > 0 ? TN_LAYER_MATRIX : TN_LAYER_NONE,
                         .summed_axes = summed_axes,
                         .least_rank = x->count,
                         .most_rank = x->ellipsis == TN_NO_ELLIPSIS ? x->count : TN_MAX_RANK,
                         .weights_rank = equation.operands[1].count};
}

static tn_layer_form convolution_form(tn_layer_kind kind, int spatial_rank, tn_attrs attrs) {
  tn_layer_form form = {.kind = kind, .weights_rank = spatial_rank + 2};
  tn_status *err = tn_convolution_read(attrs, spatial_rank, &form.window);
  if (err || form.window.channels_first) form.kind = TN_LAYER_NONE;
  tn_status_free(err);
  return form;
}

tn_layer_form tn_layer_form_of(tn_str op_name, tn_attrs attrs) {
  if (tn_str_is(op_name, "MatMul")) {
    return matrix_form(2, tn_attr_bool(attrs, "transpose_a"), tn_attr_bool(attrs, "transpose_b"));
  }
  if (tn_str_is(op_name, "BatchMatMulV2") || tn_str_is(op_name, "BatchMatMulV3")) {
    return matrix_form(TN_MAX_RANK, tn_attr_bool(attrs, "adj_x"), tn_attr_bool(attrs, "adj_y"));
  }
  if (tn_str_is(op_name, "Einsum")) return einsum_form(attrs);
  if (tn_str_is(op_name, "Conv2D")) return convolution_form(TN_LAYER_CONVOLUTION, 2, attrs);
  if (tn_str_is(op_name, "Conv3D")) return convolution_form(TN_LAYER_CONVOLUTION, 3, attrs);
  if (tn_str_is(op_name, "Conv2DBackpropInput")) {
    return convolution_form(TN_LAYER_TRANSPOSED_CONVOLUTION, 2, attrs);
  }
  if (tn_str_is(op_name, "DepthwiseConv2dNative")) {
    return convolution_form(TN_LAYER_DEPTHWISE, 2, attrs);
  }
  return (tn_layer_form){.kind = TN_LAYER_NONE};
}

bool tn_layer_forms_pack_alike(const tn_layer_form *a, const tn_layer_form *b) {
  return a->kind == b->kind && a->summed_axes == b->summed_axes &&
         a->weights_rank == b->weights_rank && a->is_transposed == b->is_transposed &&
         memcmp(a->window.strides, b->window.strides, sizeof a->window.strides) == 0 &&
         memcmp(a->window.dilations, b->window.dilations, sizeof a->window.dilations) == 0;
}
