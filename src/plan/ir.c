/* Adding to the planner's graph, rewriting it and keeping it in order. */
#include "plan/plan.h"

enum { MAX_NODES = 1 << 24, MOST_COUNTED_USES = 16 };

tn_status *tn_ir_new_node(tn_ir *ir, tn_role role, int input_count, int output_count,
                          tn_ir_node **out) {
  if (ir->node_count == MAX_NODES) {
    return tn_error(TN_RESOURCE_EXHAUSTED, "the run has more than %d nodes", MAX_NODES);
  }
  size_t bytes = sizeof(tn_ir_node) +
                 (size_t)input_count * (sizeof(tn_ir_value) + sizeof(tn_ir_use)) +
                 (size_t)output_count * sizeof(tn_ir_port);
  tn_ir_node *node = *out = tn_arena_alloc(&ir->arena, bytes);
  if (!node || !tn_arena_make_room(&ir->arena, &ir->nodes, ir->node_count, sizeof(tn_ir_node *))) {
    return tn_out_of_memory();
  }
  node->name = "";
  node->op_name = "NoOp";
  node->role = role;
  node->inputs = (tn_ir_value *)(node + 1);
  node->input_count = input_count;
  node->input_uses = (tn_ir_use *)(node->inputs + input_count);
  node->outputs = (tn_ir_port *)(node->input_uses + input_count);
  node->output_count = output_count;
  node->feed = -1;
  node->index = ir->node_count;
  ir->nodes[ir->node_count++] = node;
  return NULL;
}

tn_status *tn_ir_add_control(tn_ir *ir, tn_ir_node *node, tn_ir_node *control) {
  enum { RECENT = 8 }; /* A repeated edge is harmless, so only a cheap search is made. */
  for (int i = node->control_count - 1; i >= 0 && i >= node->control_count - RECENT; i--) {
    if (node->controls[i] == control) return NULL;
  }
  if (!tn_arena_make_room(&ir->arena, &node->controls, node->control_count, sizeof(tn_ir_node *))) {
    return tn_out_of_memory();
  }
  node->controls[node->control_count++] = control;
  control->control_uses++;
  return NULL;
}

static void link_use(tn_ir_node *node, int input) {
  tn_ir_port *port = tn_ir_port_of(node->inputs[input]);
  tn_ir_use *use = &node->input_uses[input];
  *use = (tn_ir_use){node, port->uses, &port->uses};
  if (use->next) use->next->link = &use->next;
  port->uses = use;
}

static void unlink_use(const tn_ir_use *use) {
  *use->link = use->next;
  if (use->next) use->next->link = use->link;
}

static void link_uses(tn_ir_node *node) {
  for (int i = 0; i < node->input_count; i++) link_use(node, i);
}

int tn_ir_use_count(tn_ir_value value) {
  const tn_ir_node *node = value.node;
  if (node->control_uses > 0) return INT32_MAX;
  int count = 0;
  for (int i = 0; i < node->output_count; i++) {
    if (i != value.index && node->outputs[i].uses) return INT32_MAX;
  }
  for (const tn_ir_use *use = tn_ir_port_of(value)->uses; use; use = use->next) {
    if (++count > MOST_COUNTED_USES) return INT32_MAX;
  }
  return count;
}

tn_ir_node *tn_ir_sole_user(tn_ir_value value) {
  const tn_ir_use *use = tn_ir_port_of(value)->uses;
  if (!use || use->next || tn_ir_use_count(value) != 1) return NULL;
  return use->user->role == TN_ROLE_KERNEL ? use->user : NULL;
}

static tn_status *complete_attrs(tn_ir *ir, tn_ir_node *node) {
  tn_arena *lasting = &ir->plan->arena;
  TN_TRY(tn_attrs_copy(node->attrs, lasting, &node->attrs));
  if (node->op_name[0] == '_') return NULL;
  const tn_signature *signature;
  TN_TRY(tn_signature_find(tn_str_of(node->op_name), &signature));
  tn_dtype *dtypes = tn_arena_array(&ir->arena, (size_t)node->input_count, sizeof *dtypes);
  if (!dtypes) return tn_out_of_memory();
  for (int i = 0; i < node->input_count; i++) dtypes[i] = tn_ir_port_of(node->inputs[i])->dtype;
  tn_dtype_list inputs = {dtypes, node->input_count}, outputs;
  TN_TRY(tn_signature_imply(signature, inputs, &node->attrs, lasting));
  return tn_signature_bind(signature, inputs, &node->attrs, lasting, &outputs);
}

tn_status *tn_ir_add(tn_ir *ir, const tn_ir_node *origin, const char *op_name, tn_ir_values inputs,
                     tn_attrs attrs, tn_dtype dtype, tn_ir_value *result) {
  const tn_op *op = ir->host->find_op(op_name);
  if (!op) return tn_error(TN_INTERNAL, "a pass needs op %s, which is not registered", op_name);
  tn_ir_node *node;
  TN_TRY(tn_ir_new_node(ir, TN_ROLE_KERNEL, inputs.count, 1, &node));
  node->name = origin->name;
  node->op_name = op->name;
  node->op = op;
  node->attrs = attrs;
  node->outputs[0].dtype = dtype;
  node->is_static = op->flags & TN_PURE;
  for (int i = 0; i < inputs.count; i++) {
    node->inputs[i] = inputs.items[i];
    node->is_static &= inputs.items[i].node->is_static;
    node->reads_variables |= inputs.items[i].node->reads_variables;
  }
  *result = tn_ir_result(node);
  TN_TRY(complete_attrs(ir, node));
  link_uses(node);
  return NULL;
}

tn_status *tn_ir_add_constant(tn_ir *ir, const tn_ir_node *origin, const tn_tensor *tensor,
                              tn_ir_value *result) {
  tn_attr value;
  TN_TRY(tn_tensor_attr("value", tensor, &ir->arena, &value));
  return tn_ir_add(ir, origin, "Const", (tn_ir_values){0},
                   TN_ATTRS(tn_type_attr("dtype", tensor->dtype), value), tensor->dtype, result);
}

static bool is_unused(const tn_ir_node *node) {
  if (node->is_dead || node->control_uses > 0 || node->role == TN_ROLE_FEED) return false;
  for (int i = 0; i < node->output_count; i++) {
    if (node->outputs[i].uses) return false;
  }
  return true;
}

/* Kills `first` if it is unused, and then whatever that leaves unused. */
static tn_status *bury(tn_ir *ir, tn_ir_node *first, tn_ir_node *heir) {
  if (!is_unused(first)) return NULL;
  first->is_dead = true;
  tn_ir_use *pending = &(tn_ir_use){.user = first};
  while (pending) {
    tn_ir_node *node = pending->user;
    pending = pending->next;
    for (int i = 0; i < node->control_count; i++) {
      TN_TRY(tn_ir_add_control(ir, heir, node->controls[i]));
      heir->is_static = false;
    }
    for (int i = 0; i < node->input_count; i++) {
      tn_ir_use *freed = &node->input_uses[i];
      unlink_use(freed);
      tn_ir_node *source = node->inputs[i].node;
      if (!is_unused(source)) continue;
      source->is_dead = true;
      *freed = (tn_ir_use){.user = source, .next = pending};
      pending = freed;
    }
  }
  return NULL;
}

tn_status *tn_ir_replace(tn_ir *ir, tn_ir_value old, tn_ir_value fresh) {
  for (const tn_ir_use *use; (use = tn_ir_port_of(old)->uses);) {
    int input = (int)(use - use->user->input_uses);
    unlink_use(use);
    use->user->inputs[input] = fresh;
    link_use(use->user, input);
  }
  return bury(ir, old.node, fresh.node);
}

typedef enum mark { UNSEEN, OPEN, PLACED } mark;

typedef struct sorter {
  uint8_t *marks; /* These two by a node's old index. */
  int *edges_taken;
  tn_ir_node **stack;
  tn_ir_node **roots; /* The sink, and the sources of back edges. */
  int root_count;
  tn_ir_node **order;
  int count;
} sorter;

/* The next of a node's inputs and controls to visit, or NULL. */
static tn_ir_node *next_source(tn_ir *ir, sorter *s, tn_ir_node *node, bool *failed) {
  for (int *taken = &s->edges_taken[node->index]; *taken < node->input_count;) {
    tn_ir_value *input = &node->inputs[(*taken)++];
    while (tn_ir_port_of(*input)->replacement.node) *input = tn_ir_port_of(*input)->replacement;
    if (!tn_ir_is_back_edge(input->node, node)) return input->node;
    *failed |= !tn_arena_make_room(&ir->arena, &s->roots, s->root_count, sizeof(tn_ir_node *));
    if (!*failed) s->roots[s->root_count++] = input->node;
  }
  int control = s->edges_taken[node->index]++ - node->input_count;
  return control < node->control_count ? node->controls[control] : NULL;
}

/* Depth first, so that a value tends to be made just before it is used. */
static tn_status *place_from(tn_ir *ir, sorter *s, tn_ir_node *root) {
  int depth = 0;
  bool failed = false;
  if (s->marks[root->index] == UNSEEN) s->stack[depth++] = root;
  while (depth > 0) {
    tn_ir_node *node = s->stack[depth - 1];
    s->marks[node->index] = OPEN;
    tn_ir_node *source = next_source(ir, s, node, &failed);
    if (!source) {
      s->marks[node->index] = PLACED;
      s->order[s->count++] = node;
      depth--;
    } else if (s->marks[source->index] == UNSEEN) {
      s->stack[depth++] = source;
    } else if (s->marks[source->index] == OPEN) {
      return tn_invalid("node '%s' is in a cycle", source->name);
    }
  }
  return failed ? tn_out_of_memory() : NULL;
}

static void release_values(tn_ir_node *node) {
  for (int i = 0; i < node->output_count; i++) {
    tn_tensor_release(node->outputs[i].value);
    node->outputs[i].value = NULL;
  }
}

static void adopt_order(tn_ir *ir, const sorter *s) {
  for (int i = 0; i < ir->node_count; i++) {
    tn_ir_node *node = ir->nodes[i];
    node->is_dead = s->marks[i] != PLACED;
    node->control_uses = 0;
    for (int j = 0; j < node->output_count; j++) node->outputs[j].uses = NULL;
    if (node->is_dead) release_values(node);
  }
  ir->node_count = s->count;
  for (int i = 0; i < s->count; i++) {
    ir->nodes[i] = s->order[i];
    s->order[i]->index = i;
  }
  for (int i = 0; i < s->count; i++) {
    tn_ir_node *node = s->order[i];
    link_uses(node);
    for (int j = 0; j < node->control_count; j++) node->controls[j]->control_uses++;
  }
}

static tn_status *sort(tn_ir *ir, tn_arena *scratch) {
  size_t count = (size_t)ir->node_count;
  sorter s = {
      .marks = tn_arena_array(scratch, count, sizeof(uint8_t)),
      .edges_taken = tn_arena_array(scratch, count, sizeof(int)),
      .stack = tn_arena_array(scratch, count, sizeof(tn_ir_node *)),
      .order = tn_arena_array(scratch, count, sizeof(tn_ir_node *)),
  };
  if (!s.marks || !s.edges_taken || !s.stack || !s.order) return tn_out_of_memory();
  for (int i = 0; i < ir->feed_count; i++) TN_TRY(place_from(ir, &s, ir->feeds[i]));
  TN_TRY(place_from(ir, &s, ir->sink));
  for (int i = 0; i < s.root_count; i++) TN_TRY(place_from(ir, &s, s.roots[i]));
  adopt_order(ir, &s);
  return NULL;
}

tn_status *tn_ir_sort(tn_ir *ir) {
  tn_arena scratch = {0};
  tn_status *err = sort(ir, &scratch);
  tn_arena_free(&scratch);
  return err;
}

void tn_ir_free(tn_ir *ir) {
  for (int i = 0; i < ir->node_count; i++) release_values(ir->nodes[i]);
  tn_arena_free(&ir->arena);
}
