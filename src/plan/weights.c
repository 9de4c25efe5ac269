/* Finds the variables that a plan only reads. Their values are static: SavedModels keep their
 * weights in variables, which any other run may assign. */
#include "graph/body.h"
#include "plan/passes.h"

typedef struct analysis {
  tn_ir *ir;
  tn_map written;         /* Keyed by the bytes of a node's `variable`. */
  bool writes_fed_handle; /* A fed handle may be that of any variable. */
} analysis;

static bool is_ref_variable(const tn_ir_node *node) {
  return tn_ir_is(node, "VariableV2") || tn_ir_is(node, "Variable");
}

static tn_status *find_variable(tn_ir *ir, tn_ir_node *node) {
  if (node->role != TN_ROLE_KERNEL) return NULL;
  tn_kernel kernel = {node->op, node->name, node->attrs, ir->host, NULL};
  TN_TRY(tn_variable_named_by(node->op_name, &kernel, &node->variable));
  if (!node->variable) return NULL;
  tn_status *err = tn_arena_keep(&ir->plan->arena, node->variable);
  tn_object_release(node->variable);
  return err;
}

static bool forwards(const tn_ir_node *node) {
  return node->role == TN_ROLE_PASS ||
         (node->role == TN_ROLE_ENTER && tn_attr_bool(node->attrs, "is_constant"));
}

static tn_ir_node *origin_of(tn_ir_value value) {
  while (forwards(value.node)) value = value.node->inputs[value.index];
  return value.node;
}

static bool may_write(const tn_ir_node *node, int input) {
  if (forwards(node) || node->role == TN_ROLE_SINK) return false;
  tn_dtype dtype = node->input_dtypes[input];
  if (dtype != TN_RESOURCE) return tn_dtype_is_ref(dtype);
  if (tn_str_starts_with(tn_str_of(node->op_name), "LookupTable")) return false;
  return node->role != TN_ROLE_KERNEL || !(node->op->flags & TN_READS_VARIABLE);
}

static tn_str key_of(const tn_ir_node *node) {
  return (tn_str){(const char *)&node->variable, sizeof(tn_variable *)};
}

/* Loops. A recurrent layer's is given the handles of its weights, and only reads them. */

/* The argument that a value of a body is, or -1. The arguments are the body's first nodes. */
static int argument_of(const tn_body *body, tn_edge edge) {
  while (tn_node_is(edge.node, "Identity")) edge = edge.node->inputs[0];
  return edge.node->id < body->argument_count ? edge.node->id : -1;
}

/* Clears the flag of each argument that the body uses for anything but reading or passing on. */
static void check_uses(const tn_host *host, const tn_body *body, bool *is_only_read) {
  for (int i = 0; i < body->graph->node_count; i++) {
    const tn_node *user = body->graph->nodes[i];
    const tn_op *op = host->find_op(user->signature->name);
    if (tn_node_is(user, "Identity") || (op && (op->flags & TN_READS_VARIABLE))) continue;
    for (int j = 0; j < user->input_count; j++) {
      int argument = user->inputs[j].node ? argument_of(body, user->inputs[j]) : -1;
      if (argument >= 0) is_only_read[argument] = false;
    }
  }
  for (int i = 0; i < body->result_count; i++) {
    int argument = argument_of(body, body->results[i]);
    if (argument >= 0 && argument != i) is_only_read[argument] = false;
  }
}

/* A function that cannot be built is left for the loop's kernel to complain of. */
static bool check_function(const tn_ir *ir, const tn_ir_node *loop, const char *attr,
                           bool *is_only_read) {
  const tn_func_ref *called = tn_attr_func(loop->attrs, attr);
  const tn_function *function = tn_library_find(ir->library, tn_str_of(called->name));
  if (!function) return false;
  tn_body body;
  tn_status *err = tn_function_instantiate(function, called->attrs, ir->library, NULL, &body);
  bool is_sound = !err && body.argument_count == loop->input_count;
  if (is_sound) check_uses(ir->host, &body, is_only_read);
  tn_status_free(err);
  tn_object_release(body.graph);
  return is_sound;
}

static bool takes_handle(const tn_ir_node *node) {
  for (int i = 0; i < node->input_count; i++) {
    if (node->input_dtypes[i] == TN_RESOURCE) return true;
  }
  return false;
}

/* For each input of a loop, whether nothing is written through it, inside or after; or NULL. */
static const bool *find_loop_reads(tn_ir *ir, const tn_ir_node *node) {
  if (!tn_ir_is(node, "While") || !takes_handle(node)) return NULL;
  bool *is_only_read = tn_arena_array(&ir->arena, (size_t)node->input_count, sizeof(bool));
  for (int i = 0; is_only_read && i < node->input_count; i++) {
    is_only_read[i] = !node->outputs[i].uses;
  }
  bool is_known = is_only_read && check_function(ir, node, "cond", is_only_read) &&
                  check_function(ir, node, "body", is_only_read);
  return is_known ? is_only_read : NULL;
}

static tn_status *note_writes(analysis *a, const tn_ir_node *node) {
  const bool *is_only_read = find_loop_reads(a->ir, node);
  for (int i = 0; i < node->input_count; i++) {
    if (!may_write(node, i) || (is_only_read && is_only_read[i])) continue;
    tn_ir_node *origin = origin_of(node->inputs[i]);
    if (origin->role == TN_ROLE_FEED) a->writes_fed_handle = true;
    if (origin->variable) TN_TRY(tn_map_put(&a->written, key_of(origin), origin));
  }
  return NULL;
}

static bool is_weight(const analysis *a, const tn_ir_node *origin) {
  if (a->writes_fed_handle) return false;
  if (origin->role == TN_ROLE_FEED) return a->written.count == 0;
  return origin->variable && !tn_map_get(&a->written, key_of(origin));
}

/* The handle stays as a control input: it says in which loop or branch the read is. */
static tn_status *make_read(tn_ir *ir, tn_ir_node *node, const tn_ir_node *origin) {
  if (node->input_count > 0) TN_TRY(tn_ir_add_control(ir, node, node->inputs[0].node));
  node->role = TN_ROLE_READ;
  node->variable = origin->variable;
  node->feed = origin->feed;
  node->input_count = 0;
  node->outputs[0].dtype = tn_dtype_base(node->outputs[0].dtype);
  return NULL;
}

static tn_status *analyze(analysis *a) {
  tn_ir *ir = a->ir;
  for (int i = 0; i < ir->node_count; i++) TN_TRY(find_variable(ir, ir->nodes[i]));
  for (int i = 0; i < ir->node_count; i++) TN_TRY(note_writes(a, ir->nodes[i]));
  for (int i = 0; i < ir->node_count; i++) {
    tn_ir_node *node = ir->nodes[i];
    const tn_ir_node *origin = is_ref_variable(node) ? node : NULL;
    if (tn_ir_is(node, "ReadVariableOp")) origin = origin_of(node->inputs[0]);
    if (origin && is_weight(a, origin)) TN_TRY(make_read(ir, node, origin));
  }
  return NULL;
}

tn_status *tn_ir_find_weights(tn_ir *ir) {
  analysis a = {.ir = ir};
  tn_status *err = analyze(&a);
  tn_map_free(&a.written);
  return err;
}
