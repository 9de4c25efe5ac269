/* Elements pass through a ring of slots. One thread at a time reads the input, into the slot at the
 * tail, so the ring is in the input's order however long each transformation takes. */
#include "ops/data/lookahead.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/integer.h"
#include "kernel/crew.h"

enum {
  /* Waking a thread and moving an element between cores costs about half of this. */
  LEAST_SHARED_NANOSECONDS = 20 * 1000,
  /* A tuned buffer holds this many elements or bytes, but never starves a thread. */
  TUNED_CAPACITY = 64,
  TUNED_BYTES = 16 << 20,
  MAX_CAPACITY = 1 << 16,
};

typedef enum slot_state { FREE, IN_WORK, READY } slot_state;

typedef struct slot {
  slot_state state;
  bool is_end;
  tn_status *failure;
  size_t bytes;
  tn_element input;
  tn_element result;
} slot;

struct tn_lookahead {
  tn_iterator *iterator;
  tn_lookahead_options options;
  int64_t timed_count; /* Of the elements that the consumer made itself. */
  int64_t usual_nanoseconds;

  tn_crew crew;
  int thread_count; /* 0 until they are started. */
  slot *slots;
  tn_tensor **tensors;
  int64_t capacity;

  /* The crew's lock guards these, and the states of the slots. */
  int64_t head, tail;
  size_t waiting_bytes;
  bool is_reading;
  bool has_read_all;
};

bool tn_dataset_is_deterministic(const tn_dataset *dataset) {
  return !tn_attr_bool(dataset->attrs, "sloppy") &&
         !tn_str_is(tn_attr_string(dataset->attrs, "deterministic"), "false");
}

tn_status *tn_lookahead_open(tn_iterator *iterator, tn_lookahead_options options) {
  tn_lookahead *ahead = *(tn_lookahead **)iterator->state = tn_zalloc(sizeof *ahead);
  if (!ahead) return tn_out_of_memory();
  ahead->iterator = iterator;
  ahead->options = options;
  tn_crew_init(&ahead->crew, &iterator->dataset->op->kernel);
  return NULL;
}

static void free_ring(tn_lookahead *ahead) {
  for (int64_t i = 0; i < ahead->capacity; i++) {
    tn_status_free(ahead->slots[i].failure);
    tn_element_clear(NULL, ahead->slots[i].input);
    tn_element_clear(NULL, ahead->slots[i].result);
  }
  tn_free(ahead->slots);
  tn_free(ahead->tensors);
  ahead->capacity = 0;
}

void tn_lookahead_close(tn_iterator *iterator) {
  tn_lookahead *ahead = *(tn_lookahead **)iterator->state;
  if (!ahead) return;
  tn_crew_destroy(&ahead->crew);
  free_ring(ahead);
  tn_free(ahead);
}

/* Without a transformation, the input is read straight into the result. */
static void read_input(tn_call *c, const tn_lookahead *ahead, slot *s) {
  tn_element into = ahead->options.transform ? s->input : s->result;
  s->failure = tn_iterator_next(c, ahead->iterator->input, into);
  s->is_end = !s->failure && tn_element_is_empty(into);
}

static void transform(tn_call *c, const tn_lookahead *ahead, slot *s) {
  if (!ahead->options.transform || s->failure || s->is_end) return;
  s->failure = ahead->options.transform(c, ahead->iterator->dataset, s->input, s->result);
  tn_element_clear(c->run->recycler, s->input);
  if (s->failure) tn_element_clear(c->run->recycler, s->result);
}

static bool was_dropped(const slot *s) {
  return !s->failure && !s->is_end && tn_element_is_empty(s->result);
}

static size_t element_bytes(tn_element element) {
  size_t bytes = 0;
  for (int i = 0; i < element.count && element.items[i]; i++) {
    const tn_tensor *tensor = element.items[i];
    bytes += tn_tensor_bytes(tensor);
    for (int64_t j = 0; tensor->dtype == TN_STRING && j < tensor->count; j++) {
      bytes += tn_tensor_str(tensor, j).size;
    }
  }
  return bytes;
}

static bool may_read(const tn_lookahead *ahead) {
  int64_t held = ahead->tail - ahead->head;
  bool is_heavy = ahead->options.capacity == TN_AUTOTUNE && ahead->waiting_bytes > TUNED_BYTES &&
                  held > ahead->thread_count;
  return !ahead->is_reading && held < ahead->capacity && !is_heavy;
}

/* The slot that the caller alone may read the input into; NULL if there is no more work. */
static slot *claim_slot(tn_lookahead *ahead) {
  slot *claimed = NULL;
  pthread_mutex_lock(&ahead->crew.lock);
  while (!ahead->has_read_all && !may_read(ahead) && tn_crew_sleep(&ahead->crew)) continue;
  if (!ahead->has_read_all && may_read(ahead)) {
    claimed = &ahead->slots[ahead->tail++ % ahead->capacity];
    claimed->state = IN_WORK;
    ahead->is_reading = true;
  }
  pthread_mutex_unlock(&ahead->crew.lock);
  return claimed;
}

static bool work(tn_call *c, void *context) {
  tn_lookahead *ahead = context;
  slot *s = claim_slot(ahead);
  if (!s) return false;
  read_input(c, ahead, s);

  pthread_mutex_lock(&ahead->crew.lock);
  ahead->is_reading = false;
  ahead->has_read_all = s->is_end;
  if (ahead->thread_count > 1) pthread_cond_broadcast(&ahead->crew.changed);
  pthread_mutex_unlock(&ahead->crew.lock);

  transform(c, ahead, s);
  s->bytes = element_bytes(s->result);
  pthread_mutex_lock(&ahead->crew.lock);
  s->state = READY;
  ahead->waiting_bytes += s->bytes;
  pthread_cond_broadcast(&ahead->crew.changed);
  pthread_mutex_unlock(&ahead->crew.lock);
  return true;
}

static tn_status *make_ring(tn_lookahead *ahead, int threads) {
  int64_t wanted =
      ahead->options.capacity == TN_AUTOTUNE ? TUNED_CAPACITY : ahead->options.capacity;
  size_t capacity = (size_t)tn_min(tn_max(wanted, threads), MAX_CAPACITY);
  int input_width = ahead->iterator->pulled.count, width = ahead->iterator->dataset->width;
  size_t slot_width = (size_t)input_width + (size_t)width;
  free_ring(ahead);
  ahead->slots = tn_zalloc_array(capacity, sizeof(slot));
  ahead->tensors = tn_zalloc_array(capacity * slot_width, sizeof(tn_tensor *));
  if (!ahead->slots || !ahead->tensors) return tn_out_of_memory();
  for (size_t i = 0; i < capacity; i++) {
    tn_tensor **tensors = ahead->tensors + i * slot_width;
    ahead->slots[i].input = (tn_element){tensors, input_width};
    ahead->slots[i].result = (tn_element){tensors + input_width, width};
  }
  ahead->capacity = (int64_t)capacity;
  return NULL;
}

static tn_status *start(tn_lookahead *ahead, int threads) {
  TN_TRY(make_ring(ahead, threads));
  ahead->thread_count = threads;
  tn_status *err = tn_crew_start(&ahead->crew, threads, work, ahead);
  if (err) ahead->thread_count = 0;
  return err;
}

/* The end is only taken once everything before it has been. */
static slot *find_ready(const tn_lookahead *ahead) {
  int64_t end = ahead->options.is_ordered ? tn_min(ahead->head + 1, ahead->tail) : ahead->tail;
  for (int64_t i = ahead->head; i < end; i++) {
    slot *s = &ahead->slots[i % ahead->capacity];
    if (s->state == READY && (!s->is_end || i == ahead->head)) return s;
  }
  return NULL;
}

static tn_status *take(tn_lookahead *ahead, slot *s, tn_element element) {
  tn_status *failure = s->failure;
  s->failure = NULL;
  s->state = FREE;
  tn_element_move(s->result, element);
  ahead->waiting_bytes -= s->bytes;
  while (ahead->head < ahead->tail && ahead->slots[ahead->head % ahead->capacity].state == FREE) {
    ahead->head++;
  }
  pthread_cond_broadcast(&ahead->crew.changed);
  return failure;
}

static tn_status *next_from_ring(tn_call *c, tn_lookahead *ahead, tn_element element) {
  TN_TRY(tn_crew_enter(&ahead->crew));
  tn_status *err = NULL;
  for (bool has_answer = false; !has_answer && !err;) {
    slot *s = find_ready(ahead);
    has_answer = s && !was_dropped(s);
    err = s ? take(ahead, s, element) : tn_crew_await(&ahead->crew, c->run);
  }
  pthread_mutex_unlock(&ahead->crew.lock);
  return err;
}

static tn_status *next_in_place(tn_call *c, const tn_lookahead *ahead, tn_element element) {
  slot s = {.input = ahead->iterator->pulled, .result = element};
  do {
    read_input(c, ahead, &s);
    transform(c, ahead, &s);
  } while (was_dropped(&s));
  return s.failure;
}

/* Keeps a moving average of the cost of elements. The first pays for planning, so it is left out;
 * and one long pause, as when the thread loses its core, is not enough to start threads. */
static tn_status *next_timed(tn_call *c, tn_lookahead *ahead, tn_element element) {
  enum { FIRST_SAMPLES = 16, SAMPLE_PERIOD = 16, MEMORY = 4 };
  int64_t index = ahead->timed_count++;
  if (index == 0 || (index > FIRST_SAMPLES && index % SAMPLE_PERIOD != 0)) {
    return next_in_place(c, ahead, element);
  }
  int64_t began = tn_now_ns();
  tn_status *err = next_in_place(c, ahead, element);
  int64_t took = tn_min(tn_now_ns() - began, (int64_t)(MEMORY - 1) * LEAST_SHARED_NANOSECONDS);
  ahead->usual_nanoseconds += (took - ahead->usual_nanoseconds) / MEMORY;
  return err;
}

tn_status *tn_lookahead_next(tn_call *c, tn_iterator *iterator, tn_element element) {
  tn_lookahead *ahead = *(tn_lookahead **)iterator->state;
  int64_t threads = ahead->options.threads;
  if (threads == TN_AUTOTUNE) {
    if (ahead->usual_nanoseconds < LEAST_SHARED_NANOSECONDS) return next_timed(c, ahead, element);
    threads = c->kernel->host->threads > 1 ? c->kernel->host->threads : 0;
  }
  if (threads == 0) return next_in_place(c, ahead, element);
  if (!ahead->thread_count) TN_TRY(start(ahead, (int)tn_min(threads, TN_MAX_THREADS)));
  return next_from_ring(c, ahead, element);
}
