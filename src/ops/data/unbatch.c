/* UnbatchDataset, and RebatchDatasetV2, which batches the same rows anew. */
#include <inttypes.h>

#include "base/integer.h"
#include "ops/data/batch.h"

typedef struct unbatching {
  tn_element batch;
  int64_t row_count;
  int64_t position;
  int64_t turn; /* Which of a rebatch's sizes is next. */
} unbatching;

static tn_status *unbatch_init(tn_call *c, tn_dataset *dataset) {
  (void)c;
  const tn_dataset *input = dataset->input;
  int64_t rows = 0;
  for (int i = 0; i < input->width && rows <= 0; i++) {
    if (input->shapes[i].rank > 0) rows = input->shapes[i].dims[0];
  }
  if (input->cardinality < 0) {
    dataset->cardinality = input->cardinality;
  } else if (rows > 0) {
    dataset->cardinality = tn_cardinality_times(input->cardinality, rows);
  }
  return tn_dataset_check_width(dataset);
}

static tn_status *unbatch_open(tn_call *c, tn_iterator *iterator) {
  (void)c;
  return tn_element_new(iterator->dataset->width, &((unbatching *)iterator->state)->batch);
}

static tn_status *unbatch_next(tn_call *c, tn_iterator *iterator, tn_element element) {
  unbatching *pass = iterator->state;
  while (pass->position == pass->row_count) {
    tn_element_clear(c->run->recycler, pass->batch);
    TN_TRY(tn_iterator_forward(c, iterator, pass->batch));
    if (tn_element_is_empty(pass->batch)) return NULL;
    TN_TRY(tn_element_keep(pass->batch));
    TN_TRY(tn_element_count_rows(pass->batch, &pass->row_count));
    pass->position = 0;
  }
  return tn_element_row(c->run->recycler, pass->batch, pass->position++, element);
}

static void unbatch_close(tn_iterator *iterator) {
  tn_element_free(&((unbatching *)iterator->state)->batch);
}

static const tn_dataset_kind unbatch_kind = {
    .init = unbatch_init,
    .iterator_state_size = sizeof(unbatching),
    .open = unbatch_open,
    .next = unbatch_next,
    .close = unbatch_close,
};

typedef struct rebatch {
  const tn_tensor *sizes; /* Used in turn. */
  int64_t drops_remainder;
} rebatch;

static tn_status *rebatch_init(tn_call *c, tn_dataset *dataset) {
  (void)c;
  rebatch *r = dataset->state;
  r->sizes = tn_dataset_argument(dataset, "batch_sizes").items[0];
  if (r->sizes->shape.rank > 1 || r->sizes->count == 0) {
    return tn_invalid("batch_sizes must be one size or a vector of them, but has shape %s",
                      tn_shape_text(&r->sizes->shape).text);
  }
  for (int64_t i = 0; i < r->sizes->count; i++) {
    int64_t size = tn_tensor_int(r->sizes, i);
    if (size < 0) return tn_invalid("a batch size cannot be %" PRId64, size);
  }
  TN_TRY(tn_dataset_int(dataset, "drop_remainder", &r->drops_remainder));
  return tn_dataset_check_width(dataset);
}

/* With no row to go by, it has the declared shapes. */
static tn_status *empty_batch(tn_call *c, const tn_dataset *dataset, tn_element element) {
  for (int i = 0; i < element.count; i++) {
    tn_shape shape = dataset->shapes[i];
    shape.rank = (int)tn_max(shape.rank, 1);
    shape.dims[0] = 0;
    for (int axis = 1; axis < shape.rank; axis++) shape.dims[axis] = tn_max(shape.dims[axis], 0);
    TN_TRY(
        tn_tensor_new(c->run->recycler, (tn_dtype)dataset->dtypes[i], &shape, &element.items[i]));
  }
  return NULL;
}

static tn_status *rebatch_next(tn_call *c, tn_iterator *iterator, tn_element element) {
  const rebatch *r = iterator->dataset->state;
  unbatching *pass = iterator->state;
  if (iterator->input->has_ended) return NULL;
  tn_batch batch = {.result = element, .limit = tn_tensor_int(r->sizes, pass->turn)};
  while (batch.count < batch.limit) {
    tn_element_clear(c->run->recycler, iterator->pulled);
    tn_status *err = unbatch_next(c, iterator, iterator->pulled);
    if (err || (r->drops_remainder && iterator->input->has_ended)) {
      tn_batch_discard(c, &batch);
      return err;
    }
    if (iterator->input->has_ended) break;
    tn_batch_add(c, &batch, iterator->pulled);
  }
  pass->turn = (pass->turn + 1) % r->sizes->count;
  return batch.limit ? tn_batch_finish(c, &batch) : empty_batch(c, iterator->dataset, element);
}

static const tn_dataset_kind rebatch_kind = {
    .dataset_state_size = sizeof(rebatch),
    .init = rebatch_init,
    .iterator_state_size = sizeof(unbatching),
    .open = unbatch_open,
    .next = rebatch_next,
    .close = unbatch_close,
};

const tn_op tn_unbatch_dataset_ops[] = {
    TN_DATASET_OP("UnbatchDataset", &unbatch_kind),
    TN_DATASET_OP("ExperimentalUnbatchDataset", &unbatch_kind),
    TN_DATASET_OP("RebatchDatasetV2", &rebatch_kind),
    {0},
};
