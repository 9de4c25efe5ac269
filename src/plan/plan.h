/* A plan: the steps of one kind of run, in order, over numbered slots that each run has for itself.
 * It does not change once it is made. An empty slot is a dead value, from a branch not taken. */
#ifndef TENON_PLAN_PLAN_H
#define TENON_PLAN_PLAN_H

#include "graph/graph.h"
#include "plan/ir.h"

typedef struct tn_step {
  tn_role role;
  int input_count;
  int wait_count; /* The inputs, then the tokens of the control inputs that may be dead. */
  int output_count;
  int first_output; /* The outputs' slots are consecutive. */
  int token;        /* The slot to fill if the step was live, or -1. */
  int release_count;
  int partner; /* Of a loop's first or last step: the other one. */
  const int *waits;
  const bool *spent;
  const int *releases; /* The slots that nothing needs after this step. */
  const tn_dtype *input_dtypes;
  const char *op_name;
  tn_kernel kernel; /* For other roles, only its name. */
} tn_step;

/* A variable that the prelude reads. */
typedef struct tn_watch {
  tn_variable *variable; /* Or NULL, if it comes through a feed. */
  int feed;
  tn_dtype dtype;
  int slot;
} tn_watch;

typedef struct tn_plan {
  tn_arena arena; /* Also keeps what the steps borrow from. */
  tn_step *steps; /* The prelude, then the rest. */
  int prelude_count;
  int step_count;

  /* Slots: the feeds, the static values, then all others. */
  int feed_count;
  int static_count;
  int slot_count;
  int most_waits; /* Of any step. */
  const tn_dtype *feed_dtypes;
  const char **feed_names;
  const bool *feed_is_used;

  tn_step sink; /* Its inputs are the fetches. */
  const char **fetch_names;
  tn_watch *watches;
  int watch_count;
} tn_plan;

/* What one run feeds, fetches and runs. */
typedef struct tn_run_spec {
  const tn_edge *feeds;
  int feed_count;
  const tn_edge *fetches;
  int fetch_count;
  tn_node *const *targets;
  int target_count;
} tn_run_spec;

typedef struct tn_plan_request {
  tn_graph *graph;   /* Locked by the caller; so is the graph that holds its library. */
  const char *scope; /* Put before the names of nodes. */
  tn_run_spec spec;
  bool runs_effects; /* If there are no targets, the graph's side effects are the targets. */

  bool is_plain;   /* No passes, and no prelude but constants. */
  bool is_partial; /* Plain, and steps may run out of order: slots outside loops are kept. */
  tn_tensor *const *first_feeds; /* Optional: lets passes see the variables that are fed. */
} tn_plan_request;

tn_status *tn_plan_new(tn_host *host, const tn_plan_request *request, tn_plan **out);
void tn_plan_free(tn_plan *plan);

#endif
