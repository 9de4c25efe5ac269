#include "graph/graph.h"

#include "base/scope.h"

static void release_constants(tn_node *node) {
  for (int i = 0; i < node->output_count; i++) {
    tn_tensor_release(node->outputs[i].constant);
    node->outputs[i].constant = NULL;
  }
}

static void destroy_graph(tn_object *object) {
  tn_graph *graph = (tn_graph *)object;
  for (int i = 0; i < graph->node_count; i++) release_constants(graph->nodes[i]);
  tn_library_free(&graph->library);
  tn_map_free(&graph->by_name);
  tn_map_free(&graph->scopes);
  tn_map_free(&graph->last_numbers);
  tn_arena_free(&graph->arena);
  pthread_mutex_destroy(&graph->lock);
}

tn_status *tn_graph_new(const tn_op_hooks *hooks, tn_graph **out) {
  static const tn_class graph_class = {"graph", sizeof(tn_graph), destroy_graph, NULL};
  tn_graph *graph = *out = tn_object_new(&graph_class);
  if (!graph) return tn_out_of_memory();
  pthread_mutexattr_t recursive;
  pthread_mutexattr_init(&recursive);
  pthread_mutexattr_settype(&recursive, PTHREAD_MUTEX_RECURSIVE);
  pthread_mutex_init(&graph->lock, &recursive);
  pthread_mutexattr_destroy(&recursive);
  graph->hooks = hooks;
  graph->producer = TN_GRAPH_VERSION;
  graph->revision = 1;
  return NULL;
}

tn_node *tn_graph_find(const tn_graph *graph, tn_str name) {
  return tn_map_get(&graph->by_name, name);
}

tn_status *tn_graph_find_edge(const tn_graph *graph, tn_str name, tn_edge *edge) {
  edge->node = tn_graph_find(graph, tn_edge_name_parse(name, &edge->index));
  if (edge->node && edge->index < edge->node->output_count) return NULL;
  return tn_error(TN_NOT_FOUND, "the graph has no tensor '%.*s'", TN_STR_ARGS(name));
}

tn_status *tn_graph_find_op(const tn_graph *graph, tn_str name, const tn_signature **signature,
                            const tn_function **function) {
  *function = tn_library_find(&graph->library, name);
  if (!*function && graph->outer_library) *function = tn_library_find(graph->outer_library, name);
  if (!*function) return tn_signature_find(name, signature);
  *signature = &(*function)->signature;
  return NULL;
}

bool tn_op_is_kind(tn_str op_name, const char *base) {
  if (tn_str_starts_with(op_name, "Ref")) op_name = (tn_str){op_name.data + 3, op_name.size - 3};
  return tn_str_is(op_name, base);
}

tn_status *tn_prefix_frame(const char *prefix, tn_attrs *attrs, tn_arena *arena) {
  if (!*prefix) return NULL;
  const char *frame = tn_arena_path(arena, prefix, tn_attr_string(*attrs, "frame_name"));
  if (!frame) return tn_out_of_memory();
  return tn_attrs_set(attrs, tn_string_attr("frame_name", frame), arena);
}

bool tn_node_is_call(const tn_node *node) {
  return node->function || tn_node_is(node, "StatefulPartitionedCall") ||
         tn_node_is(node, "PartitionedCall");
}

tn_func_ref tn_node_callee(const tn_node *call) {
  if (!call->function) return *tn_attr_func(call->attrs, "f");
  return (tn_func_ref){call->signature->name, call->attrs};
}

tn_status *tn_node_error(tn_status *failure, const char *name, const char *op_name) {
  return tn_annotate(failure, "node '%s' (%s)", name, op_name);
}

tn_status *tn_edge_check(const tn_graph *graph, tn_edge edge) {
  if (!edge.node) {
    return tn_invalid("the operation is NULL; check the name given to TF_GraphOperationByName");
  }
  if (edge.node->graph != graph) {
    return tn_invalid("operation '%s' belongs to another graph", edge.node->name);
  }
  if (edge.index < 0 || edge.index >= edge.node->output_count) {
    return tn_error(TN_OUT_OF_RANGE, "operation '%s' has %d outputs, and so no output %d",
                    edge.node->name, edge.node->output_count, edge.index);
  }
  return NULL;
}

static tn_status *check_input(const tn_node *node, int input, tn_edge source) {
  tn_status *err = tn_edge_check(node->graph, source);
  if (err) return tn_annotate(err, "input %d", input);
  tn_dtype expected = node->input_dtypes[input];
  tn_dtype given = tn_edge_port(source)->dtype;
  if (tn_dtype_accepts(expected, given)) return NULL;
  return tn_invalid("input %d must be %s%s, but '%s:%d' is %s", input,
                    tn_dtype_is_ref(expected) ? "a variable of " : "", tn_dtype_name(expected),
                    source.node->name, source.index, tn_dtype_name(given));
}

static tn_status *link_use(tn_node *source, tn_node *consumer, int input) {
  tn_use *use = tn_arena_alloc(&source->graph->arena, sizeof *use);
  if (!use) return tn_out_of_memory();
  *use = (tn_use){consumer, input, source->uses};
  source->uses = use;
  return NULL;
}

static void unlink_use(tn_node *source, const tn_node *consumer, int input) {
  for (tn_use **link = &source->uses; *link; link = &(*link)->next) {
    if ((*link)->consumer == consumer && (*link)->input == input) {
      *link = (*link)->next;
      return;
    }
  }
}

tn_status *tn_node_set_input(tn_node *node, int input, tn_edge source) {
  TN_TRY(check_input(node, input, source));
  TN_TRY(link_use(source.node, node, input));
  if (node->inputs[input].node) unlink_use(node->inputs[input].node, node, input);
  node->inputs[input] = source;
  return NULL;
}

typedef struct tn_former_node {
  tn_node node;
  struct tn_former_node *next;
} former_node;

/* A new array of `count + more` items that starts with those given. */
static void *lengthened(tn_arena *arena, const void *items, int count, int more, size_t size) {
  void *longer = tn_arena_array(arena, (size_t)count + (size_t)more, size);
  if (longer && count > 0) memcpy(longer, items, (size_t)count * size);
  return longer;
}

static void restore_latest(tn_graph *graph) {
  const tn_node *former = &graph->former_nodes->node;
  tn_node *node = graph->nodes[former->id];
  while (node->input_count > former->input_count) {
    node->input_count--;
    unlink_use(node->inputs[node->input_count].node, node, node->input_count);
  }
  node->output_count = former->output_count;
  node->signature = former->signature;
  node->function = former->function;
  node->attrs = former->attrs;
  node->other_fields = former->other_fields;
  graph->former_nodes = graph->former_nodes->next;
}

static tn_status *add_inputs(tn_node *node, tn_dtype *dtypes, const tn_extension *extension) {
  for (int i = 0; i < extension->input_count; i++) {
    tn_edge source = extension->inputs[i];
    TN_TRY(tn_edge_check(node->graph, source));
    TN_TRY(link_use(source.node, node, node->input_count));
    dtypes[node->input_count] = tn_dtype_base(tn_edge_port(source)->dtype);
    node->inputs[node->input_count++] = source;
  }
  return NULL;
}

tn_status *tn_node_extend(tn_node *node, const tn_extension *extension) {
  tn_graph *graph = node->graph;
  tn_arena *arena = &graph->arena;
  int count = node->input_count, more = extension->input_count;
  former_node *former = tn_arena_alloc(arena, sizeof *former);
  tn_edge *inputs = lengthened(arena, node->inputs, count, more, sizeof *inputs);
  tn_dtype *dtypes = lengthened(arena, node->input_dtypes, count, more, sizeof *dtypes);
  tn_port *outputs = lengthened(arena, node->outputs, node->output_count, extension->output_count,
                                sizeof *outputs);
  if (!former || !inputs || !dtypes || !outputs) return tn_out_of_memory();
  if (extension->function) TN_TRY(tn_arena_keep(arena, (tn_function *)extension->function));
  *former = (former_node){*node, graph->former_nodes};
  graph->former_nodes = former;
  node->inputs = inputs;
  node->input_dtypes = dtypes;
  node->outputs = outputs;
  tn_status *err = add_inputs(node, dtypes, extension);
  if (err) {
    restore_latest(graph);
    return err;
  }
  for (int i = 0; i < extension->output_count; i++) {
    outputs[node->output_count++] =
        (tn_port){.dtype = (tn_dtype)extension->output_dtypes[i], .shape = &tn_unknown_shape};
  }
  node->attrs = extension->attrs;
  node->other_fields = (tn_str){0}; /* They may list the types of the outputs. */
  if (extension->function) {
    node->function = extension->function;
    node->signature = &extension->function->signature;
  }
  return NULL;
}

tn_status *tn_while_add_variable(tn_node *node, tn_edge source) {
  TN_TRY(tn_edge_check(node->graph, source));
  int64_t dtype = tn_dtype_base(tn_edge_port(source)->dtype);
  return tn_node_extend(node, &(tn_extension){&source, 1, &dtype, 1, node->attrs, NULL});
}

tn_graph_mark tn_graph_mark_now(const tn_graph *graph) {
  return (tn_graph_mark){graph->node_count, graph->library.count, graph->former_nodes};
}

void tn_graph_revert(tn_graph *graph, tn_graph_mark mark) {
  while (graph->former_nodes != mark.former_nodes) restore_latest(graph);
  tn_graph_truncate(graph, mark.node_count);
  tn_library_truncate(&graph->library, mark.function_count);
}

static bool has_control(const tn_node *node, const tn_node *control) {
  /* Either list alone would tell; walking both stops with the shorter. */
  const tn_use *use = control->uses;
  for (int i = 0; i < node->control_count && use; i++, use = use->next) {
    if (node->controls[i] == control) return true;
    if (use->consumer == node && use->input == TN_CONTROL) return true;
  }
  return false;
}

tn_status *tn_node_add_control(tn_node *node, tn_node *control) {
  if (!control || control->graph != node->graph) {
    return tn_invalid("a control input is NULL, or belongs to another graph");
  }
  if (has_control(node, control)) return NULL;
  if (!tn_arena_make_room(&node->graph->arena, &node->controls, node->control_count,
                          sizeof(tn_node *))) {
    return tn_out_of_memory();
  }
  TN_TRY(link_use(control, node, TN_CONTROL));
  node->controls[node->control_count++] = control;
  return NULL;
}

void tn_node_clear_controls(tn_node *node) {
  for (int i = 0; i < node->control_count; i++) unlink_use(node->controls[i], node, TN_CONTROL);
  node->control_count = 0;
}

static void disconnect(tn_node *node) {
  for (int i = 0; i < node->input_count; i++) {
    if (node->inputs[i].node) unlink_use(node->inputs[i].node, node, i);
  }
  tn_node_clear_controls(node);
  release_constants(node);
}

static tn_status *set_unknown_attrs_aside(tn_node *node) {
  if (node->function) return NULL;
  return tn_signature_set_aside(node->signature, &node->attrs, &node->ignored_attrs,
                                &node->graph->arena);
}

static tn_status *make_ports(tn_node *node) {
  tn_arena *arena = &node->graph->arena;
  tn_dtype_list inputs, outputs;
  TN_TRY(set_unknown_attrs_aside(node));
  TN_TRY(tn_signature_complete(node->signature, &node->attrs, arena));
  TN_TRY(tn_args_dtypes(node->signature->inputs, node->attrs, arena, &inputs));
  TN_TRY(tn_args_dtypes(node->signature->outputs, node->attrs, arena, &outputs));
  node->inputs = tn_arena_array(arena, (size_t)inputs.count, sizeof *node->inputs);
  node->outputs = tn_arena_array(arena, (size_t)outputs.count, sizeof *node->outputs);
  if (!node->inputs || !node->outputs) return tn_out_of_memory();
  node->input_dtypes = inputs.items;
  node->input_count = inputs.count;
  node->output_count = outputs.count;
  for (int i = 0; i < outputs.count; i++) {
    node->outputs[i] = (tn_port){.dtype = outputs.items[i], .shape = &tn_unknown_shape};
  }
  return NULL;
}

tn_status *tn_node_recheck(tn_node *node) {
  if (!node->has_unchecked_attrs) return NULL;
  tn_dtype_list inputs = {(tn_dtype *)node->input_dtypes, node->input_count}, outputs;
  TN_TRY(set_unknown_attrs_aside(node));
  TN_TRY(tn_signature_bind(node->signature, inputs, &node->attrs, &node->graph->arena, &outputs));
  bool match = outputs.count == node->output_count;
  for (int i = 0; match && i < outputs.count; i++) {
    match = outputs.items[i] == node->outputs[i].dtype;
  }
  if (!match) return tn_invalid("its attrs were changed, and no longer give its outputs");
  node->has_unchecked_attrs = false;
  return NULL;
}

void tn_graph_forget_constants(tn_graph *graph) {
  graph->revision++;
  for (int i = 0; graph->has_constants && i < graph->node_count; i++) {
    release_constants(graph->nodes[i]);
  }
  graph->has_constants = false;
}

static tn_status *connect_node(tn_node *node, const tn_node_spec *spec) {
  if (spec->input_count != node->input_count) {
    return tn_invalid("it takes %d inputs, but was given %d", node->input_count, spec->input_count);
  }
  for (int i = 0; i < node->input_count; i++) {
    bool is_back_edge = !spec->inputs[i].node && tn_op_is_kind(spec->op, "Merge");
    if (!is_back_edge) TN_TRY(tn_node_set_input(node, i, spec->inputs[i]));
  }
  for (int i = 0; i < spec->control_count; i++) {
    TN_TRY(tn_node_add_control(node, spec->controls[i]));
  }
  return NULL;
}

static tn_status *build_node(tn_node *node, const tn_node_spec *spec) {
  tn_graph *graph = node->graph;
  tn_str name = tn_str_of(node->name);
  if (tn_graph_find(graph, name)) return tn_invalid("the graph already has a node of this name");
  if (node->function) TN_TRY(tn_arena_keep(&graph->arena, (void *)node->function));
  TN_TRY(make_ports(node));
  TN_TRY(connect_node(node, spec));
  TN_TRY(tn_node_infer(node));
  TN_TRY(tn_scope_check_time());
  if (!tn_arena_make_room(&graph->arena, &graph->nodes, graph->node_count, sizeof(tn_node *))) {
    return tn_out_of_memory();
  }
  return tn_map_put(&graph->by_name, name, node);
}

tn_status *tn_graph_add(tn_graph *graph, const tn_node_spec *spec, tn_node **out) {
  *out = NULL;
  tn_node *node = tn_arena_alloc(&graph->arena, sizeof *node);
  if (!node) return tn_out_of_memory();
  node->graph = graph;
  node->id = graph->node_count;
  node->name = spec->name;
  node->device = spec->device ? spec->device : "";
  node->attrs = spec->attrs;
  node->other_fields = spec->other_fields;
  tn_status *err = tn_graph_find_op(graph, spec->op, &node->signature, &node->function);
  if (err) return tn_annotate(err, "node '%s'", spec->name);

  err = build_node(node, spec);
  if (err) {
    disconnect(node);
    return tn_node_error(err, node->name, node->signature->name);
  }
  graph->nodes[graph->node_count++] = *out = node;
  return NULL;
}

static tn_status *imply_attrs(tn_graph *graph, tn_node_spec *spec) {
  const tn_signature *signature;
  const tn_function *function;
  TN_TRY(tn_graph_find_op(graph, spec->op, &signature, &function));
  tn_dtype *dtypes = tn_arena_array(&graph->arena, (size_t)spec->input_count, sizeof *dtypes);
  if (!dtypes) return tn_out_of_memory();
  for (int i = 0; i < spec->input_count; i++) {
    if (i > 0 && !spec->inputs[i].node && tn_op_is_kind(spec->op, "Merge")) continue;
    TN_TRY(tn_edge_check(graph, spec->inputs[i]));
    dtypes[i] = tn_edge_port(spec->inputs[i])->dtype;
  }
  tn_status *err = tn_signature_imply(signature, (tn_dtype_list){dtypes, spec->input_count},
                                      &spec->attrs, &graph->arena);
  return err ? tn_node_error(err, spec->name, signature->name) : NULL;
}

tn_status *tn_graph_apply(tn_graph *graph, const tn_node_spec *spec, tn_node **out) {
  *out = NULL;
  tn_node_spec lasting = *spec;
  lasting.name = spec->name ? tn_arena_string(&graph->arena, tn_str_of(spec->name)) : NULL;
  if (!lasting.name) return tn_out_of_memory();
  TN_TRY(tn_attrs_copy(spec->attrs, &graph->arena, &lasting.attrs));
  TN_TRY(imply_attrs(graph, &lasting));
  return tn_graph_add(graph, &lasting, out);
}

void tn_graph_truncate(tn_graph *graph, int node_count) {
  if (node_count < graph->scoped_count) {
    tn_map_free(&graph->scopes);
    graph->scoped_count = 0;
  }
  if (node_count < graph->node_count) tn_map_free(&graph->last_numbers); /* Names come free. */
  while (graph->node_count > node_count) {
    tn_node *node = graph->nodes[--graph->node_count];
    disconnect(node);
    tn_map_remove(&graph->by_name, tn_str_of(node->name));
  }
}
