/* Counting how often each integer occurs in the rows of a dense, sparse or ragged tensor. */
#include <inttypes.h>

#include "ops/math/segment.h"

static tn_status *bincount_shape(tn_infer *c) {
  int64_t size;
  TN_TRY(tn_infer_count(c, 1, "size", &size));
  return tn_infer_set(c, 0, TN_SHAPE(size));
}

static tn_status *dense_bincount_shape(tn_infer *c) {
  TN_TRY(tn_infer_check_rank(c, 0, 0, 2));
  int64_t size;
  TN_TRY(tn_infer_count(c, 1, "size", &size));
  const tn_shape *input = tn_infer_input(c, 0);
  if (input->rank == TN_UNKNOWN_RANK) return NULL;
  const int64_t rows = size == TN_UNKNOWN_DIM || input->rank < 2 ? TN_UNKNOWN_DIM : input->dims[0];
  return tn_infer_set(c, 0, input->rank == 2 ? TN_SHAPE(rows, size) : TN_SHAPE(size));
}

static tn_status *sparse_bincount_shape(tn_infer *c) {
  int64_t size;
  TN_TRY(tn_infer_count(c, 3, "size", &size));
  const tn_tensor *dense = tn_infer_constant(c, 2);
  if (size == TN_UNKNOWN_DIM || !dense) return NULL;
  if (dense->count == 1) return tn_infer_set(c, 0, TN_SHAPE(size));
  if (dense->count != 2 || tn_tensor_int(dense, 0) < TN_UNKNOWN_DIM) {
    return tn_invalid("dense_shape must be the shape of a vector or a matrix");
  }
  return tn_infer_set(c, 0, TN_SHAPE(tn_tensor_int(dense, 0), size));
}

/* All versions end with the inputs `size` and `weights`. */
typedef struct tally {
  const int64_t *values;
  int64_t value_count;
  int64_t size;
  const tn_tensor *weights; /* NULL means ones. */
  bool is_binary;
  tn_tensor *counts;
} tally;

/* Makes an output of shape [rows, size], or if `rows` is NULL, [size]. */
static tn_status *begin_tally(tn_call *c, int values_index, const int64_t *rows, tally *out) {
  const tn_tensor *values = tn_input(c, values_index), *weights = tn_input(c, c->input_count - 1);
  *out = (tally){.value_count = values->count,
                 .weights = weights->count > 0 ? weights : NULL,
                 .is_binary = tn_attr_bool(tn_call_attrs(c), "binary_output")};
  TN_TRY(tn_input_count(c, c->input_count - 2, "size", &out->size));
  if (out->weights && weights->count != values->count) {
    return tn_invalid("weights must be empty or match the values' shape %s, but has shape %s",
                      tn_shape_text(&values->shape).text, tn_shape_text(&weights->shape).text);
  }
  TN_TRY(tn_input_ids(c, values_index, &out->values));
  for (int64_t i = 0; i < values->count; i++) {
    if (out->values[i] < 0) return tn_invalid("the values to count cannot be negative");
  }
  const tn_shape *shape = rows ? TN_SHAPE(*rows, out->size) : TN_SHAPE(out->size);
  return tn_output_zeros(c, 0, weights->dtype, shape, &out->counts);
}

/* Counts values [begin, end) in one row. Those that are too large are dropped. */
static void count_values(const tally *tally, int64_t row, int64_t begin, int64_t end) {
  const void *weights = tally->weights && !tally->is_binary ? tally->weights->data : NULL;
  const bool adds = !tally->is_binary;
  void *counts = tally->counts->data;
  for (int64_t i = begin; i < end; i++) {
    if (tally->values[i] >= tally->size) continue;
    const int64_t bin = row * tally->size + tally->values[i];
    if (tally->counts->dtype == TN_FLOAT) {
      float *count = (float *)counts + bin;
      *count = (adds ? *count : 0) + (weights ? ((const float *)weights)[i] : 1);
    } else if (tally->counts->dtype == TN_DOUBLE) {
      double *count = (double *)counts + bin;
      *count = (adds ? *count : 0) + (weights ? ((const double *)weights)[i] : 1);
    } else if (tally->counts->dtype == TN_INT32) {
      uint32_t *count = (uint32_t *)counts + bin;
      *count = (adds ? *count : 0) + (weights ? ((const uint32_t *)weights)[i] : 1);
    } else {
      uint64_t *count = (uint64_t *)counts + bin;
      *count = (adds ? *count : 0) + (weights ? ((const uint64_t *)weights)[i] : 1);
    }
  }
}

static tn_status *bincount_run(tn_call *c) {
  tally tally;
  TN_TRY(begin_tally(c, 0, NULL, &tally));
  count_values(&tally, 0, 0, tally.value_count);
  return NULL;
}

static tn_status *dense_bincount_run(tn_call *c) {
  const tn_shape *shape = &tn_input(c, 0)->shape;
  if (shape->rank < 2) return bincount_run(c);
  if (shape->rank > 2) {
    return tn_invalid("the values must have a rank of at most 2, but have shape %s",
                      tn_shape_text(shape).text);
  }
  tally tally;
  TN_TRY(begin_tally(c, 0, &shape->dims[0], &tally));
  for (int64_t row = 0, at = 0; at < tally.value_count; row++, at += shape->dims[1]) {
    count_values(&tally, row, at, at + shape->dims[1]);
  }
  return NULL;
}

static tn_status *sparse_bincount_run(tn_call *c) {
  const tn_tensor *indices, *values, *dense;
  TN_TRY(tn_input_ranked(c, 0, 2, "indices", &indices));
  TN_TRY(tn_input_ranked(c, 1, 1, "values", &values));
  TN_TRY(tn_input_ranked(c, 2, 1, "dense_shape", &dense));
  const int64_t rank = dense->count, *dims = dense->data, *index = indices->data;
  if (rank == 0 || !tn_shape_equal(&indices->shape, TN_SHAPE(values->count, rank))) {
    return tn_invalid("indices %s must have a row per value and a column per axis, of one or more",
                      tn_shape_text(&indices->shape).text);
  }
  tally tally;
  TN_TRY(begin_tally(c, 1, rank > 1 ? dims : NULL, &tally));
  for (int64_t i = 0; i < values->count; i++, index += rank) {
    for (int64_t axis = 0; axis < rank; axis++) {
      if (index[axis] < 0 || index[axis] >= dims[axis]) {
        return tn_invalid("row %" PRId64 " of indices lies outside dense_shape", i);
      }
    }
    count_values(&tally, rank > 1 ? index[0] : 0, i, i + 1);
  }
  return NULL;
}

static tn_status *ragged_bincount_run(tn_call *c) {
  const int64_t rows = tn_input(c, 0)->count - 1, *splits = tn_input(c, 0)->data;
  bool is_valid = rows >= 0 && splits[0] == 0 && splits[rows] == tn_input(c, 1)->count;
  for (int64_t row = 0; row < rows && is_valid; row++) is_valid = splits[row] <= splits[row + 1];
  if (!is_valid) return tn_invalid("splits must rise from 0 to the number of values");
  tally tally;
  TN_TRY(begin_tally(c, 1, &rows, &tally));
  for (int64_t row = 0; row < rows; row++) count_values(&tally, row, splits[row], splits[row + 1]);
  return NULL;
}

const tn_op tn_bincount_ops[] = {
    {.name = "Bincount", .shape = bincount_shape, .run = bincount_run, .flags = TN_PURE},
    {.name = "DenseBincount",
     .shape = dense_bincount_shape,
     .run = dense_bincount_run,
     .flags = TN_PURE},
    {.name = "SparseBincount",
     .shape = sparse_bincount_shape,
     .run = sparse_bincount_run,
     .flags = TN_PURE},
    {.name = "RaggedBincount", .run = ragged_bincount_run, .flags = TN_PURE},
    {0},
};
