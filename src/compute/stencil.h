/* Windows that slide over NHWC floats and keep the channels apart: pools and depthwise
 * convolution. */
#ifndef TENON_COMPUTE_STENCIL_H
#define TENON_COMPUTE_STENCIL_H

#include "compute/activation.h"
#include "compute/isa.h"
#include "compute/sweep.h"

typedef struct tn_stencil {
  tn_sweep rows;
  tn_sweep columns;
  int64_t channels;
  const float *input;
  float *output; /* Does not overlap the input. */

  /* For convolution only. */
  const float *filter; /* [rows.taps, columns.taps, channels] */
  const float *bias;   /* Optional. */
  tn_activation activation;
} tn_stencil;

/* Computes output rows [begin, end), which are numbered through the whole batch. */
typedef void tn_stencil_routine(const tn_stencil *stencil, int64_t begin, int64_t end);

typedef struct tn_stencil_routines {
  tn_stencil_routine *depthwise;
  tn_stencil_routine *max_pool;     /* Starts from -FLT_MAX, and passes over NaN. */
  tn_stencil_routine *average_pool; /* Padding is not counted. */
} tn_stencil_routines;

TN_DECLARE_PER_ISA(tn_stencil_routines, tn_stencils);

static inline const tn_stencil_routines *tn_stencils(void) {
  tn_isa isa = tn_cpu_isa();
  return TN_FOR_ISA(tn_stencils, isa);
}

#endif
