#include "ops/ragged/splits.h"

#include "tensor/convert.h"

tn_status *tn_splits_read(tn_call *c, const tn_tensor *tensor, int64_t value_count,
                          tn_splits *splits) {
  if (tensor->shape.rank != 1 || tensor->count == 0) {
    return tn_invalid("row splits must be a vector of at least one element, not of shape %s",
                      tn_shape_text(&tensor->shape).text);
  }
  TN_TRY(tn_converted(c, tensor, TN_INT64, &tensor));
  const int64_t *at = tensor->data;
  int64_t rows = tensor->count - 1;
  if (at[0] != 0 || at[rows] != value_count) {
    return tn_invalid("row splits must run from 0 to the %lld values, not from %lld to %lld",
                      (long long)value_count, (long long)at[0], (long long)at[rows]);
  }
  for (int64_t row = 0; row < rows; row++) {
    if (at[row + 1] >= at[row]) continue;
    return tn_invalid("row splits must not fall, but row %lld runs from %lld to %lld",
                      (long long)row, (long long)at[row], (long long)at[row + 1]);
  }
  *splits = (tn_splits){at, rows};
  return NULL;
}

tn_status *tn_nested_splits_read(tn_call *c, tn_tensor *const *tensors, int depth,
                                 const tn_tensor *values, tn_splits **levels) {
  if (values->shape.rank == 0) return tn_invalid("a ragged tensor's values cannot be a scalar");
  TN_TRY(tn_scratch(c, depth, sizeof **levels, levels));
  int64_t count = values->shape.dims[0];
  for (int level = depth - 1; level >= 0; level--) {
    TN_TRY(tn_splits_read(c, tensors[level], count, &(*levels)[level]));
    count = (*levels)[level].rows;
  }
  return NULL;
}

tn_status *tn_splits_tensor(tn_call *c, tn_splits splits, tn_dtype dtype, tn_tensor **tensor) {
  if (dtype == TN_INT32 && splits.at[splits.rows] > INT32_MAX) {
    return tn_invalid("%lld values are too many for int32 row splits; use int64",
                      (long long)splits.at[splits.rows]);
  }
  TN_TRY(tn_temporary(c, dtype, TN_SHAPE(splits.rows + 1), tensor));
  tn_convert(TN_INT64, splits.at, dtype, (*tensor)->data, splits.rows + 1);
  return NULL;
}

tn_status *tn_output_splits(tn_call *c, int index, tn_splits splits, tn_dtype dtype) {
  tn_tensor *tensor;
  TN_TRY(tn_splits_tensor(c, splits, dtype, &tensor));
  return tn_output_share(c, index, tensor);
}
