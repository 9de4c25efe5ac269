/* Matrix products: output = activation(input * weights + bias + residual).
 *
 * A row of the input need not be contiguous. It is a list of segments at fixed offsets from the
 * row's start, and rows start on a grid. So a convolution over a padded image is a product too: a
 * row is an output pixel's window, and nothing is gathered first. Strides and offsets count
 * elements, and nothing is read outside the elements that they name. */
#ifndef TENON_COMPUTE_GEMM_H
#define TENON_COMPUTE_GEMM_H

#include <stdbool.h>
#include <stdint.h>

#include "compute/activation.h"
#include "compute/isa.h"

enum { TN_GEMM_MAX_AXES = 4 };

/* One axis of the grid of rows. */
typedef struct tn_gemm_axis {
  int64_t size;
  int64_t input_stride;
  int64_t output_stride;
} tn_gemm_axis;

typedef struct tn_segment {
  int64_t input; /* From the start of an input row. */
  int64_t depth; /* The row of the weights that its first element multiplies. */
} tn_segment;

/* A matrix cut into vertical panels of tn_panel_width columns; the last may be narrower. */
typedef struct tn_panels {
  const void *data;
  int64_t panel_stride;
  int64_t depth_stride;
} tn_panels;

typedef struct tn_epilogue {
  const float *bias;    /* One per column. Optional. */
  const void *residual; /* Laid out as the output, which it may be. Optional. */
  tn_activation activation;
} tn_epilogue;

typedef struct tn_gemm {
  const void *input;
  void *output;
  int rank;
  tn_gemm_axis axes[TN_GEMM_MAX_AXES]; /* Outermost first; no size is 0. */
  const tn_segment *segments;
  int64_t segment_count;  /* May be 0. */
  int64_t segment_length; /* May be 0. */
  int64_t columns;        /* Positive. They are adjacent in the output. */
  tn_panels weights;
  tn_epilogue epilogue;
  /* Takes the columns from the last to the first, if the rows are few. Products that alternate
   * begin with the weights that are still in the cache. */
  bool goes_backward;
} tn_gemm;

/* The segments of a row that is contiguous. */
extern const tn_segment tn_whole_row;

int64_t tn_gemm_rows(const tn_gemm *gemm);

/* Gives the offsets of `count` rows from the `first` on. */
void tn_gemm_locate(const tn_gemm *gemm, int64_t first, int count, int64_t *inputs,
                    int64_t *outputs);

/* For floats. The results do not depend on the number of threads. */
void tn_gemm_run(tn_isa isa, int threads, const tn_gemm *gemm);

int64_t tn_panel_width(tn_isa isa);

/* A row-major matrix, used where it is. */
tn_panels tn_panels_in_place(tn_isa isa, const void *matrix, int64_t row_stride);

/* Packed, each panel is contiguous, which pays once a few dozen rows are multiplied by it. */
int64_t tn_packed_size(tn_isa isa, int64_t depth, int64_t columns);
tn_panels tn_panels_packed(tn_isa isa, const float *packed, int64_t depth);

typedef struct tn_packing {
  const float *matrix;
  int64_t row_stride;
  int64_t depth;
  int64_t columns;
  const float *scale; /* A factor for each column. Optional. */
  float *packed;      /* Of tn_packed_size floats. */
} tn_packing;

void tn_gemm_pack(tn_isa isa, int threads, const tn_packing *packing);

/* The same from a matrix that has a row for each column. It takes no scale, and leaves the rest of
 * the last panel unwritten. */
void tn_gemm_pack_transposed(tn_isa isa, int threads, const tn_packing *packing);

typedef struct tn_dots_operand {
  const float *data;
  int64_t rows;
  int64_t stride;
  int64_t output_stride;
} tn_dots_operand;

/* The dot product of each row of one operand with each row of the other. Where one has only a few
 * rows, this is faster than transposing either. */
typedef struct tn_dots {
  tn_dots_operand few;
  tn_dots_operand many;
  int64_t depth;
  float *output;
} tn_dots;

void tn_dots_run(tn_isa isa, int threads, const tn_dots *dots);

typedef enum tn_number {
  TN_NUMBER_DOUBLE,
  TN_NUMBER_COMPLEX64,
  TN_NUMBER_COMPLEX128,
  TN_NUMBER_INT32,
  TN_NUMBER_INT64,
} tn_number;

/* For the other types, of which only doubles are tuned. The weights are in place, there is no bias
 * or activation, and integers wrap. */
void tn_gemm_run_plain(tn_isa isa, tn_number number, int threads, const tn_gemm *gemm);

#endif
