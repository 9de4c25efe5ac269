/* Sorting numbers into bins, and counting them. */
#include <math.h>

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

/* The bin of each value among the `size` bins of its row, or -1 if it is too large. */
static tn_status *find_bins(tn_call *c, int64_t rows, int64_t size, int64_t **bins) {
  const int64_t count = tn_input(c, 0)->count, *values;
  TN_TRY(tn_input_ids(c, 0, &values));
  TN_TRY(tn_scratch(c, count, sizeof **bins, bins));
  for (int64_t i = 0; i < count; i++) {
    if (values[i] < 0) return tn_invalid("the values to count cannot be negative");
    (*bins)[i] = values[i] < size ? i / (count / rows) * size + values[i] : -1;
  }
  return NULL;
}

/* Counts into an output of shape [size], or if `by_row`, [rows, size]. */
static tn_status *count_values(tn_call *c, bool by_row) {
  const tn_tensor *values = tn_input(c, 0), *weights = tn_input(c, 2);
  const bool is_binary = tn_attr_bool(tn_call_attrs(c), "binary_output");
  const int64_t rows = by_row ? values->shape.dims[0] : 1;
  int64_t size, *bins;
  tn_tensor *counts, *one;
  TN_TRY(tn_input_count(c, 1, "size", &size));
  if (weights->count != 0 && weights->count != values->count) {
    return tn_invalid("weights must be empty or match the values' shape %s, but has shape %s",
                      tn_shape_text(&values->shape).text, tn_shape_text(&weights->shape).text);
  }
  TN_TRY(tn_output_zeros(c, 0, weights->dtype, by_row ? TN_SHAPE(rows, size) : TN_SHAPE(size),
                         &counts));
  TN_TRY(find_bins(c, rows, size, &bins));
  TN_TRY(tn_temporary_number(c, counts->dtype, 1, &one));
  for (int64_t i = 0; i < values->count; i++) {
    if (bins[i] < 0) continue;
    void *bin = tn_tensor_at(counts, bins[i]);
    const void *weight = is_binary || weights->count == 0 ? one->data : tn_tensor_at(weights, i);
    tn_binary_apply(is_binary ? &tn_maximum : &tn_add, counts->dtype, bin, weight, bin, 1);
  }
  return NULL;
}

static tn_status *bincount_run(tn_call *c) {
  return count_values(c, false);
}

static tn_status *dense_bincount_run(tn_call *c) {
  const tn_shape *shape = &tn_input(c, 0)->shape;
  if (shape->rank > 2)
    return tn_invalid("the values must have a rank of at most 2, but have shape %s",
                      tn_shape_text(shape).text);
  return count_values(c, shape->rank == 2);
}

static tn_status *bucketize_prepare(tn_kernel *kernel) {
  const tn_attr *boundaries = tn_attr_list(kernel->attrs, "boundaries");
  for (int i = 1; i < boundaries->count; i++) {
    if (boundaries->reals[i] < boundaries->reals[i - 1]) {
      return tn_invalid("boundaries must be sorted, but %g follows %g", boundaries->reals[i],
                        boundaries->reals[i - 1]);
    }
  }
  return NULL;
}

/* Integers are compared as floats, the type of the boundaries. */
static tn_status *bucketize_run(tn_call *c) {
  const tn_attr *boundaries = tn_attr_list(tn_call_attrs(c), "boundaries");
  const tn_tensor *x = tn_input(c, 0);
  if (x->dtype != TN_DOUBLE) TN_TRY(tn_converted(c, x, TN_FLOAT, &x));
  tn_tensor *y;
  TN_TRY(tn_output(c, 0, TN_INT32, &x->shape, &y));
  int32_t *buckets = y->data;
  for (int64_t i = 0; i < x->count; i++) {
    const double value =
        x->dtype == TN_DOUBLE ? ((const double *)x->data)[i] : ((const float *)x->data)[i];
    int low = 0, high = boundaries->count;
    while (low < high) {
      const int middle = low + (high - low) / 2;
      const bool is_below = value < boundaries->reals[middle];
      high = is_below ? middle : high;
      low = is_below ? low : middle + 1;
    }
    buckets[i] = low;
  }
  return NULL;
}

static tn_status *check_histogram(const tn_shape *range, int64_t bins) {
  if (!tn_shape_compatible(range, TN_SHAPE(2))) {
    return tn_invalid("value_range must have shape [2], not %s", tn_shape_text(range).text);
  }
  return bins == 0 ? tn_invalid("nbins must be at least 1") : NULL;
}

static tn_status *histogram_shape(tn_infer *c) {
  int64_t bins;
  TN_TRY(tn_infer_count(c, 2, "nbins", &bins));
  TN_TRY(check_histogram(tn_infer_input(c, 1), bins));
  return tn_infer_set(c, 0, TN_SHAPE(bins));
}

/* Values outside the range count for the bin at that end. */
static tn_status *histogram_run(tn_call *c) {
  const tn_tensor *range = tn_input(c, 1), *wide;
  int64_t bins;
  TN_TRY(tn_input_count(c, 2, "nbins", &bins));
  TN_TRY(check_histogram(&range->shape, bins));
  const double low = tn_tensor_real(range, 0), high = tn_tensor_real(range, 1);
  const double width = high / (double)bins - low / (double)bins;
  if (!(low < high && isfinite(width)))
    return tn_invalid("value_range must be finite and rise, but is [%g, %g]", low, high);

  tn_tensor *tally;
  TN_TRY(tn_converted(c, tn_input(c, 0), TN_DOUBLE, &wide));
  TN_TRY(tn_temporary(c, TN_INT64, TN_SHAPE(bins), &tally));
  tn_clear_elements(TN_INT64, tally->data, bins);
  const double *values = wide->data;
  int64_t *counts = tally->data;
  for (int64_t i = 0; i < wide->count; i++) {
    if (isnan(values[i])) return tn_invalid("a NaN belongs in no bin; filter the values first");
    counts[(int64_t)fmin(fmax((values[i] - low) / width, 0), (double)(bins - 1))]++;
  }
  return tn_output_converted(c, tally, tn_attr_type(tn_call_attrs(c), "dtype"));
}

const tn_op tn_histogram_ops[] = {
    {.name = "Bincount", .shape = bincount_shape, .run = bincount_run, .flags = TN_PURE},
    {.name = "DenseBincount",
     .shape = dense_bincount_shape,
     .run = dense_bincount_run,
     .flags = TN_PURE},
    {.name = "Bucketize",
     .shape = tn_infer_unchanged,
     .prepare = bucketize_prepare,
     .run = bucketize_run,
     TN_FLAT},
    {.name = "HistogramFixedWidth", .shape = histogram_shape, .run = histogram_run, TN_FLAT},
    {0},
};
