/* What the tests of queues and pipelines share: runs on other threads, and waiting for events. */
#ifndef TENON_TESTS_API_SUPPORT_THREADS_H
#define TENON_TESTS_API_SUPPORT_THREADS_H

#include <pthread.h>

#include "support.h"

typedef struct background_run {
  pthread_t thread;
  TF_Session *session;
  TF_Output step;
  TF_Status *status;
  TF_Tensor *result;
} background_run;

/* Both fetch a step's output, or run it as a target if it has none. */
background_run *start_run(TF_Output step);
TF_Tensor *run_within(TF_Output step, int milliseconds); /* Below 128. */

/* Waits for the run, and leaves its outcome in `status`. */
TF_Tensor *join_run(background_run *started);

void succeed(TF_Output step); /* Runs it as a target. */

/* Call it in the body of a loop that waits for an event. Fails after a minute of such calls. */
void be_patient(int *attempts);

/* Queues of int64 scalars. A capacity of -1 is no limit. */
TF_Output long_constant(int64_t value);
TF_Output new_queue(int capacity);
TF_Output enqueue(TF_Output queue, TF_Output value);
TF_Output enqueue_range(TF_Output queue, int64_t start, int64_t stop);
TF_Output dequeue_many(TF_Output queue, TF_Output count);

/* Waits until the fetched size of a queue has reached `expected`, which it must not pass. */
void await_size(TF_Output size, int expected);

#endif
