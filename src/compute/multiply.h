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

enum { TN_MOST_SINK_DEPTH = 256, TN_MOST_SINK_ARRAYS = 4 };

/* Takes each result of a product once, while it is cached, in place of an output. */
typedef struct tn_sink {
  /* `first` is where the results would have been in the output. Any thread may call it. */
  void (*take)(const void *context, const float *results, int64_t first, int64_t count);
  const void *context;
  /* What `take` reads at the same places, to be fetched meanwhile. */
  const float *arrays[TN_MOST_SINK_ARRAYS];
  int array_count;
} tn_sink;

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
  const tn_sink *sink; /* Optional, for a depth within TN_MOST_SINK_DEPTH and no residual. */
} tn_multiplication;

/* In floats, for each thread. */
int64_t tn_multiplication_scratch_size(tn_isa isa, const tn_multiplication *job);

/* The most that any job of so many columns needs. */
int64_t tn_multiplication_most_scratch(tn_isa isa, int64_t columns);

/* The results do not depend on the number of threads. */
void tn_multiplication_run(tn_isa isa, int threads, const tn_multiplication *job, float *scratch);

#endif
