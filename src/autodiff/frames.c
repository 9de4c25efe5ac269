#include "autodiff/frames.h"

static bool is_kind(const tn_node *node, const char *base) {
  return node && tn_op_is_kind(tn_str_of(node->signature->name), base);
}

bool tn_is_enter(const tn_node *node) {
  return is_kind(node, "Enter");
}

/* The input of a Merge of two that is an op of this kind, or NULL. */
static tn_node *merged(const tn_node *node, const char *base) {
  if (!is_kind(node, "Merge") || node->input_count != 2) return NULL;
  for (int i = 0; i < 2; i++) {
    if (is_kind(node->inputs[i].node, base)) return node->inputs[i].node;
  }
  return NULL;
}

bool tn_is_loop_merge(const tn_node *node) {
  return merged(node, "Enter") && merged(node, "NextIteration");
}

tn_node *tn_enter_of_merge(const tn_node *loop_merge) {
  return merged(loop_merge, "Enter");
}

bool tn_is_loop_switch(const tn_node *node) {
  return is_kind(node, "Switch") && is_kind(node->inputs[1].node, "LoopCond");
}

bool tn_is_branch_switch(const tn_node *node) {
  return is_kind(node, "Switch") && !tn_is_loop_switch(node);
}

tn_edge tn_edge_origin(tn_edge edge) {
  /* A caller can tie Identities into a ring. */
  for (int steps = edge.node->graph->node_count; steps > 0; steps--) {
    bool is_copy = is_kind(edge.node, "Identity") && edge.node->control_count == 0;
    if (!is_copy && !tn_is_loop_switch(edge.node)) break;
    edge = edge.node->inputs[0];
  }
  return edge;
}

/* Loops. */

/* The Merge of the variable that a node is the Exit of, or NULL. */
static const tn_node *merge_of_exit(const tn_node *node) {
  if (!is_kind(node, "Exit")) return NULL;
  tn_edge way_out = node->inputs[0];
  if (!tn_is_loop_switch(way_out.node) || way_out.index != 0) return NULL;
  const tn_node *merge = way_out.node->inputs[0].node;
  return tn_is_loop_merge(merge) ? merge : NULL;
}

static tn_status *add_exits(tn_frame_loop *loop, const tn_node *merge, tn_arena *arena) {
  for (const tn_use *gate = merge->uses; gate; gate = gate->next) {
    if (gate->input != 0 || !tn_is_loop_switch(gate->consumer)) continue;
    for (const tn_use *use = gate->consumer->uses; use; use = use->next) {
      if (use->input != 0 || !merge_of_exit(use->consumer)) continue;
      if (!tn_arena_make_room(arena, &loop->exits, loop->exit_count, sizeof *loop->exits)) {
        return tn_out_of_memory();
      }
      loop->exits[loop->exit_count++] = (tn_loop_exit){use->consumer, loop->count};
    }
  }
  return NULL;
}

static tn_status *add_variable(tn_frame_loop *loop, tn_node *enter, tn_node *merge,
                               tn_arena *arena) {
  if (!tn_arena_make_room(arena, &loop->enters, loop->count, sizeof(tn_node *)) ||
      !tn_arena_make_room(arena, &loop->arguments, loop->count, sizeof(tn_edge)) ||
      !tn_arena_make_room(arena, &loop->results, loop->count, sizeof(tn_edge))) {
    return tn_out_of_memory();
  }
  if (merge) TN_TRY(add_exits(loop, merge, arena));
  tn_edge argument = {merge ? merge : enter, 0};
  loop->enters[loop->count] = enter;
  loop->arguments[loop->count] = argument;
  loop->results[loop->count++] = merge ? merged(merge, "NextIteration")->inputs[0] : argument;
  return NULL;
}

/* Clears *is_usual if the value that enters is neither a constant nor a variable's first. */
static tn_status *add_entrance(tn_frame_loop *loop, tn_node *enter, tn_arena *arena,
                               bool *is_usual) {
  if (tn_attr_bool(enter->attrs, "is_constant")) return add_variable(loop, enter, NULL, arena);
  for (const tn_use *use = enter->uses; use; use = use->next) {
    if (use->input == TN_CONTROL) continue;
    *is_usual &= tn_is_loop_merge(use->consumer);
    if (*is_usual) TN_TRY(add_variable(loop, enter, use->consumer, arena));
  }
  return NULL;
}

typedef struct entrance {
  tn_node *enter;
  const struct entrance *next; /* Of the same frame, in the graph's order. */
} entrance;

static tn_str frame_of(const tn_node *enter) {
  return tn_attr_string(enter->attrs, "frame_name");
}

static tn_status *list_entrances(const tn_graph *graph, tn_frame_index *index, tn_arena *arena) {
  for (int id = graph->node_count - 1; id >= 0; id--) {
    tn_node *enter = graph->nodes[id];
    if (!tn_is_enter(enter)) continue;
    entrance *first = tn_arena_alloc(arena, sizeof *first);
    if (!first) return tn_out_of_memory();
    *first = (entrance){enter, tn_map_get(&index->by_frame, frame_of(enter))};
    TN_TRY(tn_map_put(&index->by_frame, frame_of(enter), first));
  }
  return NULL;
}

void tn_frame_index_free(tn_frame_index *index) {
  tn_map_free(&index->by_frame);
}

tn_status *tn_frame_loop_of(const tn_node *node, tn_frame_index *index, tn_arena *arena,
                            tn_frame_loop **out) {
  *out = NULL;
  const tn_node *merge = merge_of_exit(node);
  if (!merge) return NULL;
  tn_frame_loop *loop = tn_arena_alloc(arena, sizeof *loop);
  if (!loop) return tn_out_of_memory();
  loop->condition = node->inputs[0].node->inputs[1].node;
  if (index->by_frame.count == 0) TN_TRY(list_entrances(node->graph, index, arena));
  const tn_node *enter = tn_enter_of_merge(merge);
  bool is_usual = !tn_attr_bool(enter->attrs, "is_constant");
  for (const entrance *e = tn_map_get(&index->by_frame, frame_of(enter)); e; e = e->next) {
    TN_TRY(add_entrance(loop, e->enter, arena, &is_usual));
  }
  if (is_usual) *out = loop;
  return NULL;
}

/* Branches. A node is in the deepest branch of its inputs; a Merge is just outside the shallowest.
 */

/* The search for one node's branch. Those under way form a stack, linked by `waiting`. */
typedef struct finding {
  const tn_node *node;
  const tn_node *decider; /* Whose inputs say: the node, or for a loop's Exit its Enter. */
  int next_input;
  struct finding *waiting; /* The one that needs this. */
  const tn_branch *branch;
  tn_branch sides[2]; /* Of a Switch. */
} finding;

static finding *finding_of(const tn_branches *branches, const tn_node *node) {
  return tn_map_get(&branches->by_node, (tn_str){(const char *)&node, sizeof(tn_node *)});
}

static tn_status *begin_finding(tn_branches *branches, const tn_node *node, finding **top) {
  if (!node || finding_of(branches, node)) return NULL;
  finding *f = tn_arena_alloc(&branches->arena, sizeof *f);
  if (!f) return tn_out_of_memory();
  const tn_node *merge = merge_of_exit(node);
  bool starts_body = tn_is_enter(node) || tn_is_loop_merge(node);
  f->node = node;
  if (merge) {
    f->decider = tn_enter_of_merge(merge);
  } else if (!starts_body) {
    f->decider = node;
  }
  f->waiting = *top;
  *top = f;
  return tn_map_put(&branches->by_node, (tn_str){(const char *)&f->node, sizeof(tn_node *)}, f);
}

static int dependency_count(const finding *f) {
  return f->decider ? f->decider->input_count + f->decider->control_count : 0;
}

static tn_edge dependency(const finding *f, int index) {
  const tn_node *node = f->decider;
  if (index < node->input_count) return node->inputs[index];
  return (tn_edge){node->controls[index - node->input_count], TN_CONTROL};
}

static const tn_branch *found_branch(const tn_branches *branches, tn_edge edge) {
  const finding *f = finding_of(branches, edge.node);
  if (!f) return NULL;
  return edge.index != TN_CONTROL && tn_is_branch_switch(edge.node) ? &f->sides[edge.index]
                                                                    : f->branch;
}

static int depth_of(const tn_branch *branch) {
  return branch ? branch->depth : 0;
}

static tn_status *end_finding(const tn_branches *branches, finding *f) {
  bool joins = is_kind(f->decider, "Merge") && f->decider->input_count > 1;
  for (int i = 0; i < (joins ? f->decider->input_count : dependency_count(f)); i++) {
    const tn_branch *branch = found_branch(branches, dependency(f, i));
    int deeper = depth_of(branch) - depth_of(f->branch);
    if (i == 0 || (joins ? deeper < 0 : deeper > 0)) f->branch = branch;
  }
  if (joins && f->branch) f->branch = f->branch->outer;
  if (!tn_is_branch_switch(f->node)) return NULL;
  if (depth_of(f->branch) == TN_MOST_GRADIENT_NESTING) {
    return tn_invalid("branches nest more than %d deep", TN_MOST_GRADIENT_NESTING);
  }
  for (int side = 0; side < 2; side++) {
    f->sides[side] = (tn_branch){f->branch, f->node->inputs[1], side, depth_of(f->branch) + 1};
  }
  return NULL;
}

tn_status *tn_branch_of(tn_branches *branches, tn_edge edge, const tn_branch **out) {
  finding *top = NULL;
  TN_TRY(begin_finding(branches, edge.node, &top));
  while (top) {
    if (top->next_input < dependency_count(top)) {
      TN_TRY(begin_finding(branches, dependency(top, top->next_input++).node, &top));
    } else {
      TN_TRY(end_finding(branches, top));
      top = top->waiting;
    }
  }
  *out = found_branch(branches, edge);
  return NULL;
}

void tn_branches_free(tn_branches *branches) {
  tn_map_free(&branches->by_node);
  tn_arena_free(&branches->arena);
}
