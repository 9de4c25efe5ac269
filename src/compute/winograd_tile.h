/* What each instruction set provides to Winograd's convolution: the transforms of one tile. */
#ifndef TENON_COMPUTE_WINOGRAD_TILE_H
#define TENON_COMPUTE_WINOGRAD_TILE_H

#include "compute/winograd.h"

enum { TN_WIDEST_PATCH = 6 };

/* Side 2 interpolates at 0, 1, -1 and infinity. Side 4 has these two and their negatives in place
 * of 1 and -1, which halves the error of the usual 1 and 2. */
#define TN_NEAR_POINT 0.625F
#define TN_FAR_POINT 1.5F

/* The patch of the input that a tile depends on. */
typedef struct tn_input_patch {
  const float *pixels[TN_WIDEST_PATCH][TN_WIDEST_PATCH];
  int64_t channels; /* At least a vector's. */
  float *points;
  int64_t point_stride;
} tn_input_patch;

/* Some weights of a filter, and where one row of their points goes. */
typedef struct tn_filter_piece {
  const float *taps;
  int64_t tap_stride;
  int64_t count; /* Of each tap or point: whole rows of a panel. */
  float *points;
  int64_t point_stride;
} tn_filter_piece;

typedef struct tn_output_tile {
  const float *points; /* Whole vectors of these may be read. */
  int64_t point_stride;
  int64_t channels;
  int rows; /* Fewer than the side at an edge of the image. */
  int columns;
  float *output;
  int64_t row_stride;
  int64_t column_stride;
  const float *bias;     /* Optional. */
  const float *residual; /* Optional. */
  tn_activation_kind clamp;
} tn_output_tile;

typedef struct tn_tile_transforms {
  void (*from_input)(const tn_input_patch *patch);
  void (*from_filter)(const tn_filter_piece *piece, int row);
  bool (*to_output)(const tn_output_tile *tile); /* False if a point is not finite. */
} tn_tile_transforms;

typedef struct tn_winograd_routines {
  tn_tile_transforms side_2, side_4;
} tn_winograd_routines;

TN_DECLARE_PER_ISA(tn_winograd_routines, tn_winograd);

#endif
