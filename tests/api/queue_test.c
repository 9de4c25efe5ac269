/* Queues between threads. tests/ops/cases/queues.py has what one thread can show. */
#include "support_threads.h"

static TF_Output queue, size;

static void make_queue(int capacity) {
  queue = new_queue(capacity);
  size = OP("QueueSizeV2", NULL, queue);
}

static TF_Output take(int count) {
  return dequeue_many(queue, constant(NULL, int_scalar(count)));
}

static TF_Output closing(bool cancels) {
  TF_OperationDescription *description = BEGIN("QueueCloseV2", NULL, queue);
  TF_SetAttrBool(description, "cancel_pending_enqueues", cancels);
  return finish(description);
}

/* It has taken the element 0, and waits for the rest. */
static background_run *start_blocked_dequeue(int count) {
  succeed(enqueue_range(queue, 0, 1));
  background_run *consumer = start_run(take(count));
  for (int attempts = 0; strcmp(show(run(size)), "int32[] 0") != 0;) be_patient(&attempts);
  return consumer;
}

/* It has put in 0 and 1, and waits with 2 and 3. */
static background_run *start_blocked_enqueue(void) {
  make_queue(2);
  background_run *producer = start_run(enqueue_range(queue, 0, 4));
  await_size(size, 2);
  return producer;
}

TEST(dequeue_waits_for_another_thread) {
  make_queue(-1);
  background_run *consumer = start_blocked_dequeue(3);
  succeed(enqueue_range(queue, 1, 4));
  assert_tensor(join_run(consumer), "int64[3] 0 1 2");
  assert_tensor(run(size), "int32[] 1");
}

TEST(enqueue_waits_for_room) {
  background_run *producer = start_blocked_enqueue();
  assert_tensor(run(take(3)), "int64[3] 0 1 2");
  join_run(producer);
  assert_ok();
  assert_tensor(run(size), "int32[] 1");
}

TEST(closing_fails_a_dequeue_and_keeps_its_elements) {
  make_queue(-1);
  background_run *consumer = start_blocked_dequeue(2);
  succeed(closing(false));
  join_run(consumer);
  assert_fails(TF_OUT_OF_RANGE);
  assert_tensor(run(take(1)), "int64[1] 0");
}

TEST(closing_lets_earlier_enqueues_finish) {
  background_run *producer = start_blocked_enqueue();
  background_run *closer = start_run(closing(false));
  assert_tensor(run(take(4)), "int64[4] 0 1 2 3");
  join_run(producer);
  assert_ok();
  join_run(closer);
  assert_ok();
  assert_tensor(run(OP("QueueIsClosedV2", NULL, queue)), "bool[] 1");
}

TEST(closing_may_cancel_enqueues) {
  background_run *producer = start_blocked_enqueue();
  succeed(closing(true));
  join_run(producer);
  assert_fails(TF_CANCELLED);
  assert_tensor(run(take(2)), "int64[2] 0 1");
}

TEST(closing_the_session_cancels_a_wait) {
  background_run *producer = start_blocked_enqueue();
  TF_CloseSession(session, status);
  assert_ok();
  join_run(producer);
  assert_fails(TF_CANCELLED);
}

TEST(timeout_withdraws_a_request) {
  make_queue(1);
  run_within(take(1), 50);
  assert_fails(TF_DEADLINE_EXCEEDED);
  succeed(enqueue_range(queue, 5, 6));
  run_within(enqueue_range(queue, 6, 7), 50);
  assert_fails(TF_DEADLINE_EXCEEDED);
  assert_tensor(run(take(1)), "int64[1] 5");
  assert_tensor(run(size), "int32[] 0");
}

TEST(dequeue_that_times_out_loses_nothing) {
  skip_on_reference("drops the elements that it had taken");
  make_queue(-1);
  succeed(enqueue_range(queue, 0, 2));
  TF_Output three = take(3);
  for (int i = 0; i < 2; i++) { /* The first run may spend its time on planning. */
    run_within(three, 50);
    assert_fails(TF_DEADLINE_EXCEEDED);
  }
  assert_tensor(run(size), "int32[] 2");
  assert_tensor(run(take(2)), "int64[2] 0 1");
}

TEST(many_threads_lose_and_repeat_nothing) {
  enum { THREADS = 4, EACH = 500 };
  make_queue(3);
  TF_Output sum = OP("Sum", NULL, take(EACH), constant(NULL, int_scalar(0)));
  TF_Output sources[THREADS];
  for (int64_t i = 0; i < THREADS; i++) sources[i] = enqueue_range(queue, i * EACH, (i + 1) * EACH);
  background_run *producers[THREADS], *consumers[THREADS];
  for (int i = 0; i < THREADS; i++) {
    producers[i] = start_run(sources[i]);
    consumers[i] = start_run(sum);
  }
  int64_t total = 0;
  for (int i = 0; i < THREADS; i++) {
    join_run(producers[i]);
    assert_ok();
    const TF_Tensor *part = join_run(consumers[i]);
    assert_ok();
    total += *(const int64_t *)TF_TensorData(part);
  }
  assert_int_equal(total, THREADS * EACH * (THREADS * EACH - 1) / 2);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      CASE(dequeue_waits_for_another_thread),
      CASE(enqueue_waits_for_room),
      CASE(closing_fails_a_dequeue_and_keeps_its_elements),
      CASE(closing_lets_earlier_enqueues_finish),
      CASE(closing_may_cancel_enqueues),
      CASE(closing_the_session_cancels_a_wait),
      CASE(timeout_withdraws_a_request),
      CASE(dequeue_that_times_out_loses_nothing),
      CASE(many_threads_lose_and_repeat_nothing),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
