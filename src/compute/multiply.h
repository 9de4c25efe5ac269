/* Products of two float matrices that are both new, as in training. Each piece of an operand is put
 * into the micro-kernels' layout just before it is used, so it does not leave the cache between. */
#ifndef TENON_COMPUTE_MULTIPLY_H
#define TENON_COMPUTE_MULTIPLY_H

#include "compute/gemm.h"

typedef struct tn_factor {
  const float *data;
  int64_t stride;     /* Between the rows as they are stored. */
  bool is_transposed; /* Those are its columns. */
  /* A bit for each stored column that is not a gap: see compute/gaps.h. Optional. */
  const uint64_t *filled;
} tn_factor;

/* output = epilogue(a * b), where the activation is a clamp. No size is 0. */
typedef struct tn_multiplication {
  int64_t rows;
  int64_t depth;
  int64_t columns;
  tn_factor a;
  tn_factor b;
  float *output;
  int64_t output_stride;
  tn_epilogue epilogue;
} tn_multiplication;

/* In floats, for each thread. */
int64_t tn_multiplication_scratch_size(tn_isa isa, const tn_multiplication *job);

/* The most that any job of so many columns needs. */
int64_t tn_multiplication_most_scratch(tn_isa isa, int64_t columns);

/* The results do not depend on the number of threads. */
void tn_multiplication_run(tn_isa isa, int threads, const tn_multiplication *job, float *scratch);

#endif
