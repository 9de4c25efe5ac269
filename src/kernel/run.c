#include "kernel/run.h"

#include "base/alloc.h"
#include "base/clock.h"

tn_status *tn_run_check(const tn_run *run) {
  if (run->cancelled && atomic_load_explicit(run->cancelled, memory_order_relaxed)) {
    return tn_error(TN_CANCELLED, "the run was cancelled");
  }
  if (run->deadline && tn_now_ns() > run->deadline) {
    return tn_error(TN_DEADLINE_EXCEEDED, "the run took longer than its timeout");
  }
  return NULL;
}

tn_status *tn_run_wait(const tn_run *run, pthread_cond_t *condition, pthread_mutex_t *lock) {
  enum { NS_PER_SECOND = 1000 * 1000 * 1000, LONGEST_WAIT_NS = 10 * 1000 * 1000 };
  int64_t until = tn_now_ns() + LONGEST_WAIT_NS;
  struct timespec limit = {until / NS_PER_SECOND, until % NS_PER_SECOND};
  pthread_cond_timedwait(condition, lock, &limit);
  return tn_run_check(run);
}

void tn_run_destroy(tn_run *run) {
  if (run->recycler) tn_recycler_clear(run->recycler);
  tn_free(run->temporaries);
}
