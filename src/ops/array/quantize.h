/* What the quantization ops share: ranges that hold for a whole tensor, or for each channel. */
#ifndef TENON_OPS_ARRAY_QUANTIZE_H
#define TENON_OPS_ARRAY_QUANTIZE_H

#include "ops/array/common.h"

/* A tensor seen as [outer, count, inner]. */
typedef struct tn_channels {
  int64_t count;
  int64_t inner;
} tn_channels;

/* Reads attr `axis`, where -1 means one channel, and checks it against input 0. */
tn_status *tn_channels_read(const tn_call *c, tn_channels *channels);

/* Fails unless an input and the next hold a number for each channel. */
tn_status *tn_channels_check_ranges(const tn_call *c, int index, tn_channels channels);

/* A whole shape function: inputs 1 and 2 are such ranges, and so are any outputs after the first.
 */
tn_status *tn_channels_shape(tn_infer *c);

/* Changes `count` adjacent values in place. The ith has settings[i * step], where the step is 0
 * or 1. */
typedef void tn_channel_loop(double *values, int64_t count, const void *settings, int64_t step);

typedef struct tn_channel_map {
  tn_channels channels;
  tn_channel_loop *loop;
  const void *settings; /* For each channel. */
  size_t settings_size;
} tn_channel_map;

/* Sets output 0 to the mapped elements of input 0, as `dtype`. */
tn_status *tn_channels_map(tn_call *c, const tn_channel_map *map, tn_dtype dtype);

/* To the nearest whole number, and a tie to the even one. Unlike rint, it needs no call. */
static inline double tn_round_even(double x) {
  double shift = x < 0 ? -0x1p52 : 0x1p52;
  return x > -0x1p52 && x < 0x1p52 ? (x + shift) - shift : x;
}

static inline double tn_round_down(double x) {
  double nearest = tn_round_even(x);
  return nearest > x ? nearest - 1 : nearest;
}

/* NaN passes through. */
static inline double tn_clamp(double x, double least, double most) {
  x = x > most ? most : x;
  return x < least ? least : x;
}

#endif
