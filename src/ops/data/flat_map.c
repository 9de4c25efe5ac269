/* FlatMapDataset and InterleaveDataset: a flat map is an interleave whose cycle has one place. */
#include "base/alloc.h"
#include "ops/data/dataset.h"

typedef struct interleave {
  tn_lambda function;
  int64_t cycle_length;
  int64_t block_length;
} interleave;

/* Places are made as they are first filled, since a cycle may be far longer than the input. */
typedef struct cycle {
  tn_iterator **places;
  size_t place_count;
  size_t capacity;
  size_t open_count;
  size_t turn;
  int64_t given; /* In this turn. */
} cycle;

static tn_status *interleave_init(tn_call *c, tn_dataset *dataset) {
  (void)c;
  interleave *plan = dataset->state;
  *plan = (interleave){tn_dataset_lambda(dataset, "f", "other_arguments"), 1, 1};
  TN_TRY(tn_dataset_int(dataset, "cycle_length", &plan->cycle_length));
  if (plan->cycle_length == TN_AUTOTUNE) {
    plan->cycle_length = tn_available_cpus();
  } else {
    TN_TRY(tn_dataset_positive(dataset, "cycle_length", &plan->cycle_length));
  }
  return tn_dataset_positive(dataset, "block_length", &plan->block_length);
}

/* Once the input has ended, each round drops the places that stay empty. */
static void pass_turn(const interleave *plan, cycle *ring, bool input_has_ended) {
  size_t length = input_has_ended ? ring->place_count : (size_t)plan->cycle_length;
  ring->given = 0;
  if (++ring->turn < length) return;
  ring->turn = 0;
  if (!input_has_ended) return;
  ring->place_count = 0;
  for (size_t i = 0; i < length; i++) {
    if (ring->places[i]) ring->places[ring->place_count++] = ring->places[i];
  }
}

/* Fills the place whose turn it is from the input's next element, if there is one. */
static tn_status *fill_place(tn_call *c, tn_iterator *iterator) {
  const interleave *plan = iterator->dataset->state;
  cycle *ring = iterator->state;
  if (!tn_reserve(&ring->places, &ring->capacity, ring->turn + 1, sizeof(tn_iterator *))) {
    return tn_out_of_memory();
  }
  if (ring->turn == ring->place_count) ring->places[ring->place_count++] = NULL;
  TN_TRY(tn_iterator_pull(c, iterator));
  if (tn_element_is_empty(iterator->pulled)) return NULL;
  TN_TRY(tn_lambda_open(c, &plan->function, iterator->pulled, &ring->places[ring->turn]));
  ring->open_count++;
  return NULL;
}

static tn_status *interleave_next(tn_call *c, tn_iterator *iterator, tn_element element) {
  const interleave *plan = iterator->dataset->state;
  cycle *ring = iterator->state;
  while (!iterator->input->has_ended || ring->open_count > 0) {
    if (ring->turn == ring->place_count || !ring->places[ring->turn]) {
      TN_TRY(fill_place(c, iterator));
    }
    tn_iterator **place = &ring->places[ring->turn];
    if (*place) {
      TN_TRY(tn_iterator_next_nested(c, *place, element));
      if (!tn_element_is_empty(element)) {
        if (++ring->given == plan->block_length) pass_turn(plan, ring, iterator->input->has_ended);
        break;
      }
      tn_iterator_close(*place);
      *place = NULL;
      ring->open_count--;
    }
    pass_turn(plan, ring, iterator->input->has_ended);
  }
  return NULL;
}

static void interleave_close(tn_iterator *iterator) {
  cycle *ring = iterator->state;
  for (size_t i = 0; i < ring->place_count; i++) tn_iterator_close(ring->places[i]);
  tn_free(ring->places);
}

static const tn_dataset_kind interleave_kind = {
    .dataset_state_size = sizeof(interleave),
    .init = interleave_init,
    .iterator_state_size = sizeof(cycle),
    .next = interleave_next,
    .close = interleave_close,
};

const tn_op tn_flat_map_dataset_ops[] = {
    TN_DATASET_OP("FlatMapDataset", &interleave_kind),
    TN_DATASET_OP("InterleaveDataset", &interleave_kind),
    {0},
};
