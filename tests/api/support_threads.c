#include "support_threads.h"

#include <time.h>

static TF_Tensor *run_step(TF_Session *runner, const TF_Buffer *options, TF_Output step,
                           TF_Status *outcome) {
  const TF_Operation *target = step.oper;
  int fetches = TF_OperationNumOutputs(step.oper) > 0;
  TF_Tensor *result = NULL;
  TF_SessionRun(runner, options, NULL, NULL, 0, &step, &result, fetches, &target, !fetches, NULL,
                outcome);
  return result;
}

static void *run_in_background(void *argument) {
  background_run *started = argument;
  started->result = run_step(started->session, NULL, started->step, started->status);
  return NULL;
}

background_run *start_run(TF_Output step) {
  open_session();
  background_run *started = keep(malloc(sizeof *started), free);
  *started = (background_run){.session = session, .step = step, .status = TF_NewStatus()};
  assert_int_equal(pthread_create(&started->thread, NULL, run_in_background, started), 0);
  return started;
}

TF_Tensor *join_run(background_run *started) {
  assert_int_equal(pthread_join(started->thread, NULL), 0);
  TF_SetStatus(status, TF_GetCode(started->status), TF_Message(started->status));
  TF_DeleteStatus(started->status);
  return keep_tensor(started->result);
}

TF_Tensor *run_within(TF_Output step, int milliseconds) {
  const char timeout_in_ms[] = {0x10, (char)milliseconds};
  open_session();
  TF_Buffer *options = buffer_of(timeout_in_ms, sizeof timeout_in_ms);
  return keep_tensor(run_step(session, options, step, status));
}

void succeed(TF_Output step) {
  run_target(step.oper);
  assert_ok();
}

void be_patient(int *attempts) {
  enum { PAUSE_NS = 1000 * 1000, MOST_ATTEMPTS = 60 * 1000 };
  if (++*attempts > MOST_ATTEMPTS) fail_msg("the awaited event did not happen");
  nanosleep(&(struct timespec){.tv_nsec = PAUSE_NS}, NULL);
}

TF_Output long_constant(int64_t value) {
  return constant(NULL, tensor_of(TF_INT64, NULL, 0, &value));
}

TF_Output new_queue(int capacity) {
  TF_OperationDescription *queue = begin("FIFOQueueV2", NULL);
  TF_SetAttrTypeList(queue, "component_types", LIST(TF_DataType, TF_INT64));
  TF_SetAttrShapeList(queue, "shapes", (const int64_t *[]){NULL}, LIST(int, 0));
  TF_SetAttrInt(queue, "capacity", capacity);
  return finish(queue);
}

static TF_Output enqueue_by(const char *type, TF_Output queue, TF_Output value) {
  TF_OperationDescription *description = BEGIN(type, NULL, queue);
  TF_AddInputList(description, OUTPUTS(value));
  return finish(description);
}

TF_Output enqueue(TF_Output queue, TF_Output value) {
  return enqueue_by("QueueEnqueueV2", queue, value);
}

TF_Output enqueue_range(TF_Output queue, int64_t start, int64_t stop) {
  TF_Output values = OP("Range", NULL, long_constant(start), long_constant(stop), long_constant(1));
  return enqueue_by("QueueEnqueueManyV2", queue, values);
}

TF_Output dequeue_many(TF_Output queue, TF_Output count) {
  TF_OperationDescription *description = BEGIN("QueueDequeueManyV2", NULL, queue, count);
  TF_SetAttrTypeList(description, "component_types", LIST(TF_DataType, TF_INT64));
  return finish(description);
}

void await_size(TF_Output size, int expected) {
  for (int attempts = 0;; be_patient(&attempts)) {
    const TF_Tensor *fetched = run(size);
    assert_ok();
    int32_t found = *(const int32_t *)TF_TensorData(fetched);
    assert_in_range(found, 0, expected);
    if (found == expected) return;
  }
}
