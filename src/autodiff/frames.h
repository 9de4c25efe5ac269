/* Finds the loops and the branches that TF1's control flow ops spell out in a graph. */
#ifndef TENON_AUTODIFF_FRAMES_H
#define TENON_AUTODIFF_FRAMES_H

#include "graph/body.h"

/* How deep branches, loops and calls may nest in what is differentiated. */
enum { TN_MOST_GRADIENT_NESTING = 32 };

bool tn_is_enter(const tn_node *node);
bool tn_is_loop_merge(const tn_node *node);
bool tn_is_loop_switch(const tn_node *node);
bool tn_is_branch_switch(const tn_node *node);
tn_node *tn_enter_of_merge(const tn_node *loop_merge);

/* Goes back from a value of a loop's body to the first that is equal to it, and live when it is. */
tn_edge tn_edge_origin(tn_edge edge);

typedef struct tn_loop_exit {
  tn_node *node;
  int variable;
} tn_loop_exit;

typedef struct tn_frame_loop {
  tn_node *condition; /* The LoopCond. */
  int count;          /* Of its variables and constants. */
  tn_node **enters;   /* These three have one for each. */
  tn_edge *arguments; /* A Merge, or the Enter of a constant. */
  tn_edge *results;   /* What goes to the next iteration. */
  tn_loop_exit *exits;
  int exit_count;
} tn_frame_loop;

/* A graph's Enter nodes by frame, listed when the first loop is met. Zeroed is ready. */
typedef struct tn_frame_index {
  tn_map by_frame;
} tn_frame_index;

/* The loop that a node is an Exit of; NULL if it is no Exit, or the loop is not of the usual form.
 * While the index is used, `arena` must be the same and the graph must not change. */
tn_status *tn_frame_loop_of(const tn_node *node, tn_frame_index *index, tn_arena *arena,
                            tn_frame_loop **out);
void tn_frame_index_free(tn_frame_index *index);

/* A branch that a value is in: it is live only if `predicate` is `side`. NULL means none. */
typedef struct tn_branch {
  const struct tn_branch *outer;
  tn_edge predicate;
  bool side;
  int depth;
} tn_branch;

/* Remembers the branches of one function's or one loop body's nodes. Zeroed is ready. */
typedef struct tn_branches {
  tn_arena arena;
  tn_map by_node;
} tn_branches;

tn_status *tn_branch_of(tn_branches *branches, tn_edge edge, const tn_branch **out);
void tn_branches_free(tn_branches *branches);

#endif
