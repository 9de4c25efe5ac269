/* Datasets of sparse tensors. */
#include <inttypes.h>

#include "ops/data/dataset.h"
#include "tensor/move.h"

/* The op's inputs, and also the components of an element. */
enum { INDICES, VALUES, DENSE_SHAPE, PARTS };

typedef struct sparse_slices {
  int64_t dtypes[PARTS];
  tn_shape shapes[PARTS];
} sparse_slices;

typedef struct sparse_position {
  int64_t row;
  int64_t entry;
} sparse_position;

static tn_status *check_parts(tn_tensor *const *parts) {
  const tn_shape *indices = &parts[INDICES]->shape, *values = &parts[VALUES]->shape;
  const tn_shape *dense_shape = &parts[DENSE_SHAPE]->shape;
  if (indices->rank != 2 || values->rank != 1 || dense_shape->rank != 1 ||
      indices->dims[0] != values->dims[0] || indices->dims[1] != dense_shape->dims[0] ||
      dense_shape->dims[0] == 0) {
    return tn_invalid(
        "indices, values and dense_shape must have shapes [n,rank], [n] and [rank], "
        "with a rank above 0, but have %s, %s and %s",
        tn_shape_text(indices).text, tn_shape_text(values).text, tn_shape_text(dense_shape).text);
  }
  int64_t rank = dense_shape->dims[0], previous = 0;
  for (int64_t axis = 0; axis < rank; axis++) {
    int64_t size = tn_tensor_int(parts[DENSE_SHAPE], axis);
    if (size < 0) return tn_invalid("dense_shape cannot hold %" PRId64, size);
  }
  for (int64_t i = 0; i < values->dims[0]; i++) {
    int64_t row = tn_tensor_int(parts[INDICES], i * rank);
    if (row < previous) {
      return tn_error(TN_UNIMPLEMENTED, "the indices must be in order of their rows; reorder them");
    }
    previous = row;
  }
  return NULL;
}

static tn_status *slices_init(tn_call *c, tn_dataset *dataset) {
  (void)c;
  tn_tensor *const *parts = dataset->inputs.items;
  TN_TRY(check_parts(parts));
  int64_t rank = parts[DENSE_SHAPE]->count - 1;
  sparse_slices *s = dataset->state;
  *s = (sparse_slices){
      {TN_INT64, parts[VALUES]->dtype, TN_INT64},
      {*TN_SHAPE(TN_UNKNOWN_DIM, rank), *TN_SHAPE(TN_UNKNOWN_DIM), *TN_SHAPE(rank)}};
  dataset->width = PARTS;
  dataset->dtypes = s->dtypes;
  dataset->shapes = s->shapes;
  dataset->cardinality = tn_tensor_int(parts[DENSE_SHAPE], 0);
  return NULL;
}

static tn_status *slices_next(tn_call *c, tn_iterator *iterator, tn_element element) {
  tn_tensor *const *parts = iterator->dataset->inputs.items;
  sparse_position *position = iterator->state;
  if (position->row == iterator->dataset->cardinality) return NULL;
  const int64_t *indices = parts[INDICES]->data;
  int64_t rank = parts[DENSE_SHAPE]->count, first = position->entry, end = first;
  while (end < parts[VALUES]->count && indices[end * rank] == position->row) end++;
  *position = (sparse_position){position->row + 1, end};

  tn_recycler *recycler = c->run->recycler;
  tn_tensor **slice = element.items;
  int64_t count = end - first;
  TN_TRY(tn_tensor_view(recycler, parts[VALUES], first, TN_SHAPE(count), &slice[VALUES]));
  TN_TRY(tn_tensor_view(recycler, parts[DENSE_SHAPE], 1, TN_SHAPE(rank - 1), &slice[DENSE_SHAPE]));
  TN_TRY(tn_tensor_new(recycler, TN_INT64, TN_SHAPE(count, rank - 1), &slice[INDICES]));
  return tn_copy_rows(1, TN_INT64, count, rank - 1, slice[INDICES]->data, rank - 1,
                      count ? indices + first * rank + 1 : indices, rank);
}

static const tn_dataset_kind slices_kind = {
    .dataset_state_size = sizeof(sparse_slices),
    .init = slices_init,
    .iterator_state_size = sizeof(sparse_position),
    .next = slices_next,
};

const tn_op tn_sparse_dataset_ops[] = {
    TN_DATASET_OP("SparseTensorSliceDataset", &slices_kind),
    {0},
};
