/* The attrs that place the sliding window of a convolution or a pool, and the sizes they imply. */
#ifndef TENON_KERNEL_WINDOW_H
#define TENON_KERNEL_WINDOW_H

#include "compute/sweep.h"
#include "graph/attr.h"

enum { TN_MAX_SPATIAL = 3 };

typedef enum tn_padding { TN_PADDING_VALID, TN_PADDING_SAME, TN_PADDING_EXPLICIT } tn_padding;

/* The arrays are in the order of data_format, with the batch and the channels: index them by
 * tn_window_axis and tn_window_channel_axis. Ops differ on what they allow along those two. */
typedef struct tn_window {
  int spatial_rank;
  bool channels_first;
  tn_padding padding;
  int64_t strides[TN_MAX_SPATIAL + 2];
  int64_t dilations[TN_MAX_SPATIAL + 2];
  int64_t before[TN_MAX_SPATIAL + 2]; /* Explicit padding. */
  int64_t after[TN_MAX_SPATIAL + 2];
} tn_window;

/* Reads data_format, padding, explicit_paddings, strides and dilations. An absent attr reads as
 * channels last, VALID or ones. Failures are TN_INVALID_ARGUMENT. */
tn_status *tn_window_read(tn_attrs attrs, int spatial_rank, tn_window *window);

static inline int tn_window_axis(const tn_window *window, int spatial_index) {
  return spatial_index + (window->channels_first ? 2 : 1);
}

static inline int tn_window_channel_axis(const tn_window *window) {
  return window->channels_first ? 1 : window->spatial_rank + 1;
}

/* Whether per-axis values, such as the strides, are 1 along the batch and the channels. */
static inline bool tn_window_is_spatial(const tn_window *window, const int64_t *values) {
  return values[0] == 1 && values[tn_window_channel_axis(window)] == 1;
}

/* Places a window of `taps` over `input` elements of a spatial axis, as kernels do. */
tn_status *tn_window_sweep(const tn_window *window, int spatial_index, int64_t input, int64_t taps,
                           tn_sweep *sweep);

/* The same output size for shape functions, where `input` and `taps` may be TN_UNKNOWN_DIM. It is
 * stricter: a window that overhangs the padded input is refused, and not given an empty output. */
tn_status *tn_window_infer(const tn_window *window, int spatial_index, int64_t input, int64_t taps,
                           int64_t *output);

#endif
