/* What each instruction set provides to the drivers of matrix products: work on one thread, on a
 * block that the driver has sized for the caches. */
#ifndef TENON_COMPUTE_GEMM_BLOCK_H
#define TENON_COMPUTE_GEMM_BLOCK_H

#include "compute/gemm.h"

/* output = clamp(input * weights + bias + addend). */
typedef struct tn_gemm_block {
  const float *input;
  float *output;
  const int64_t *input_offsets; /* Per row. */
  const int64_t *output_offsets;
  int rows;
  int64_t columns;

  const tn_segment *segments;
  int64_t segment_count;
  int64_t segment_length;
  tn_panels weights;

  const float *bias;        /* Optional. */
  const float *addend;      /* Optional; at the output's offsets. */
  tn_activation_kind clamp; /* None, ReLU or ReLU6. */

  /* Set for weights that are too large to stay in the cache. Each panel then meets all the rows
   * while the next is fetched; after the last, `upcoming` is. Otherwise a few rows at a time meet
   * all the panels, which writes the output in order. */
  bool streams_weights;
  const float *upcoming;
  bool prefetches_output; /* For one that is neither cached nor written in order. */
} tn_gemm_block;

enum { TN_GROUP_ROWS = 4 };

/* A few rows of a product that is not of floats. Past `count`, the inputs repeat an earlier one. */
typedef struct tn_row_group {
  int count;
  int64_t inputs[TN_GROUP_ROWS];
  int64_t outputs[TN_GROUP_ROWS];
} tn_row_group;

typedef void tn_group_routine(const tn_gemm *gemm, const tn_row_group *group);

typedef struct tn_gemm_routines {
  int tile_rows;
  int panel_width;
  void (*multiply)(const tn_gemm_block *block);
  void (*pack)(const tn_packing *packing, int64_t first_row, int64_t end_row);
  void (*dots)(const tn_dots *dots, int64_t begin, int64_t end);
  tn_group_routine *multiply_doubles;
} tn_gemm_routines;

TN_DECLARE_PER_ISA(tn_gemm_routines, tn_gemm);

/* The part of an activation that a block applies in registers: all of it, or none. */
static inline tn_activation_kind tn_clamp_of(tn_activation activation) {
  bool clamps = activation.kind == TN_ACTIVATION_RELU || activation.kind == TN_ACTIVATION_RELU6;
  return clamps ? activation.kind : TN_ACTIVATION_NONE;
}

#endif
