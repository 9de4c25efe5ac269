/* 3x3 convolutions of stride 1 by Winograd's minimal filtering (Lavin and Gray, 2016). The image is
 * cut into square tiles, and in a transformed domain a tile of side n takes (n + 2)^2 products in
 * place of 9 n^2: 2.25 times fewer at side 2, and 4 times fewer at side 4. The filter grows by as
 * much as the tile does, so it pays only where it is transformed once.
 *
 * Rounding errors are relative to the largest values in a tile: about 1e-6 of them at side 4. */
#ifndef TENON_COMPUTE_WINOGRAD_H
#define TENON_COMPUTE_WINOGRAD_H

#include "compute/gemm.h"
#include "compute/sweep.h"

typedef struct tn_winograd_filter {
  int side; /* Of a tile of the output: 2 or 4. */
  int64_t inputs;
  int64_t outputs;
} tn_winograd_filter;

/* The side that suits so many channels, or 0 if a direct convolution does. */
int tn_winograd_side(int64_t inputs, int64_t outputs);

/* A transformed filter is a packed matrix whose depth is this many times its inputs. */
static inline int tn_winograd_points(int side) {
  return (side + 2) * (side + 2);
}

/* Turn a packed matrix of depth 9 * inputs into a transformed filter, and back. */
void tn_winograd_transform(tn_isa isa, int threads, tn_winograd_filter filter, const float *packed,
                           float *transformed);
void tn_winograd_recover(tn_isa isa, int threads, tn_winograd_filter filter,
                         const float *transformed, float *packed);

typedef struct tn_winograd {
  const float *input; /* NHWC, not padded, not empty. */
  float *output;
  int64_t batch;
  tn_sweep rows;
  tn_sweep columns;
  tn_winograd_filter filter;
  const float *transformed;
  tn_epilogue epilogue; /* The residual is not the output. */
} tn_winograd;

/* In floats. */
int64_t tn_winograd_scratch_size(tn_isa isa, int threads, const tn_winograd *job);

/* Returns false if it met an infinity or a NaN, which the transforms spread over a whole tile. The
 * caller must then convolve directly. */
bool tn_winograd_run(tn_isa isa, int threads, const tn_winograd *job, float *scratch);

#endif
