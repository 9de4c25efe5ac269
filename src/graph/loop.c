#include "graph/loop.h"

#include "graph/graph_def.h"

static void destroy_loop(tn_object *object) {
  tn_loop *loop = (tn_loop *)object;
  tn_object_release(loop->condition.graph);
  tn_object_release(loop->body.graph);
  tn_arena_free(&loop->arena);
}

static tn_status *start_body(tn_loop *loop, const char *stem, int result_count, tn_body *body) {
  TN_TRY(tn_graph_new(loop->parent->hooks, &body->graph));
  TN_TRY(tn_library_merge(&body->graph->library, &loop->parent->library));
  body->arguments = tn_arena_array(&loop->arena, (size_t)loop->count, sizeof(tn_edge));
  body->results = tn_arena_array(&loop->arena, (size_t)result_count, sizeof(tn_edge));
  if (!body->arguments || !body->results) return tn_out_of_memory();
  body->argument_count = loop->count;
  body->result_count = result_count;
  for (int i = 0; i < loop->count; i++) {
    const tn_port *input = tn_edge_port(loop->inputs[i]);
    tn_node_spec spec = {
        .name = tn_arena_printf(&loop->arena, "%s%d", stem, i),
        .op = tn_str_of("Placeholder"),
        .attrs = TN_ATTRS(tn_type_attr("dtype", tn_dtype_base(input->dtype))),
    };
    TN_TRY(tn_graph_apply(body->graph, &spec, &body->arguments[i].node));
    TN_TRY(tn_edge_set_content(body->arguments[i], input->content));
  }
  return NULL;
}

static tn_status *start_loop(tn_loop *loop, const tn_edge *inputs) {
  if (loop->count < 1) return tn_invalid("a loop needs at least one variable");
  for (int i = 0; i < loop->count; i++) TN_TRY(tn_edge_check(loop->parent, inputs[i]));
  loop->inputs = tn_arena_copy(&loop->arena, inputs, (size_t)loop->count, sizeof *inputs);
  loop->exits = tn_arena_array(&loop->arena, (size_t)loop->count, sizeof *inputs);
  if (!loop->inputs || !loop->exits) return tn_out_of_memory();
  TN_TRY(start_body(loop, "cond_input", 1, &loop->condition));
  loop->condition.graph->loop = loop;
  return start_body(loop, "body_input", loop->count, &loop->body);
}

tn_status *tn_loop_new(tn_graph *parent, const tn_edge *inputs, int count, tn_loop **out) {
  static const tn_class loop_class = {"loop", sizeof(tn_loop), destroy_loop, NULL};
  tn_loop *loop = *out = tn_object_new(&loop_class);
  if (!loop) return tn_out_of_memory();
  loop->parent = parent;
  loop->count = count;
  tn_status *err = start_loop(loop, inputs);
  if (err) {
    tn_object_release(loop);
    *out = NULL;
  }
  return err;
}

typedef struct loop_builder {
  tn_loop *loop;
  const char *name;
  tn_edge *merges; /* These three have one for each variable. */
  tn_edge *switches;
  tn_edge *values;
} loop_builder;

static tn_status *add(loop_builder *b, const char *op_name, const tn_edge *inputs, int count,
                      tn_attrs attrs, tn_edge *result) {
  tn_graph *graph = b->loop->parent;
  tn_node_spec spec = {
      .name = tn_graph_fresh_name(graph, b->name, op_name),
      .attrs = attrs,
      .op = tn_str_of(op_name),
      .inputs = inputs,
      .input_count = count,
  };
  tn_node *node;
  TN_TRY(tn_graph_apply(graph, &spec, &node));
  *result = (tn_edge){node, 0};
  return NULL;
}

/* Copies a body into the parent, on `arguments`. `pivot` holds its constants inside the loop. */
static tn_status *copy_body(loop_builder *b, const tn_body *body, const char *part,
                            const tn_edge *arguments, tn_node *pivot, tn_edge *results) {
  tn_arena *arena = &b->loop->arena;
  tn_import_options options = {
      .prefix = tn_arena_path(arena, b->name, tn_str_of(part)),
      .mappings = tn_arena_array(arena, (size_t)body->argument_count, sizeof(tn_input_mapping)),
      .mapping_count = body->argument_count,
      .controls = &pivot,
      .control_count = 1,
      .returns = tn_arena_array(arena, (size_t)body->result_count, sizeof(tn_named_edge)),
      .return_count = body->result_count,
  };
  if (!options.prefix || !options.mappings || !options.returns) return tn_out_of_memory();
  for (int i = 0; i < body->argument_count; i++) {
    options.mappings[i] = (tn_input_mapping){{body->arguments[i].node->name, 0}, arguments[i]};
  }
  for (int i = 0; i < body->result_count; i++) {
    tn_status *err = tn_edge_check(body->graph, body->results[i]);
    if (err) return tn_annotate(tn_recode(err, TN_INVALID_ARGUMENT), "%s output %d", part, i);
    options.returns[i] = (tn_named_edge){body->results[i].node->name, body->results[i].index};
  }
  tn_bytes graph_def = {0};
  tn_graph_encode(body->graph, &graph_def);
  tn_status *err = tn_bytes_check(&graph_def);
  if (!err) {
    err = tn_graph_import(b->loop->parent, tn_bytes_str(&graph_def), &options,
                          (tn_import_results){.returned = results});
  }
  tn_bytes_free(&graph_def);
  return err;
}

static tn_status *add_head(loop_builder *b) {
  const tn_loop *loop = b->loop;
  for (int i = 0; i < loop->count; i++) {
    tn_edge ways[2] = {0}; /* In, and later back. */
    TN_TRY(add(b, "Enter", &loop->inputs[i], 1, TN_ATTRS(tn_string_attr("frame_name", b->name)),
               ways));
    TN_TRY(add(b, "Merge", ways, 2, TN_NO_ATTRS, &b->merges[i]));
  }
  tn_edge condition;
  TN_TRY(copy_body(b, &loop->condition, "cond", b->merges, b->merges[0].node, &condition));
  TN_TRY(add(b, "LoopCond", &condition, 1, TN_NO_ATTRS, &condition));
  for (int i = 0; i < loop->count; i++) {
    TN_TRY(add(b, "Switch", (tn_edge[]){b->merges[i], condition}, 2, TN_NO_ATTRS, &b->switches[i]));
    b->values[i] = (tn_edge){b->switches[i].node, 1};
  }
  return NULL;
}

static tn_status *add_tail(loop_builder *b) {
  tn_loop *loop = b->loop;
  tn_edge pivot; /* A Switch is live on both its ways; this is live only on the way in. */
  TN_TRY(add(b, "Identity", &b->values[0], 1, TN_NO_ATTRS, &pivot));
  TN_TRY(copy_body(b, &loop->body, "body", b->values, pivot.node, b->values));
  for (int i = 0; i < loop->count; i++) {
    tn_edge next;
    TN_TRY(add(b, "NextIteration", &b->values[i], 1, TN_NO_ATTRS, &next));
    TN_TRY(tn_node_set_input(b->merges[i].node, 1, next));
    TN_TRY(add(b, "Exit", &b->switches[i], 1, TN_NO_ATTRS, &loop->exits[i]));
  }
  return NULL;
}

static tn_status *build(loop_builder *b, const char *name) {
  tn_loop *loop = b->loop;
  size_t count = (size_t)loop->count;
  b->merges = tn_arena_array(&loop->arena, 3 * count, sizeof(tn_edge));
  b->name = tn_arena_string(&loop->parent->arena, tn_str_of(name));
  if (!b->merges || !b->name) return tn_out_of_memory();
  b->switches = b->merges + count;
  b->values = b->switches + count;
  TN_TRY(tn_graph_unique_scope(loop->parent, &b->name));
  TN_TRY(add_head(b));
  return add_tail(b);
}

tn_status *tn_loop_build(tn_loop *loop, const char *name) {
  int node_count = loop->parent->node_count;
  loop_builder b = {.loop = loop};
  tn_status *err = build(&b, name);
  if (!err) return NULL;
  tn_graph_truncate(loop->parent, node_count);
  return tn_annotate(err, "loop '%s'", name);
}
