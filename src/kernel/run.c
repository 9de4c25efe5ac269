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

void tn_run_destroy(tn_run *run) {
  if (run->recycler) tn_recycler_clear(run->recycler);
  tn_free(run->temporaries);
}
