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

/* A stencil's gradient by its image or by its filter. No size is 0. */
typedef struct tn_stencil_adjoint {
  tn_sweep rows;
  tn_sweep columns;
  int64_t channels;
  const float *image;    /* For max pooling, and for the gradient by the filter. */
  const float *filter;   /* For a convolution's gradient by the image. */
  const float *gradient; /* By the output. */
  float *result;         /* Apart from those; or the image, if both sweeps tile it. */
  bool rectifies;        /* Max pooling's gradient goes on through a ReLU that made the image. */
} tn_stencil_adjoint;

typedef void tn_adjoint_routine(const tn_stencil_adjoint *adjoint, int64_t begin, int64_t end);

enum { TN_MOST_BAND_INPUTS = 32, TN_LEAST_BAND_WIDTH = 4 };

/* Some output rows of one panel of the channels, as gemm.h cuts them. The window is square, of 3 or
 * 5 taps, with a stride of 1 or 2. */
typedef struct tn_panel_band {
  /* The rows that the windows cover. Their pixels, the padding's too, are a whole panel each. */
  const float *inputs[TN_MOST_BAND_INPUTS];
  int64_t rows;
  int64_t first_channel;
  float *output;  /* At channel 0. */
  float *means;   /* Of each row and channel. Optional, and at channel 0. */
  float *scratch; /* A panel for each pixel of a row. */
} tn_panel_band;

typedef struct tn_stencil_routines {
  tn_stencil_routine *depthwise;
  tn_stencil_routine *max_pool;     /* Starts from -FLT_MAX, and passes over NaN. */
  tn_stencil_routine *average_pool; /* Padding is not counted. */
  void (*depthwise_band)(const tn_stencil *stencil, const tn_panel_band *band);

  /* These write the gradients of images [begin, end). A window's first maximum takes all of it. */
  tn_adjoint_routine *spread_depthwise, *spread_max_pool, *spread_average_pool;
  /* Writes a whole filter: the share of its gradient that comes from output rows [begin, end). */
  tn_adjoint_routine *correlate;
} tn_stencil_routines;

TN_DECLARE_PER_ISA(tn_stencil_routines, tn_stencils);

static inline const tn_stencil_routines *tn_stencils(void) {
  tn_isa isa = tn_cpu_isa();
  return TN_FOR_ISA(tn_stencils, isa);
}

#endif
