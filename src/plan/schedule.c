/* Puts the nodes in the order in which they will run. A TF1 loop becomes a block between two added
 * nodes; it starts when all its Enters have run, and then needs nothing from outside. */
#include "base/heap.h"
#include "plan/passes.h"

enum { MAX_LOOP_DEPTH = 255 };

typedef struct follower {
  int index;
  struct follower *next;
} follower;

typedef struct scheduler {
  tn_ir *ir;
  tn_schedule *schedule;
  tn_frame top;
  tn_map loops; /* By the parent's address and the name. */
  int *waiting; /* These two by node index. */
  follower **followers;
} scheduler;

static tn_status *add_loop(scheduler *s, const tn_ir_node *enter, tn_frame *parent,
                           tn_frame *loop) {
  if (parent->depth == MAX_LOOP_DEPTH)
    return tn_invalid("loops nest too deep at '%s'", enter->name);
  *loop = (tn_frame){.parent = parent, .depth = parent->depth + 1};
  TN_TRY(tn_ir_new_node(s->ir, TN_ROLE_LOOP_BEGIN, 0, 0, &loop->begin));
  TN_TRY(tn_ir_new_node(s->ir, TN_ROLE_LOOP_END, 0, 0, &loop->end));
  loop->begin->name = loop->end->name = enter->name;
  s->schedule->frames[loop->begin->index] = parent;
  s->schedule->frames[loop->end->index] = loop;
  s->schedule->homes[loop->begin->index] = loop;
  s->schedule->homes[loop->end->index] = parent;
  return NULL;
}

static tn_status *find_loop(scheduler *s, const tn_ir_node *enter, tn_frame *parent,
                            tn_frame **loop) {
  tn_arena *arena = &s->ir->arena;
  const char *key = tn_arena_printf(arena, "%p %.*s", (void *)parent,
                                    TN_STR_ARGS(tn_attr_string(enter->attrs, "frame_name")));
  if (!key) return tn_out_of_memory();
  *loop = tn_map_get(&s->loops, tn_str_of(key));
  if (*loop) return NULL;
  *loop = tn_arena_alloc(arena, sizeof **loop);
  if (!*loop) return tn_out_of_memory();
  TN_TRY(add_loop(s, enter, parent, *loop));
  return tn_map_put(&s->loops, tn_str_of(key), *loop);
}

/* A node runs where its sources' outputs are seen; static values are seen everywhere. */
static tn_status *place(scheduler *s, const tn_ir_node *node) {
  tn_frame *frame = node->role == TN_ROLE_SINK ? &s->top : NULL;
  for (int i = 0; i < node->input_count + node->control_count; i++) {
    const tn_ir_node *source = tn_ir_source(node, i);
    if (source->is_static || tn_ir_is_back_edge(source, node)) continue;
    tn_frame *home = s->schedule->homes[source->index];
    if (frame && home != frame && node->role == TN_ROLE_SINK) {
      return tn_invalid("'%s' is inside a while loop, where nothing can be fetched", source->name);
    }
    if (frame && home != frame) {
      return tn_invalid("node '%s' has inputs from different while loops", node->name);
    }
    frame = home;
  }
  if (!frame) frame = &s->top;
  tn_frame **home = &s->schedule->homes[node->index];
  *home = s->schedule->frames[node->index] = frame;
  if ((node->role == TN_ROLE_EXIT || node->role == TN_ROLE_NEXT) && !frame->parent) {
    return tn_invalid("node '%s' is outside any while loop", node->name);
  }
  if (node->role == TN_ROLE_EXIT) *home = frame->parent;
  return node->role == TN_ROLE_ENTER ? find_loop(s, node, frame, home) : NULL;
}

static tn_status *order_pair(scheduler *s, const tn_ir_node *first, const tn_ir_node *second) {
  follower *link = tn_arena_alloc(&s->ir->arena, sizeof *link);
  if (!link) return tn_out_of_memory();
  *link = (follower){second->index, s->followers[first->index]};
  s->followers[first->index] = link;
  s->waiting[second->index]++;
  return NULL;
}

static tn_status *add_constraints(scheduler *s, const tn_ir_node *node) {
  tn_frame *const *frames = s->schedule->frames;
  const tn_frame *frame = frames[node->index], *home = s->schedule->homes[node->index];
  for (int i = 0; i < node->input_count + node->control_count; i++) {
    const tn_ir_node *source = tn_ir_source(node, i);
    if (source->is_static) continue;
    if (!tn_ir_is_back_edge(source, node)) {
      TN_TRY(
          order_pair(s, source->role == TN_ROLE_EXIT ? frames[source->index]->end : source, node));
    } else if (frames[source->index] != frame) {
      return tn_invalid("node '%s' has inputs from different while loops", node->name);
    }
  }
  if (node->role == TN_ROLE_ENTER) TN_TRY(order_pair(s, node, home->begin));
  if (frame->parent) TN_TRY(order_pair(s, frame->begin, node));
  const tn_frame *around = node->role == TN_ROLE_LOOP_END ? home : frame;
  return around->parent ? order_pair(s, node, around->end) : NULL;
}

/* The innermost loop first, which keeps its block whole; then readers before writers, as a variable
 * that is read and updated in one run gives its old value in the reference. Locks come last, so
 * that one critical section ends before another begins. */
static int64_t priority(const scheduler *s, const tn_ir_node *node) {
  int64_t shallowness = MAX_LOOP_DEPTH - s->schedule->frames[node->index]->depth;
  bool writes = node->role == TN_ROLE_KERNEL && (node->op->flags & TN_WRITES_VARIABLE);
  int64_t lateness = tn_ir_is(node, "MutexLock") ? 2 : writes;
  return shallowness << 34 | lateness << 32 | node->index;
}

static tn_status *order_nodes(scheduler *s, int64_t *queue) {
  tn_ir *ir = s->ir;
  tn_schedule *schedule = s->schedule;
  tn_heap ready = {queue, 0};
  for (int i = 0; i < ir->node_count; i++) {
    if (ir->nodes[i]->is_static) {
      schedule->order[schedule->count++] = ir->nodes[i];
    } else if (s->waiting[i] == 0) {
      tn_heap_push(&ready, priority(s, ir->nodes[i]));
    }
  }
  schedule->static_count = schedule->count;
  while (ready.count > 0) {
    tn_ir_node *node = ir->nodes[tn_heap_pop(&ready) & INT32_MAX];
    if (node->role != TN_ROLE_FEED && node != ir->sink) schedule->order[schedule->count++] = node;
    for (const follower *link = s->followers[node->index]; link; link = link->next) {
      if (--s->waiting[link->index] == 0) tn_heap_push(&ready, priority(s, ir->nodes[link->index]));
    }
  }
  for (int i = 0; i < ir->node_count; i++) {
    if (s->waiting[i] == 0) continue;
    return tn_invalid("node '%s' waits for a while loop that waits for it", ir->nodes[i]->name);
  }
  return NULL;
}

static tn_status *make_schedule(scheduler *s) {
  tn_ir *ir = s->ir;
  tn_schedule *schedule = s->schedule;
  int original_count = ir->node_count;
  size_t most = (size_t)original_count;
  for (int i = 0; i < original_count; i++) most += ir->nodes[i]->role == TN_ROLE_ENTER ? 2 : 0;
  schedule->order = tn_arena_array(&ir->arena, most, sizeof(tn_ir_node *));
  schedule->frames = tn_arena_array(&ir->arena, most, sizeof(tn_frame *));
  schedule->homes = tn_arena_array(&ir->arena, most, sizeof(tn_frame *));
  s->waiting = tn_arena_array(&ir->arena, most, sizeof(int));
  s->followers = tn_arena_array(&ir->arena, most, sizeof(follower *));
  int64_t *queue = tn_arena_array(&ir->arena, most, sizeof *queue);
  if (!schedule->order || !schedule->frames || !schedule->homes || !s->waiting || !s->followers ||
      !queue) {
    return tn_out_of_memory();
  }
  for (int i = 0; i < original_count; i++) TN_TRY(place(s, ir->nodes[i]));
  for (int i = 0; i < ir->node_count; i++) TN_TRY(add_constraints(s, ir->nodes[i]));
  return order_nodes(s, queue);
}

tn_status *tn_ir_schedule(tn_ir *ir, tn_schedule *schedule) {
  *schedule = (tn_schedule){0};
  scheduler *s = tn_arena_alloc(&ir->arena, sizeof *s); /* The schedule points to its top frame. */
  if (!s) return tn_out_of_memory();
  *s = (scheduler){.ir = ir, .schedule = schedule};
  tn_status *err = make_schedule(s);
  tn_map_free(&s->loops);
  return err;
}
