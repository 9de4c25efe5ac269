/* Carries out a plan's steps on the slots of one run. */
#ifndef TENON_RUNTIME_EXECUTOR_H
#define TENON_RUNTIME_EXECUTOR_H

#include "plan/plan.h"

/* The state of one run of a plan. Between runs its slots are empty, but for the static ones. */
typedef struct tn_execution {
  const tn_plan *plan;
  int threads;
  tn_object *statics;   /* Owns the tensors in the static slots. */
  tn_tensor *token;     /* What a live control edge carries. */
  tn_tensor **operands; /* Those of the current step. */
  tn_tensor *slots[];
} tn_execution;

tn_status *tn_execution_new(const tn_plan *plan, int threads, tn_execution **out);
void tn_execution_free(tn_execution *execution);

/* Empties every slot that is not static, as after a failure. */
void tn_execution_clear(tn_execution *execution, tn_recycler *recycler);

/* Checks a value's dtype against the plan's feed. */
tn_status *tn_check_feed(const tn_plan *plan, int index, const tn_tensor *value);

/* Runs steps [begin, end), which hold whole loops and no read. */
tn_status *tn_execute(tn_execution *execution, tn_run *run, int begin, int end);

/* Gives the caller a reference to a fetched value. */
tn_status *tn_execution_fetch(const tn_execution *execution, int index, tn_tensor **value);

#endif
