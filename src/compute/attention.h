/* softmax(query * transposed key) * value, for each head of each item of a batch. A few queries at
 * a time go through all of it, so their scores stay in the cache and the rest never exist. */
#ifndef TENON_COMPUTE_ATTENTION_H
#define TENON_COMPUTE_ATTENTION_H

#include <stdint.h>

#include "compute/isa.h"

/* The axes of every operand, in the order of its strides. */
enum { TN_BATCH_AXIS, TN_HEAD_AXIS, TN_ROW_AXIS, TN_COLUMN_AXIS, TN_ATTENTION_RANK };

enum { TN_MOST_SCORE_STEPS = 6 };

typedef struct tn_strided {
  void *data;
  int64_t strides[TN_ATTENTION_RANK];
} tn_strided;

typedef enum tn_score_step_kind {
  TN_SCORE_SOFTMAX,
  TN_SCORE_ADD,
  TN_SCORE_MULTIPLY,
  TN_SCORE_DIVIDE,
  TN_SCORE_MASK, /* The operand is of bools; where it is false, the score becomes `fill`. */
} tn_score_step_kind;

typedef struct tn_score_step {
  tn_score_step_kind kind;
  float fill;
  tn_strided operand; /* Its columns' stride is 0 or 1. */
} tn_score_step;

/* No size is 0. The columns are adjacent; in the key, the rows may be instead. */
typedef struct tn_attention {
  int64_t batch;
  int64_t heads;
  int64_t queries;
  int64_t keys;
  int64_t depth;
  int64_t value_depth;
  tn_strided query;  /* [queries, depth] */
  tn_strided key;    /* [keys, depth] */
  tn_strided value;  /* [keys, value_depth] */
  tn_strided output; /* [queries, value_depth] */
  int step_count;
  tn_score_step steps[TN_MOST_SCORE_STEPS]; /* What is done to the scores, [queries, keys]. */
} tn_attention;

/* In floats. */
int64_t tn_attention_scratch_size(tn_isa isa, int threads, const tn_attention *job);

/* The results do not depend on the number of threads. */
void tn_attention_run(tn_isa isa, int threads, const tn_attention *job, float *scratch);

#endif
