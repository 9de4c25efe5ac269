/* Where a sliding window lies along one axis. Convolutions and pools share this geometry. */
#ifndef TENON_COMPUTE_SWEEP_H
#define TENON_COMPUTE_SWEEP_H

#include <stdbool.h>

#include "base/integer.h"

/* Tap `t` of output `o` reads input `o * stride - before + t * dilation`, or else padding. */
typedef struct tn_sweep {
  int64_t input;
  int64_t output;
  int64_t taps;
  int64_t stride;
  int64_t dilation;
  int64_t before;
} tn_sweep;

/* The taps [begin, end) of one window that fall inside the input; tap 0 is at `origin`. */
typedef struct tn_taps {
  int64_t origin;
  int64_t begin;
  int64_t end; /* At least `begin`. */
} tn_taps;

static inline tn_taps tn_sweep_taps(const tn_sweep *sweep, int64_t output) {
  int64_t origin = output * sweep->stride - sweep->before;
  int64_t begin = tn_max(-origin, 0);
  int64_t end = tn_max(sweep->input - origin, 0);
  if (sweep->dilation != 1) {
    begin = tn_divide_up(begin, sweep->dilation);
    end = tn_divide_up(end, sweep->dilation);
  }
  end = tn_min(end, sweep->taps);
  return (tn_taps){origin, tn_min(begin, end), end};
}

/* Whether each input is in exactly one window. */
static inline bool tn_sweep_tiles(const tn_sweep *sweep) {
  return sweep->taps == sweep->stride && sweep->dilation == 1 &&
         sweep->output * sweep->stride - sweep->before >= sweep->input;
}

/* Of the convolution, by the filter turned round, that takes a gradient back through a sweep of
 * stride 1. Its padding is negative if the sweep's is wider than the window. */
static inline tn_sweep tn_sweep_adjoint(tn_sweep sweep) {
  const int64_t before = (sweep.taps - 1) * sweep.dilation - sweep.before;
  return (tn_sweep){sweep.output, sweep.input, sweep.taps, 1, sweep.dilation, before};
}

#endif
