/* What each instruction set provides to the drivers of matrix products: work on one thread, on a
 * block that the driver has sized for the caches. */
#ifndef TENON_COMPUTE_GEMM_BLOCK_H
#define TENON_COMPUTE_GEMM_BLOCK_H

#include "base/integer.h"
#include "compute/errands.h"
#include "compute/gaps.h"
#include "compute/gemm.h"
#include "compute/parts.h"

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
  int upcoming_halvings;  /* It is so much smaller than a panel. */
  bool prefetches_output; /* For one that is neither cached nor written in order. */
  bool goes_backward;     /* See tn_gemm. */

  /* Optional, for weights that were just packed, and so need no fetching themselves. */
  tn_errands *errands;
} tn_gemm_block;

enum { TN_GROUP_ROWS = 126 };

/* Some rows of a product that is not of floats. */
typedef struct tn_row_group {
  int count;
  int64_t inputs[TN_GROUP_ROWS];
  int64_t outputs[TN_GROUP_ROWS];
} tn_row_group;

typedef void tn_group_routine(const tn_gemm *gemm, const tn_row_group *group);

enum { TN_WIDEST_STRIP = 128, TN_DEEPEST_STRIP = 64 };

/* output = clamp(start + factors * strip), for one strip's width of columns. */
typedef struct tn_sparse_block {
  const float *factors;    /* The rows are TN_DEEPEST_STRIP apart. */
  const uint64_t *entries; /* For each row, a bit for each factor that is not zero. */
  int64_t rows;
  const float *strip;
  const float *start; /* It may be the output. */
  int64_t start_stride;
  float *output;
  int64_t output_stride;
  tn_activation_kind clamp;
} tn_sparse_block;

typedef struct tn_gemm_routines {
  int tile_rows;
  int panel_width;
  void (*multiply)(const tn_gemm_block *block);
  void (*pack)(const tn_packing *packing, int64_t first_row, int64_t end_row);
  /* The matrix is stored with a row for each column, and has no scale. `first` starts a panel. */
  void (*pack_transposed)(const tn_packing *packing, int64_t first, int64_t end_column);
  void (*dots)(const tn_dots *dots, int64_t begin, int64_t end);
  tn_group_routine *multiply_doubles;

  /* For up to 64 columns, a bit for each that is not all zeros. */
  uint64_t (*find_filled)(const float *matrix, int64_t stride, int64_t rows, int64_t columns);
  /* Copies the kept columns of some rows. It may write a vector past each. */
  void (*squeeze)(const tn_sorted_columns *columns, tn_factor from, int64_t rows, float *to,
                  int64_t to_stride);
  /* Moves up the rows of a packed panel that meet filled columns, and makes the stand-in's. */
  void (*close_gaps)(const tn_sorted_columns *depth, float *panel);
  /* Spreads rows that hold the kept columns to their whole width, in place. */
  void (*open_gaps)(const tn_sorted_columns *columns, float *output, const int64_t *offsets,
                    int rows);

  int strip_width;
  /* Gives the entries of a row, and copies it in whole vectors. The copy may be the row. */
  uint64_t (*find_entries)(const float *row, int64_t count, float *copy);
  void (*multiply_entries)(const tn_sparse_block *block);
} tn_gemm_routines;

TN_DECLARE_PER_ISA(tn_gemm_routines, tn_gemm);

/* At least so many floats, in an odd number of cache lines: rows that far apart share no sets. */
static inline int64_t tn_odd_lines(int64_t floats) {
  enum { LINE_FLOATS = 16 };
  return (tn_divide_up(floats, LINE_FLOATS) | 1) * LINE_FLOATS;
}

#endif
