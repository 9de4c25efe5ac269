/* The static half of a fused layer; see layer.h. */
#include <math.h>

#include "compute/elementwise.h"
#include "compute/winograd.h"
#include "ops/dense/layer.h"
#include "tensor/move.h"

static void destroy_layer(tn_object *object) {
  tn_layer *layer = (tn_layer *)object;
  tn_tensor_release(layer->weights);
  tn_tensor_release(layer->scale);
  tn_tensor_release(layer->transformed);
  tn_tensor_release(layer->bias);
  for (int i = 0; i < TN_MOST_LAYER_STEPS; i++) tn_tensor_release(layer->operands[i]);
}

const tn_class tn_layer_class = {"prepared layer", sizeof(tn_layer), destroy_layer, NULL};

static bool swaps_last_axes(const tn_layer_form *form) {
  return form->is_transposed || form->kind == TN_LAYER_TRANSPOSED_CONVOLUTION;
}

static tn_shape channels_of(const tn_layer_form *form, const tn_shape *weights) {
  const int last = weights->rank - 1;
  if (swaps_last_axes(form)) return *TN_SHAPE(weights->dims[last - 1]);
  if (form->kind == TN_LAYER_DEPTHWISE) return *TN_SHAPE(weights->dims[2] * weights->dims[3]);
  const int first = form->kind == TN_LAYER_MATRIX ? form->summed_axes : last;
  tn_shape channels = {0};
  for (int axis = first; axis <= last; axis++) channels.dims[channels.rank++] = weights->dims[axis];
  return channels;
}

/* Folding. */

/* Whether an operand broadcasts along nothing but the channels; if so, *trimmed is its shape
 * without the leading ones. */
static bool is_per_channel(tn_layer_step step, const tn_shape *operand, const tn_shape *channels,
                           tn_shape *trimmed) {
  *trimmed = *operand;
  if (step == TN_STEP_BIAS) {
    return operand->rank == 1 && operand->dims[0] == channels->dims[channels->rank - 1];
  }
  while (trimmed->rank > 0 && trimmed->dims[0] == 1) tn_shape_remove(trimmed, 0);
  if (trimmed->rank > channels->rank) return false;
  for (int i = 1; i <= trimmed->rank; i++) {
    const int64_t size = trimmed->dims[trimmed->rank - i];
    if (size != 1 && size != channels->dims[channels->rank - i]) return false;
  }
  return true;
}

/* The steps so far amount to y * scale + bias. */
typedef struct affine {
  float *scale;
  float *bias;
  int64_t count;
} affine;

static void compose(affine *map, tn_layer_step step, const float *operand) {
  const tn_elementwise_routines *routines = tn_elementwise();
  tn_float_binary *const functions[] = {[TN_STEP_BIAS] = routines->add,
                                        [TN_STEP_ADD] = routines->add,
                                        [TN_STEP_SUBTRACT] = routines->subtract,
                                        [TN_STEP_MULTIPLY] = routines->multiply,
                                        [TN_STEP_DIVIDE] = routines->divide};
  functions[step](map->bias, 1, operand, 1, map->bias, map->count);
  if (step == TN_STEP_MULTIPLY || step == TN_STEP_DIVIDE) {
    functions[step](map->scale, 1, operand, 1, map->scale, map->count);
  }
}

/* An infinite factor would turn a sum that has a sign into NaN. */
static bool is_tame(tn_layer_step step, const tn_tensor *operand) {
  const float *values = operand->data;
  for (int64_t i = 0; i < operand->count; i++) {
    if (!isfinite(step == TN_STEP_DIVIDE ? 1 / values[i] : values[i])) return false;
  }
  return true;
}

/* Sets the layer's bias, and gives the factor of each channel. */
static tn_status *fold_steps(tn_call *c, tn_layer *layer, tn_tensor **scale) {
  const int64_t count = tn_shape_product(&layer->channels, 0, layer->channels.rank);
  tn_tensor *repeated;
  TN_TRY(tn_temporary(c, TN_FLOAT, &layer->channels, &repeated));
  TN_TRY(tn_temporary(c, TN_FLOAT, TN_SHAPE(count), scale));
  TN_TRY(tn_tensor_new(NULL, TN_FLOAT, TN_SHAPE(count), &layer->bias));
  affine map = {(*scale)->data, layer->bias->data, count};
  for (int64_t i = 0; i < count; i++) {
    map.scale[i] = 1;
    map.bias[i] = 0;
  }
  const tn_attr *steps = tn_attr_list(tn_call_attrs(c), "steps");
  for (; layer->folded_steps < steps->count; layer->folded_steps++) {
    const tn_layer_step step = (tn_layer_step)steps->integers[layer->folded_steps];
    const tn_tensor *operand = tn_input(c, 1 + layer->folded_steps);
    tn_shape shape;
    if (!is_per_channel(step, &operand->shape, &layer->channels, &shape)) break;
    if (!is_tame(step, operand)) break;
    tn_tensor *trimmed;
    TN_TRY(tn_temporary_view(c, operand, &shape, &trimmed));
    TN_TRY(tn_broadcast_elements(1, trimmed, repeated));
    compose(&map, step, repeated->data);
    layer->least_rank = (int)tn_max(layer->least_rank, operand->shape.rank);
  }
  return NULL;
}

/* Packing. */

static bool is_3_by_3(const tn_layer_form *form, const tn_shape *filter) {
  if (form->kind != TN_LAYER_CONVOLUTION || form->window.spatial_rank != 2) return false;
  for (int i = 0; i < 2; i++) {
    const int axis = tn_window_axis(&form->window, i);
    if (filter->dims[i] != 3 || form->window.strides[axis] != 1) return false;
    if (form->window.dilations[axis] != 1) return false;
  }
  return true;
}

static tn_status *swap_last_axes(tn_call *c, const tn_tensor *tensor, const float **swapped) {
  const int rank = tensor->shape.rank;
  int order[TN_MAX_RANK];
  for (int axis = 0; axis < rank; axis++) {
    order[axis] = axis < rank - 2 ? axis : 2 * rank - 3 - axis;
  }
  float *copy;
  TN_TRY(tn_scratch(c, tensor->count, sizeof *copy, &copy));
  *swapped = copy;
  return tn_transpose(c->threads, tensor, order, copy);
}

static tn_status *pack_weights(tn_call *c, const tn_layer_form *form, const tn_tensor *scale,
                               tn_layer *layer) {
  const tn_isa isa = tn_cpu_isa();
  const tn_tensor *weights = tn_input(c, 0);
  const int64_t columns = scale->count;
  const int64_t depth = weights->count / columns;
  tn_packing packing = {weights->data, columns, depth, columns, scale->data, NULL};
  if (swaps_last_axes(form)) TN_TRY(swap_last_axes(c, weights, &packing.matrix));
  const int64_t size = tn_packed_size(isa, depth, columns);
  TN_TRY(tn_tensor_new(c->run->recycler, TN_FLOAT, TN_SHAPE(size), &layer->weights));
  packing.packed = layer->weights->data;
  tn_gemm_pack(isa, c->threads, &packing);

  layer->is_3_by_3 = is_3_by_3(form, &weights->shape);
  if (!layer->is_3_by_3) return NULL;
  const tn_winograd_filter filter = {weights->shape.dims[2], columns, packing.packed, NULL};
  const int64_t transformed_size = tn_winograd_transformed_size(isa, filter);
  if (transformed_size == 0) return NULL;
  TN_TRY(tn_tensor_new(NULL, TN_FLOAT, TN_SHAPE(transformed_size), &layer->transformed));
  tn_winograd_transform(isa, filter, layer->transformed->data);
  return NULL;
}

static tn_status *scale_depthwise(tn_call *c, const tn_tensor *scale, tn_layer *layer) {
  const tn_tensor *scaled;
  TN_TRY(tn_apply(c, "_ScaleDepthwise", TN_TENSORS(tn_input(c, 0), scale), TN_NO_ATTRS, &scaled));
  layer->weights = tn_tensor_retain(scaled);
  return NULL;
}

static tn_status *fill_layer(tn_call *c, tn_layer *layer) {
  const tn_attrs attrs = tn_call_attrs(c);
  const tn_layer_form form = tn_layer_form_of(tn_attr_string(attrs, "product"), attrs);
  const tn_tensor *weights = tn_input(c, 0);
  layer->weights_shape = weights->shape;
  layer->is_packed = weights->shape.rank == form.weights_rank && weights->count > 0;
  if (layer->is_packed) {
    tn_tensor *scale;
    layer->channels = channels_of(&form, &weights->shape);
    TN_TRY(fold_steps(c, layer, &scale));
    if (tn_attr_bool(attrs, "leaves_weights")) {
      layer->weights = tn_tensor_retain(weights);
      layer->scale = tn_tensor_retain(scale);
    } else if (form.kind == TN_LAYER_DEPTHWISE) {
      TN_TRY(scale_depthwise(c, scale, layer));
    } else {
      TN_TRY(pack_weights(c, &form, scale, layer));
    }
  } else {
    layer->weights = tn_tensor_retain(weights);
  }
  for (int step = layer->folded_steps; step < c->input_count - 1; step++) {
    layer->operands[step] = tn_tensor_retain(tn_input(c, 1 + step));
  }
  return NULL;
}

static tn_status *prepare_layer_run(tn_call *c) {
  tn_layer *layer = tn_object_new(&tn_layer_class);
  if (!layer) return tn_out_of_memory();
  tn_status *err = fill_layer(c, layer);
  if (!err) err = tn_output_object(c, 0, TN_VARIANT, layer);
  tn_object_release(layer);
  return err;
}

const tn_op tn_layer_prepare_ops[] = {
    {.name = "_PrepareLayer", .flags = TN_PURE, .run = prepare_layer_run},
    {0},
};
