/* Finds the variables that a plan only reads. Their values are static: SavedModels keep their
 * weights in variables, which any other run may assign. */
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
  bool is_handle = tn_ir_is(node, "VarHandleOp") && !tn_variable_is_anonymous(node->attrs);
  if (!is_handle && !is_ref_variable(node)) return NULL;
  tn_kernel kernel = {node->op, node->name, node->attrs, ir->host, NULL};
  TN_TRY(tn_variable_obtain(&kernel, &node->variable));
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

static tn_status *note_writes(analysis *a, const tn_ir_node *node) {
  for (int i = 0; i < node->input_count; i++) {
    if (!may_write(node, i)) continue;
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
