/* Batches of elements whose shapes differ. */
#include <inttypes.h>

#include "base/alloc.h"
#include "base/integer.h"
#include "ops/data/backlog.h"
#include "ops/data/batch.h"
#include "tensor/move.h"

typedef struct padding {
  tn_batching batching;
  tn_shape *shapes; /* An unknown dimension is the batch's largest. */
  tn_element values;
} padding;

static tn_status *read_padded_shape(const tn_tensor *dims, tn_shape *shape) {
  if (dims->shape.rank != 1) {
    return tn_invalid("a padded shape must be a vector, but has shape %s",
                      tn_shape_text(&dims->shape).text);
  }
  TN_TRY(tn_tensor_to_shape(dims, shape));
  for (int axis = 0; axis < shape->rank; axis++) {
    if (shape->dims[axis] >= TN_UNKNOWN_DIM) continue;
    return tn_invalid("a padded dimension must be at least -1, but is %" PRId64, shape->dims[axis]);
  }
  return NULL;
}

static tn_status *padded_init(tn_call *c, tn_dataset *dataset) {
  (void)c;
  padding *p = dataset->state;
  tn_element shapes = tn_dataset_argument(dataset, "padded_shapes");
  p->values = tn_dataset_argument(dataset, "padding_values");
  TN_TRY(tn_batching_init(dataset, &p->batching));
  TN_TRY(tn_dataset_check_width(dataset));
  if (shapes.count != dataset->width) {
    return tn_invalid("there are %d padded shapes for %d components", shapes.count, dataset->width);
  }
  p->shapes = tn_zalloc_array((size_t)shapes.count, sizeof(tn_shape));
  if (!p->shapes) return tn_out_of_memory();
  for (int i = 0; i < shapes.count; i++) {
    const tn_tensor *value = p->values.items[i];
    tn_dtype dtype = (tn_dtype)dataset->input->dtypes[i];
    TN_TRY(read_padded_shape(shapes.items[i], &p->shapes[i]));
    if (value->shape.rank == 0 && value->dtype == dtype) continue;
    return tn_invalid("padding value %d must be a scalar %s, but is %s %s", i, tn_dtype_name(dtype),
                      tn_dtype_name(value->dtype), tn_shape_text(&value->shape).text);
  }
  return NULL;
}

static void padded_release(tn_dataset *dataset) {
  tn_free(((padding *)dataset->state)->shapes);
}

/* The shape to which component `index` of all the rows is padded. */
static tn_status *find_row_shape(const padding *p, const tn_backlog *rows, int index,
                                 tn_shape *shape) {
  const tn_shape *padded = &p->shapes[index];
  tn_dtype dtype = p->values.items[index]->dtype;
  *shape = *padded;
  for (int64_t i = 0; i < rows->count; i++) {
    const tn_tensor *row = tn_backlog_at(rows, i).items[index];
    tn_code code = row->dtype == dtype && row->shape.rank == padded->rank ? 0 : TN_INVALID_ARGUMENT;
    for (int axis = 0; axis < padded->rank && !code; axis++) {
      int64_t size = row->shape.dims[axis];
      if (padded->dims[axis] != TN_UNKNOWN_DIM && size > padded->dims[axis]) code = TN_DATA_LOSS;
      shape->dims[axis] = tn_max(shape->dims[axis], size);
    }
    if (!code) continue;
    return tn_error(code, "component %d is %s %s, which cannot be padded to %s %s", index,
                    tn_dtype_name(row->dtype), tn_shape_text(&row->shape).text,
                    tn_dtype_name(dtype), tn_shape_text(padded).text);
  }
  return NULL;
}

static tn_status *pad_component(tn_call *c, const padding *p, const tn_backlog *rows, int index,
                                tn_tensor **out) {
  const tn_tensor *value = p->values.items[index];
  tn_shape row_shape;
  TN_TRY(find_row_shape(p, rows, index, &row_shape));
  tn_shape shape = row_shape;
  TN_TRY(tn_shape_insert(&shape, 0, rows->count));
  TN_TRY(tn_tensor_new(c->run->recycler, value->dtype, &shape, out));

  int64_t row_size = (*out)->count / rows->count, to_strides[TN_MAX_RANK], strides[TN_MAX_RANK];
  tn_dense_strides(&row_shape, to_strides);
  for (int64_t i = 0; i < rows->count; i++) {
    const tn_tensor *row = tn_backlog_at(rows, i).items[index];
    void *place = tn_tensor_at(*out, i * row_size);
    if (row->count < row_size)
      TN_TRY(tn_fill_elements(1, row->dtype, place, value->data, row_size));
    tn_dense_strides(&row->shape, strides);
    TN_TRY(tn_copy_box(1, row->dtype, &row->shape, place, to_strides, row->data, strides));
  }
  return NULL;
}

static tn_status *pad_batch(tn_call *c, tn_iterator *iterator, tn_element element) {
  const padding *p = iterator->dataset->state;
  tn_backlog *rows = iterator->state;
  TN_TRY(tn_backlog_fill(c, rows, iterator, p->batching.size));
  if (rows->count < (p->batching.drops_remainder ? p->batching.size : 1)) return NULL;
  for (int i = 0; i < element.count; i++) TN_TRY(pad_component(c, p, rows, i, &element.items[i]));
  return NULL;
}

static tn_status *padded_next(tn_call *c, tn_iterator *iterator, tn_element element) {
  tn_backlog *rows = iterator->state;
  tn_status *err = pad_batch(c, iterator, element);
  tn_backlog_drop(c->run->recycler, rows, rows->count);
  return err;
}

static void close_rows(tn_iterator *iterator) {
  tn_backlog_free(iterator->state);
}

static const tn_dataset_kind padded_kind = {
    .dataset_state_size = sizeof(padding),
    .init = padded_init,
    .release = padded_release,
    .iterator_state_size = sizeof(tn_backlog),
    .next = padded_next,
    .close = close_rows,
};

const tn_op tn_padded_batch_dataset_ops[] = {
    TN_DATASET_OP("PaddedBatchDataset", &padded_kind),
    TN_DATASET_OP("PaddedBatchDatasetV2", &padded_kind),
    {0},
};
