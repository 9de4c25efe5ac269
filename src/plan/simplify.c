/* Marks what is static, and bypasses identities and needless control edges.
 *
 * A static node runs in the prelude and a bypassed one not at all, so neither can wait for its
 * control inputs. Its users wait in its stead: each such node has a gate, which is the one node
 * that they must come after, or NULL. That keeps every order, and every dead branch dead. */
#include "plan/passes.h"

typedef struct verdict {
  bool is_gone; /* Static, or bypassed. */
  tn_ir_node *gate;
  /* NULL if no side effect precedes the node; else a node that stands for just those that do. */
  const tn_ir_node *effects;
} verdict;

typedef struct simplifier {
  tn_ir *ir;
  verdict *verdicts; /* By index, for the nodes that the pass began with. */
  int count;
} simplifier;

static verdict verdict_on(const simplifier *s, const tn_ir_node *node) {
  return node->index < s->count ? s->verdicts[node->index] : (verdict){.effects = node};
}

/* These treat a dead input and a dead control differently. */
static bool needs_gated_inputs(const tn_ir *ir, const tn_ir_node *node) {
  return ir->has_branches && (node->role == TN_ROLE_MERGE || node->role == TN_ROLE_SINK);
}

static tn_status *add_gated_copy(tn_ir *ir, tn_ir_value *value, tn_ir_node *gate) {
  tn_ir_node *copy;
  TN_TRY(tn_ir_new_node(ir, TN_ROLE_PASS, 1, 1, &copy));
  copy->name = value->node->name;
  copy->inputs[0] = *value;
  copy->outputs[0].dtype = tn_ir_port_of(*value)->dtype;
  *value = tn_ir_result(copy);
  return tn_ir_add_control(ir, copy, gate);
}

/* A control edge from a bypassed identity needs it after all, unless it passes on only what is
 * there from the start. */
static tn_ir_node *control_instead_of(const simplifier *s, tn_ir_node *control) {
  if (control->role == TN_ROLE_FEED) return NULL;
  verdict v = verdict_on(s, control);
  if (!v.is_gone) return control;
  for (int i = 0; i < control->input_count; i++) {
    const tn_ir_node *source = control->inputs[i].node;
    if (!source->is_static && source->role != TN_ROLE_FEED) return control;
  }
  return v.gate;
}

static tn_status *rewire(const simplifier *s, tn_ir_node *node) {
  tn_ir *ir = s->ir;
  tn_ir_node **controls = node->controls;
  int control_count = node->control_count;
  node->controls = NULL;
  node->control_count = 0;
  for (int i = 0; i < control_count; i++) {
    tn_ir_node *control = control_instead_of(s, controls[i]);
    if (control) TN_TRY(tn_ir_add_control(ir, node, control));
  }
  for (int i = 0; i < node->input_count; i++) {
    tn_ir_value *input = &node->inputs[i];
    tn_ir_node *gate = verdict_on(s, input->node).gate;
    if (tn_ir_port_of(*input)->replacement.node) *input = tn_ir_port_of(*input)->replacement;
    if (!gate) continue;
    TN_TRY(needs_gated_inputs(ir, node) ? add_gated_copy(ir, input, gate)
                                        : tn_ir_add_control(ir, node, gate));
  }
  return NULL;
}

static bool has_static_inputs(tn_ir_node *node) {
  for (int i = 0; i < node->input_count; i++) {
    if (!node->inputs[i].node->is_static) return false;
    node->reads_variables |= node->inputs[i].node->reads_variables;
  }
  return true;
}

static bool is_static(tn_ir_node *node) {
  if (node->role == TN_ROLE_READ) {
    node->reads_variables = true;
    return true;
  }
  if (node->role != TN_ROLE_KERNEL) return false;
  if (tn_ir_is(node, "VarHandleOp")) return node->variable != NULL;
  return (node->op->flags & TN_PURE) && has_static_inputs(node);
}

/* One node that stands for all of a node's control inputs. */
static tn_status *make_gate(tn_ir *ir, const tn_ir_node *node, tn_ir_node **gate) {
  *gate = node->control_count == 1 ? node->controls[0] : NULL;
  if (node->control_count <= 1) return NULL;
  TN_TRY(tn_ir_new_node(ir, TN_ROLE_PASS, 0, 0, gate));
  (*gate)->name = node->name;
  for (int i = 0; i < node->control_count; i++) {
    TN_TRY(tn_ir_add_control(ir, *gate, node->controls[i]));
  }
  return NULL;
}

/* Of a node's first `count` inputs and controls together: the node itself, if they differ. */
static const tn_ir_node *join_effects(const simplifier *s, const tn_ir_node *node, int count) {
  const tn_ir_node *shared = NULL;
  for (int i = 0; i < count; i++) {
    const tn_ir_node *effects = verdict_on(s, tn_ir_source(node, i)).effects;
    if (shared && effects && effects != shared) return node;
    if (effects) shared = effects;
  }
  return shared;
}

static const tn_ir_node *effects_of(const simplifier *s, const tn_ir_node *node) {
  if (node->is_static) return NULL; /* Its users wait for its gate. */
  if (node->role == TN_ROLE_KERNEL && !(node->op->flags & TN_PURE)) return node;
  return join_effects(s, node, node->input_count + node->control_count);
}

/* An IdentityN also makes each output wait for every input. Without branches, that matters only if
 * side effects precede another input; its unused inputs are what Keras gives to custom gradients.
 */
static bool can_bypass(const simplifier *s, const tn_ir_node *node) {
  if (node->role != TN_ROLE_PASS) return false;
  if (node->input_count <= 1) return true;
  if (s->ir->has_branches) return false;
  const tn_ir_node *all = join_effects(s, node, node->input_count);
  for (int i = 0; i < node->input_count; i++) {
    if (node->outputs[i].uses && verdict_on(s, node->inputs[i].node).effects != all) return false;
  }
  return true;
}

static tn_status *judge(simplifier *s, tn_ir_node *node) {
  verdict *v = &s->verdicts[node->index];
  if (node->role == TN_ROLE_ENTER && tn_attr_bool(node->attrs, "is_constant") &&
      node->inputs[0].node->is_static) {
    /* Every frame sees a static value. The Enter remains, to hold its users inside the loop. */
    node->outputs[0].replacement = node->inputs[0];
    v->gate = node;
    return NULL;
  }
  node->is_static = is_static(node);
  v->effects = effects_of(s, node);
  v->is_gone = node->is_static || can_bypass(s, node);
  if (!v->is_gone) return NULL;
  TN_TRY(make_gate(s->ir, node, &v->gate));
  if (node->is_static) {
    node->control_count = 0;
  } else {
    for (int i = 0; i < node->input_count; i++) node->outputs[i].replacement = node->inputs[i];
  }
  return NULL;
}

tn_status *tn_ir_simplify(tn_ir *ir) {
  simplifier s = {ir, tn_arena_array(&ir->arena, (size_t)ir->node_count, sizeof(verdict)),
                  ir->node_count};
  if (!s.verdicts) return tn_out_of_memory();
  for (int i = 0; i < s.count; i++) {
    TN_TRY(rewire(&s, ir->nodes[i]));
    TN_TRY(judge(&s, ir->nodes[i]));
  }
  return NULL;
}
