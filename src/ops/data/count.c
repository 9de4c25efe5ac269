/* Datasets that go by the positions of elements: repeat, take, skip, shard, assert_cardinality.
 *
 * Opening a pass over a shuffle draws its next seeds, so each of these opens its input exactly as
 * often as TensorFlow does. */
#include <inttypes.h>

#include "base/integer.h"
#include "ops/data/dataset.h"

/* The dataset's state in repeat, take and skip is the op's `count`. */
static int64_t count_of(const tn_iterator *iterator) {
  return *(const int64_t *)iterator->dataset->state;
}

static tn_status *open_unless_zero(tn_call *c, tn_iterator *iterator) {
  return count_of(iterator) == 0 ? NULL : tn_iterator_restart_input(c, iterator);
}

/* Passes over the input's elements until *position is `goal`, or the input ends. */
static tn_status *skip_to(tn_call *c, tn_iterator *iterator, int64_t *position, int64_t goal) {
  while (*position < goal) {
    TN_TRY(tn_iterator_pull(c, iterator));
    if (tn_element_is_empty(iterator->pulled)) break;
    ++*position;
  }
  return NULL;
}

typedef struct repetition {
  int64_t passes;
  bool pass_has_given;
} repetition;

static tn_status *repeat_init(tn_call *c, tn_dataset *dataset) {
  (void)c;
  int64_t *count = dataset->state;
  TN_TRY(tn_dataset_int(dataset, "count", count));
  dataset->cardinality = tn_cardinality_times(dataset->input->cardinality, *count);
  return NULL;
}

/* TensorFlow opens one pass too many, except where it optimizes the repeat away. */
static bool opens_a_spare_pass(const tn_iterator *iterator) {
  return count_of(iterator) > 1 && !tn_dataset_is(iterator->dataset->input, "ShuffleDataset");
}

static tn_status *repeat_next(tn_call *c, tn_iterator *iterator, tn_element element) {
  repetition *r = iterator->state;
  int64_t count = count_of(iterator);
  while (r->passes != count) {
    if (!iterator->input) TN_TRY(tn_iterator_restart_input(c, iterator));
    TN_TRY(tn_iterator_forward(c, iterator, element));
    if (!tn_element_is_empty(element)) {
      r->pass_has_given = true;
      break;
    }
    if (count < 0 && !r->pass_has_given) break;
    *r = (repetition){r->passes + 1, false};
    tn_iterator_close_input(iterator);
    if (r->passes == count && opens_a_spare_pass(iterator)) {
      TN_TRY(tn_iterator_restart_input(c, iterator));
    }
  }
  return NULL;
}

static const tn_dataset_kind repeat_kind = {
    .dataset_state_size = sizeof(int64_t),
    .init = repeat_init,
    .iterator_state_size = sizeof(repetition),
    .opens_its_input = true,
    .open = open_unless_zero,
    .next = repeat_next,
};

static tn_status *take_init(tn_call *c, tn_dataset *dataset) {
  (void)c;
  int64_t *count = dataset->state, length = dataset->input->cardinality;
  TN_TRY(tn_dataset_int(dataset, "count", count));
  if (*count >= 0) length = length == TN_INFINITE_CARDINALITY ? *count : tn_min(length, *count);
  dataset->cardinality = length;
  return NULL;
}

static tn_status *take_next(tn_call *c, tn_iterator *iterator, tn_element element) {
  int64_t *taken = iterator->state;
  if (*taken == count_of(iterator)) {
    tn_iterator_close_input(iterator);
    return NULL;
  }
  TN_TRY(tn_iterator_forward(c, iterator, element));
  ++*taken;
  return NULL;
}

static const tn_dataset_kind take_kind = {
    .dataset_state_size = sizeof(int64_t),
    .init = take_init,
    .iterator_state_size = sizeof(int64_t),
    .opens_its_input = true,
    .open = open_unless_zero,
    .next = take_next,
};

static tn_status *skip_init(tn_call *c, tn_dataset *dataset) {
  (void)c;
  int64_t *count = dataset->state, length = dataset->input->cardinality;
  TN_TRY(tn_dataset_int(dataset, "count", count));
  if (length > 0) length = *count < 0 ? 0 : tn_max(0, length - *count);
  dataset->cardinality = length;
  return NULL;
}

/* A negative count skips everything. */
static tn_status *skip_open(tn_call *c, tn_iterator *iterator) {
  return count_of(iterator) < 0 ? NULL : tn_iterator_restart_input(c, iterator);
}

static tn_status *skip_next(tn_call *c, tn_iterator *iterator, tn_element element) {
  if (!iterator->input) return NULL;
  TN_TRY(skip_to(c, iterator, iterator->state, count_of(iterator)));
  return tn_iterator_forward(c, iterator, element);
}

static const tn_dataset_kind skip_kind = {
    .dataset_state_size = sizeof(int64_t),
    .init = skip_init,
    .iterator_state_size = sizeof(int64_t),
    .opens_its_input = true,
    .open = skip_open,
    .next = skip_next,
};

typedef struct shard {
  int64_t count;
  int64_t index;
  bool needs_one_each;
} shard;

static tn_status *shard_init(tn_call *c, tn_dataset *dataset) {
  (void)c;
  shard *s = dataset->state;
  TN_TRY(tn_dataset_int(dataset, "num_shards", &s->count));
  TN_TRY(tn_dataset_int(dataset, "index", &s->index));
  if (s->index < 0 || s->index >= s->count) {
    return tn_invalid("there is no shard %" PRId64 " among %" PRId64, s->index, s->count);
  }
  s->needs_one_each = tn_attr_bool(dataset->attrs, "require_non_empty");
  int64_t length = dataset->input->cardinality;
  dataset->cardinality = length < 0 ? length : length / s->count + (s->index < length % s->count);
  return NULL;
}

static tn_status *shard_next(tn_call *c, tn_iterator *iterator, tn_element element) {
  const shard *s = iterator->dataset->state;
  int64_t *position = iterator->state, gap = s->index - *position % s->count;
  if (gap < 0) gap += s->count;
  TN_TRY(skip_to(c, iterator, position, *position + tn_min(gap, INT64_MAX - *position)));
  TN_TRY(tn_iterator_forward(c, iterator, element));
  if (tn_element_is_empty(element)) return NULL;
  ++*position;
  if (!s->needs_one_each) return NULL;
  TN_TRY(skip_to(c, iterator, position, s->count));
  if (*position >= s->count) return NULL;
  return tn_invalid("%" PRId64 " elements are too few for %" PRId64
                    " shards that must not be empty",
                    *position, s->count);
}

static const tn_dataset_kind shard_kind = {
    .dataset_state_size = sizeof(shard),
    .init = shard_init,
    .iterator_state_size = sizeof(int64_t),
    .next = shard_next,
};

static tn_status *assertion_init(tn_call *c, tn_dataset *dataset) {
  (void)c;
  return tn_dataset_int(dataset, "cardinality", &dataset->cardinality);
}

static tn_status *assertion_next(tn_call *c, tn_iterator *iterator, tn_element element) {
  int64_t *given = iterator->state, promised = iterator->dataset->cardinality;
  TN_TRY(tn_iterator_forward(c, iterator, element));
  bool has_ended = tn_element_is_empty(element);
  *given += !has_ended;
  bool is_excess = promised != TN_INFINITE_CARDINALITY && *given > promised;
  if (has_ended ? *given == promised : !is_excess) return NULL;
  return tn_error(TN_FAILED_PRECONDITION,
                  "the cardinality is asserted to be %" PRId64 ", but is %s%" PRId64, promised,
                  has_ended ? "" : "at least ", *given);
}

static const tn_dataset_kind assertion_kind = {
    .init = assertion_init,
    .iterator_state_size = sizeof(int64_t),
    .next = assertion_next,
};

const tn_op tn_count_dataset_ops[] = {
    TN_DATASET_OP("AssertCardinalityDataset", &assertion_kind),
    TN_DATASET_OP("RepeatDataset", &repeat_kind),
    TN_DATASET_OP("ShardDataset", &shard_kind),
    TN_DATASET_OP("SkipDataset", &skip_kind),
    TN_DATASET_OP("TakeDataset", &take_kind),
    {0},
};
