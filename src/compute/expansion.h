/* A convolution and the depthwise convolution that follows it, as in an inverted residual block.
 * The tensor between them is the widest of such a network, and is never written out: a few rows of
 * one panel of its channels are made, and used while they are in the first-level cache. */
#ifndef TENON_COMPUTE_EXPANSION_H
#define TENON_COMPUTE_EXPANSION_H

#include "compute/gemm.h"
#include "compute/stencil.h"

typedef struct tn_expansion {
  /* Its axes are the images, the rows and the columns of the stencil's input. Its weights are
   * packed, it has no residual, and its output and their strides are not used. */
  tn_gemm product;
  tn_stencil stencil; /* Has a bias and no input. */
  float *row_means;   /* Of the output: [images, rows, channels]. Optional. */
} tn_expansion;

/* Whether there is a routine for the stencil's window. */
bool tn_expansion_serves(const tn_stencil *stencil);

/* In floats. */
int64_t tn_expansion_scratch_size(tn_isa isa, int threads, const tn_expansion *job);

/* The results do not depend on the number of threads. */
void tn_expansion_run(tn_isa isa, int threads, const tn_expansion *job, float *scratch);

#endif
