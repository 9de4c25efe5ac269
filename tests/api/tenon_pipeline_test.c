/* Pipelines overlap work, hold a bounded amount of it, and leave no thread behind.
 *
 * Each pipeline maps numbers with a function that notes its argument in the queue `log`. If the
 * number is in a given range, the function then waits for an element of the queue `gate`. So the
 * size of the log says how much work has begun, and the test decides when it may end. */
#include <dirent.h>

#include "support_threads.h"

enum { STRAND_LENGTH = 1000, NEVER = 0, FOR_EVER = 1 << 30, CAPTURED = 4 };

typedef enum stage { PARALLEL_MAP, MAP_AND_BATCH, INTERLEAVE, PREFETCH, NESTED, STAGE_COUNT } stage;

/* How many calls run at once, and how many elements are made ahead of the consumer. */
static const int calls_of[STAGE_COUNT] = {3, 3, 3, 1, 3};
static const int lead_of[STAGE_COUNT] = {3, 4, 3 * 2, 5, 3 + 5};
static const int batch_size = 4;

static TF_Output captured[CAPTURED]; /* The log, the gate, and the ends of the range. */
static TF_Output log_size, dataset, iterator, next;
static int element_rank;
static int idle_thread_count;

static int count_threads(void) {
  DIR *tasks = opendir("/proc/self/task");
  assert_non_null(tasks);
  int count = 0;
  for (const struct dirent *entry; (entry = readdir(tasks));) count += entry->d_name[0] != '.';
  closedir(tasks);
  return count;
}

/* The kernel may list a thread for a moment after it was joined. */
static void await_no_threads(void) {
  for (int attempts = 0; count_threads() > idle_thread_count;) be_patient(&attempts);
}

static TF_Output declare(TF_OperationDescription *description, int rank) {
  TF_SetAttrTypeList(description, "output_types", LIST(TF_DataType, TF_INT64));
  TF_SetAttrShapeList(description, "output_shapes", (const int64_t *[]){(int64_t[]){-1}}, &rank, 1);
  return finish(description);
}

static TF_Output range(TF_Output start, int64_t length) {
  TF_Output stop = OP("AddV2", NULL, start, long_constant(length));
  return declare(BEGIN("RangeDataset", NULL, start, stop, long_constant(1)), 0);
}

static TF_OperationDescription *begin_mapping(const char *type, TF_Output source,
                                              const char *function, const TF_Output *captures) {
  TF_OperationDescription *description = BEGIN(type, NULL, source);
  TF_AddInputList(description, captures, CAPTURED);
  TF_SetAttrFuncName(description, "f", function, strlen(function));
  return description;
}

static TF_Output after(TF_Output step, TF_Output value) {
  TF_OperationDescription *description = BEGIN("Identity", NULL, value);
  TF_AddControlInput(description, step.oper);
  return finish(description);
}

static TF_Output work(TF_Output x, const TF_Output *captures) {
  TF_Output is_held = OP("LogicalAnd", NULL, OP("GreaterEqual", NULL, x, captures[2]),
                         OP("Less", NULL, x, captures[3]));
  TF_OperationDescription *count = BEGIN("Cast", NULL, after(enqueue(captures[0], x), is_held));
  TF_SetAttrType(count, "DstT", TF_INT32);
  return after(dequeue_many(captures[1], finish(count)), x);
}

static TF_Output strand(TF_Output x, const TF_Output *captures) {
  TF_Output numbers = range(OP("Mul", NULL, x, long_constant(STRAND_LENGTH)), STRAND_LENGTH);
  return declare(begin_mapping("MapDataset", numbers, "work", captures), 0);
}

static void define(const char *name, TF_Output (*build)(TF_Output, const TF_Output *)) {
  TF_Graph *outer = graph;
  TF_Graph *body = graph = new_graph();
  const TF_DataType dtypes[1 + CAPTURED] = {TF_INT64, TF_RESOURCE, TF_RESOURCE, TF_INT64, TF_INT64};
  TF_Output inputs[1 + CAPTURED];
  for (int i = 0; i < COUNT(inputs); i++) inputs[i] = placeholder(NULL, dtypes[i]);
  TF_Output result = build(inputs[0], inputs + 1);
  graph = outer;
  TF_Function *function = keep_function(TF_GraphToFunction(
      body, name, 0, -1, NULL, COUNT(inputs), inputs, 1, &result, NULL, NULL, NULL, status));
  assert_ok();
  TF_GraphCopyFunction(graph, function, NULL, status);
  assert_ok();
}

static TF_Output prefetch(TF_Output source) {
  return declare(BEGIN("PrefetchDataset", NULL, source, long_constant(lead_of[PREFETCH])), 0);
}

static TF_Output parallel(const char *type, const char *function, const int64_t *numbers, int count,
                          bool is_ordered) {
  TF_OperationDescription *description =
      begin_mapping(type, range(long_constant(0), FOR_EVER), function, captured);
  for (int i = 0; i < count; i++) TF_AddInput(description, long_constant(numbers[i]));
  if (element_rank > 0) TF_AddInput(description, constant(NULL, bool_scalar(false)));
  if (!is_ordered) TF_SetAttrString(description, "deterministic", BYTES("false"));
  return declare(description, element_rank);
}

static TF_Output dataset_of(stage kind, bool is_ordered) {
  int calls = calls_of[kind];
  if (kind == PREFETCH) return prefetch(parallel("MapDataset", "work", NULL, 0, true));
  if (kind == MAP_AND_BATCH) {
    return parallel("MapAndBatchDataset", "work", DIMS(batch_size, calls), true);
  }
  if (kind == INTERLEAVE) { /* Blocks of one, buffers of two, and no spare strands. */
    return parallel("ParallelInterleaveDatasetV4", "strand", DIMS(calls, 1, 2, 0, calls),
                    is_ordered);
  }
  TF_Output mapped = parallel("ParallelMapDatasetV2", "work", DIMS(calls), is_ordered);
  return kind == NESTED ? prefetch(mapped) : mapped;
}

/* In a new graph and session. The numbers in [first_held, held_end) wait at the gate. */
static void build(stage kind, int64_t first_held, int64_t held_end, bool is_ordered) {
  close_session();
  graph = new_graph();
  define("work", work);
  define("strand", strand);
  captured[0] = new_queue(-1);
  captured[1] = new_queue(-1);
  captured[2] = long_constant(first_held);
  captured[3] = long_constant(held_end);
  log_size = OP("QueueSizeV2", NULL, captured[0]);
  element_rank = kind == MAP_AND_BATCH;
  dataset = dataset_of(kind, is_ordered);

  TF_OperationDescription *description = begin("IteratorV2", NULL);
  TF_SetAttrString(description, "shared_name", "", 0);
  TF_SetAttrString(description, "container", "", 0);
  iterator = declare(description, element_rank);
  next = declare(BEGIN("IteratorGetNext", NULL, iterator), element_rank);
  succeed(OP("MakeIterator", NULL, dataset, iterator));
}

static int64_t first_value(const TF_Tensor *tensor) {
  assert_ok();
  return *(const int64_t *)TF_TensorData(tensor);
}

static int elements_per_step(stage kind) {
  return kind == MAP_AND_BATCH ? batch_size : 1;
}

static int64_t expected_value(stage kind, int64_t step) {
  int strands = calls_of[INTERLEAVE];
  if (kind == INTERLEAVE) return step % strands * STRAND_LENGTH + step / strands;
  return step * elements_per_step(kind);
}

TEST(calls_overlap) {
  for (stage kind = 0; kind < STAGE_COUNT; kind++) {
    build(kind, 0, FOR_EVER, true);
    background_run *consumer = start_run(next);
    await_size(log_size, calls_of[kind]);
    succeed(enqueue_range(captured[1], 0, 100));
    assert_int_equal(first_value(join_run(consumer)), 0);
  }
}

TEST(work_goes_ahead_of_the_consumer_and_no_further) {
  for (stage kind = 0; kind < STAGE_COUNT; kind++) {
    build(kind, NEVER, NEVER, true);
    for (int step = 0; step < 40; step++) {
      assert_int_equal(first_value(run(next)), expected_value(kind, step));
      await_size(log_size, (step + 1) * elements_per_step(kind) + lead_of[kind]);
    }
  }
}

TEST(waived_order_passes_an_element_that_is_held_up) {
  const stage kinds[] = {PARALLEL_MAP, INTERLEAVE};
  for (int i = 0; i < COUNT(kinds); i++) {
    build(kinds[i], 0, 1, false);
    for (int step = 0; step < 40; step++) assert_int_not_equal(first_value(run(next)), 0);
    succeed(enqueue_range(captured[1], 0, 1));
    for (int attempts = 0; first_value(run(next)) != 0;) be_patient(&attempts);
  }
}

TEST(timeout_loses_no_element) {
  for (stage kind = 0; kind < STAGE_COUNT; kind++) {
    int held = kind == MAP_AND_BATCH ? 2 : 0; /* In the middle of a batch. */
    build(kind, held, held + 1, true);
    for (int i = 0; i < 2; i++) { /* The first run may spend its time on planning. */
      run_within(next, 20);
      assert_fails(TF_DEADLINE_EXCEEDED);
    }
    succeed(enqueue_range(captured[1], 0, 1));
    for (int step = 0; step < 3; step++) {
      assert_int_equal(first_value(run(next)), expected_value(kind, step));
    }
  }
}

static void close_only(void) {
  TF_CloseSession(session, status);
}

static void delete_unclosed(void) {
  TF_DeleteSession(session, status);
  session = NULL;
}

static void delete_iterator(void) {
  succeed(OP("DeleteIterator", NULL, iterator, finish(begin("OptionalNone", NULL))));
}

static void restart_iterator(void) {
  succeed(OP("MakeIterator", NULL, dataset, iterator));
}

/* Mid-stream: with the threads asleep on full buffers, or else blocked at the gate. */
static void check_stopping(void (*stop)(void)) {
  for (stage kind = 0; kind < STAGE_COUNT; kind++) {
    int taken = elements_per_step(kind);
    for (int is_blocked = 0; is_blocked <= 1; is_blocked++) {
      build(kind, taken, is_blocked ? FOR_EVER : NEVER, true);
      assert_int_equal(first_value(run(next)), 0);
      await_size(log_size, taken + (is_blocked ? calls_of[kind] : lead_of[kind]));
      assert_true(count_threads() >= idle_thread_count + calls_of[kind]);
      stop();
      assert_ok();
      await_no_threads();
    }
  }
}

TEST(closing_the_session_stops_the_threads) {
  check_stopping(close_only);
}

TEST(deleting_the_session_stops_the_threads) {
  check_stopping(delete_unclosed);
}

TEST(deleting_the_iterator_stops_the_threads) {
  check_stopping(delete_iterator);
}

TEST(restarting_the_iterator_stops_the_threads) {
  check_stopping(restart_iterator);
}

TEST(dropping_an_anonymous_iterator_stops_the_threads) {
  for (stage kind = 0; kind < STAGE_COUNT; kind++) {
    build(kind, elements_per_step(kind), FOR_EVER, true);
    TF_Output anonymous = declare(begin("AnonymousIteratorV3", NULL), element_rank);
    TF_Output begun = after(OP("MakeIterator", NULL, dataset, anonymous), anonymous);
    TF_Output handle = OP("IteratorToStringHandle", NULL, begun);
    TF_Output first = declare(BEGIN("IteratorGetNext", NULL, after(handle, begun)), element_rank);
    TF_Tensor *text = run(after(first, handle));
    assert_ok();
    await_no_threads();
    run_target(OP("IteratorFromStringHandleV2", NULL, constant(NULL, text)).oper);
    assert_fails(TF_NOT_FOUND);
  }
}

TEST(closing_the_session_cancels_a_blocked_consumer) {
  for (stage kind = 0; kind < STAGE_COUNT; kind++) {
    build(kind, 0, FOR_EVER, true);
    background_run *consumer = start_run(next);
    await_size(log_size, calls_of[kind]);
    close_only();
    join_run(consumer);
    assert_fails(TF_CANCELLED);
    await_no_threads();
  }
}

TEST(deleting_the_iterator_does_not_wait_for_its_consumer) {
  build(PARALLEL_MAP, 0, FOR_EVER, true);
  background_run *consumer = start_run(next);
  await_size(log_size, calls_of[PARALLEL_MAP]);
  delete_iterator();
  succeed(enqueue_range(captured[1], 0, 100));
  assert_int_equal(first_value(join_run(consumer)), 0);
  await_no_threads();
}

static void *count_with_this_one(void *count) {
  *(int *)count = count_threads();
  return NULL;
}

int main(void) {
  /* A sanitizer starts a thread of its own along with the first. */
  pthread_t first;
  if (pthread_create(&first, NULL, count_with_this_one, &idle_thread_count)) return EXIT_FAILURE;
  pthread_join(first, NULL);
  idle_thread_count--;

  const struct CMUnitTest tests[] = {
      CASE(calls_overlap),
      CASE(work_goes_ahead_of_the_consumer_and_no_further),
      CASE(waived_order_passes_an_element_that_is_held_up),
      CASE(timeout_loses_no_element),
      CASE(closing_the_session_stops_the_threads),
      CASE(deleting_the_session_stops_the_threads),
      CASE(deleting_the_iterator_stops_the_threads),
      CASE(restarting_the_iterator_stops_the_threads),
      CASE(dropping_an_anonymous_iterator_stops_the_threads),
      CASE(closing_the_session_cancels_a_blocked_consumer),
      CASE(deleting_the_iterator_does_not_wait_for_its_consumer),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
