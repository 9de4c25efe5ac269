/* Layer normalization. Front ends agree on how to take the moments, but each has its own algebra
 * after that. So this pass finds the moments, and follows their users symbolically until one of
 * them is (x - mean) / deviation * scale + shift. */
#include "plan/fuse.h"
#include "plan/group.h"

/* (x_count * x + mean_count * mean) / deviation * scale + shift, where the last three are optional.
 * If both counts are zero, the bracket is 1. */
typedef struct term {
  tn_ir_value value;
  int x_count;
  int mean_count;
  bool is_divided;
  tn_ir_value scale;
  tn_ir_value shift;
} term;

enum { MOMENT_NODES = 6, MOST_TERMS = 16 };

typedef struct match {
  tn_ir_value x;
  int64_t axis;
  double epsilon;
  tn_ir_node *mean;
  tn_ir_node *root; /* The Sqrt or the Rsqrt. */
  tn_ir_node *moments[MOMENT_NODES];
  term terms[MOST_TERMS]; /* The first is x. */
  int term_count;
} match;

/* The moments. */

static bool is_mean_along(tn_ir *ir, const tn_ir_node *node, int64_t *axis) {
  if (!tn_ir_is(node, "Mean") || !tn_attr_bool(node->attrs, "keep_dims")) return false;
  const tn_tensor *axes = tn_ir_constant(ir, node->inputs[1]);
  if (!axes || axes->count != 1 || axes->shape.rank > 1) return false;
  *axis = tn_tensor_int(axes, 0);
  return true;
}

/* For a node that squares a difference, the node whose two inputs are subtracted. */
static tn_ir_node *difference_in(tn_ir_node *square) {
  if (tn_ir_is(square, "SquaredDifference")) return square;
  bool is_square = tn_ir_is(square, "Square") ||
                   (tn_ir_is(square, "Mul") && tn_ir_same(square->inputs[0], square->inputs[1]));
  return is_square && tn_ir_is(square->inputs[0].node, "Sub") ? square->inputs[0].node : NULL;
}

static bool match_moments(tn_ir *ir, tn_ir_node *root, match *m) {
  if (!tn_ir_is(root, "Rsqrt") && !tn_ir_is(root, "Sqrt")) return false;
  tn_ir_node *sum = root->inputs[0].node;
  tn_ir_value variance;
  if (!tn_ir_is_fusible(root) || !tn_ir_is_add(sum) ||
      !tn_ir_split_scalar(ir, sum, &m->epsilon, &variance) ||
      !is_mean_along(ir, variance.node, &m->axis)) {
    return false;
  }
  tn_ir_node *square = variance.node->inputs[0].node;
  tn_ir_node *difference = difference_in(square);
  if (!difference) return false;
  m->x = difference->inputs[0];
  m->mean = difference->inputs[1].node;
  m->root = root;
  tn_ir_node *moments[MOMENT_NODES] = {m->mean, difference, square, variance.node, sum, root};
  memcpy(m->moments, moments, sizeof moments);
  int64_t axis;
  return is_mean_along(ir, m->mean, &axis) && axis == m->axis &&
         tn_ir_same(m->mean->inputs[0], m->x);
}

/* The algebra. Each rule fails if its result is not a term. */

static const term *find_term(const match *m, tn_ir_value value) {
  for (int i = 0; i < m->term_count; i++) {
    if (tn_ir_same(m->terms[i].value, value)) return &m->terms[i];
  }
  return NULL;
}

static bool is_factor(const term *t) {
  return t->x_count == 0 && t->mean_count == 0;
}

static bool negate(term *t) {
  t->x_count = -t->x_count;
  t->mean_count = -t->mean_count;
  return !is_factor(t) && !t->shift.node;
}

/* `other` is the term that `operand` is, or NULL. */
static bool multiply(term *t, tn_ir_value operand, const term *other) {
  if (t->shift.node || t->scale.node) return false;
  if (!other) {
    t->scale = operand;
    return operand.node->is_static;
  }
  if (!is_factor(other) || t->is_divided) return false;
  t->is_divided = true;
  t->scale = other->scale;
  return true;
}

static bool add(term *t, tn_ir_value operand, const term *other) {
  if (is_factor(t) || t->shift.node) return false;
  if (!other) {
    t->shift = operand;
    return t->is_divided && operand.node->is_static;
  }
  t->x_count += other->x_count;
  t->mean_count += other->mean_count;
  t->shift = other->shift;
  return !is_factor(t) && !is_factor(other) && t->is_divided == other->is_divided &&
         tn_ir_same(t->scale, other->scale);
}

/* Tries to extend the term that is one input of a binary node by the other input. */
static bool extend(const match *m, const tn_ir_node *node, int side, term *t) {
  const term *start = find_term(m, node->inputs[side]);
  if (!start) return false;
  *t = *start;
  tn_ir_value operand = node->inputs[1 - side];
  const term *other = find_term(m, operand);
  if (tn_ir_is(node, "Mul")) return multiply(t, operand, other);
  if (tn_ir_is(node, "Sub")) return side == 1 && negate(t) && add(t, operand, other);
  if (tn_ir_is(node, "RealDiv")) {
    bool is_by_deviation = side == 0 && operand.node == m->root && tn_ir_is(m->root, "Sqrt");
    t->is_divided = true;
    return is_by_deviation && !start->is_divided;
  }
  return tn_ir_is_add(node) && add(t, operand, other);
}

static bool derive(const match *m, const tn_ir_node *node, term *t) {
  if (tn_ir_is(node, "Neg")) {
    *t = *find_term(m, node->inputs[0]);
    return negate(t);
  }
  return node->input_count == 2 && (extend(m, node, 0, t) || extend(m, node, 1, t));
}

/* Skips the users of x, which may be many: those that matter use another term too. */
static void derive_terms(match *m) {
  m->terms[0] = (term){.value = m->x, .x_count = 1};
  m->terms[1] = (term){.value = tn_ir_result(m->mean), .mean_count = 1};
  m->terms[2] = (term){.value = tn_ir_result(m->root), .is_divided = true};
  m->term_count = tn_ir_is(m->root, "Rsqrt") ? 3 : 2;
  for (int i = 1; i < m->term_count; i++) {
    const tn_ir_use *use = tn_ir_port_of(m->terms[i].value)->uses;
    for (; use && m->term_count < MOST_TERMS; use = use->next) {
      term *next = &m->terms[m->term_count];
      if (find_term(m, tn_ir_result(use->user)) || !derive(m, use->user, next)) continue;
      next->value = tn_ir_result(use->user);
      m->term_count++;
    }
  }
}

/* The rewrite. */

static bool is_part(const tn_ir_node *node, const void *context) {
  const match *m = context;
  for (int i = 0; i < MOMENT_NODES; i++) {
    if (m->moments[i] == node) return true;
  }
  for (int i = 1; i < m->term_count; i++) {
    if (m->terms[i].value.node == node) return true;
  }
  return false;
}

static int optional_input(tn_group *group, tn_ir_value value) {
  return value.node ? tn_group_input(group, value) : TN_NO_OPERAND;
}

/* Fuses up to the last complete term that leaves no other user of the moments. */
static tn_status *fuse_match(tn_ir *ir, const match *m) {
  for (int i = m->term_count - 1; i > 0; i--) {
    const term *t = &m->terms[i];
    if (t->x_count != 1 || t->mean_count != -1 || !t->is_divided) continue;
    tn_group group;
    tn_group_gather(t->value.node, is_part, m, &group);
    if (!tn_group_has(&group, m->mean)) continue;
    tn_group_input(&group, m->x);
    int scale = optional_input(&group, t->scale);
    int shift = optional_input(&group, t->shift);
    return tn_group_replace(
        ir, &group, "_LayerNorm",
        TN_ATTRS(tn_int_attr("axis", m->axis), tn_float_attr("epsilon", (float)m->epsilon),
                 tn_int_attr("scale", scale), tn_int_attr("shift", shift)));
  }
  return NULL;
}

tn_status *tn_fuse_layer_norm(tn_ir *ir) {
  for (int i = 0, count = ir->node_count; i < count; i++) {
    match m;
    if (!match_moments(ir, ir->nodes[i], &m)) continue;
    derive_terms(&m);
    TN_TRY(fuse_match(ir, &m));
  }
  return NULL;
}
