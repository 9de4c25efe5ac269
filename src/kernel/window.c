#include "kernel/window.h"

#include <inttypes.h>

/* Sizes below this leave room to add and double them. */
#define LARGEST_EXTENT (INT64_MAX / 4)

static tn_status *read_steps(tn_attrs attrs, const char *name, int rank, int64_t *steps) {
  for (int axis = 0; axis < rank; axis++) steps[axis] = 1;
  if (!tn_attr_find(attrs, name)) return NULL;
  const tn_attr *list = tn_attr_list(attrs, name);
  if (list->count != rank) {
    return tn_invalid("%s needs %d values, one per axis, but has %d", name, rank, list->count);
  }
  for (int axis = 0; axis < rank; axis++) {
    steps[axis] = list->integers[axis];
    if (steps[axis] < 1 || steps[axis] > INT32_MAX) {
      return tn_invalid("%s must be positive 32-bit numbers, but one is %" PRId64, name,
                        steps[axis]);
    }
  }
  return NULL;
}

static tn_status *read_explicit_padding(tn_attrs attrs, tn_window *window) {
  const tn_attr *list = tn_attr_list(attrs, "explicit_paddings");
  int rank = window->padding == TN_PADDING_EXPLICIT ? window->spatial_rank + 2 : 0;
  if (list->count != 2 * rank) {
    return tn_invalid("explicit_paddings needs %d values with this padding, but has %d", 2 * rank,
                      list->count);
  }
  const int64_t *pair = list->integers;
  for (int axis = 0; axis < rank; axis++, pair += 2) {
    if (tn_min(pair[0], pair[1]) < 0 || tn_max(pair[0], pair[1]) > LARGEST_EXTENT) {
      return tn_invalid("explicit_paddings of axis %d are negative or too large", axis);
    }
    if ((axis == 0 || axis == tn_window_channel_axis(window)) && pair[0] + pair[1] != 0) {
      return tn_invalid("explicit_paddings must be zero for the batch and the channels");
    }
    window->before[axis] = pair[0];
    window->after[axis] = pair[1];
  }
  return NULL;
}

tn_status *tn_window_read(tn_attrs attrs, int spatial_rank, tn_window *window) {
  tn_str format = tn_attr_string(attrs, "data_format");
  tn_str padding = tn_attr_string(attrs, "padding");
  *window = (tn_window){
      .spatial_rank = spatial_rank,
      .channels_first = tn_str_starts_with(format, "NC") || tn_str_is(format, "CHANNELS_FIRST"),
  };
  if (tn_str_is(format, "NCHW_VECT_C")) {
    return tn_invalid("data_format NCHW_VECT_C is for GPUs; use NHWC or NCHW");
  }
  if (tn_str_is(padding, "SAME")) window->padding = TN_PADDING_SAME;
  if (tn_str_is(padding, "EXPLICIT")) window->padding = TN_PADDING_EXPLICIT;
  TN_TRY(read_steps(attrs, "strides", spatial_rank + 2, window->strides));
  TN_TRY(read_steps(attrs, "dilations", spatial_rank + 2, window->dilations));
  return read_explicit_padding(attrs, window);
}

/* The number of inputs from a window's first tap to its last. */
static int64_t span_of(const tn_sweep *sweep) {
  return (sweep->taps - 1) * sweep->dilation + 1;
}

static tn_status *overhang_error(const tn_sweep *sweep, int64_t padded) {
  return tn_invalid("a window of %" PRId64 " does not fit in a padded input of %" PRId64
                    "; use a larger input or SAME padding",
                    span_of(sweep), padded);
}

tn_status *tn_window_sweep(const tn_window *window, int spatial_index, int64_t input, int64_t taps,
                           tn_sweep *sweep) {
  int axis = tn_window_axis(window, spatial_index);
  int64_t stride = window->strides[axis];
  *sweep = (tn_sweep){input, 0, taps, stride, window->dilations[axis], window->before[axis]};
  if (input < 0 || input > LARGEST_EXTENT || taps < 0 || taps > LARGEST_EXTENT / sweep->dilation) {
    return tn_invalid("a window of %" PRId64 " over an input of %" PRId64 " is out of range", taps,
                      input);
  }
  if (window->padding == TN_PADDING_SAME) {
    sweep->output = tn_divide_up(input, stride);
    sweep->before = tn_max((sweep->output - 1) * stride + span_of(sweep) - input, 0) / 2;
    return NULL;
  }
  int64_t padded = window->before[axis] + input + window->after[axis];
  sweep->output = (padded - span_of(sweep) + stride) / stride;
  return sweep->output < 0 ? overhang_error(sweep, padded) : NULL;
}

tn_status *tn_window_infer(const tn_window *window, int spatial_index, int64_t input, int64_t taps,
                           int64_t *output) {
  *output = TN_UNKNOWN_DIM;
  bool is_same = window->padding == TN_PADDING_SAME;
  if (input == TN_UNKNOWN_DIM || (taps == TN_UNKNOWN_DIM && !is_same)) return NULL;
  tn_sweep sweep;
  TN_TRY(tn_window_sweep(window, spatial_index, input, is_same ? 1 : taps, &sweep));
  int axis = tn_window_axis(window, spatial_index);
  int64_t padded = window->before[axis] + input + window->after[axis];
  if (!is_same && span_of(&sweep) > padded) return overhang_error(&sweep, padded);
  *output = sweep.output;
  return NULL;
}
