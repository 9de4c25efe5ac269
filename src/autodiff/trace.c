#include "autodiff/trace.h"

#include "base/lock.h"

static tn_status *order_effects(tn_observer *observer, const tn_application *applied,
                                tn_values outputs) {
  (void)outputs;
  tn_trace *trace = (tn_trace *)observer;
  tn_node *node = tn_graph_find(trace->body.graph, tn_str_of(applied->node_name));
  if (!node->signature->is_stateful) return NULL;
  if (trace->latest_effect) TN_TRY(tn_node_add_control(node, trace->latest_effect));
  trace->latest_effect = node;
  return NULL;
}

tn_status *tn_trace_begin(tn_trace *trace, const tn_op_hooks *hooks, tn_op_finder *find_op,
                          const tn_library *library) {
  *trace = (tn_trace){.orderer = {order_effects, NULL}};
  TN_TRY(tn_graph_new(hooks, &trace->body.graph));
  trace->graph_builder = tn_graph_builder_of(trace->body.graph, "", find_op);
  trace->graph_builder.builder.observers = &trace->orderer;
  return library ? tn_library_merge(&trace->body.graph->library, library) : NULL;
}

void tn_trace_end(tn_trace *trace) {
  tn_object_release(trace->body.graph);
  trace->body.graph = NULL;
}

tn_status *tn_trace_parameter(tn_trace *trace, tn_dtype dtype, const tn_shape *shape,
                              const tn_content *content, tn_symbols *parameters) {
  tn_body *body = &trace->body;
  tn_builder *builder = tn_trace_builder(trace);
  tn_application placeholder = {
      .op_name = "Placeholder",
      .node_name = "input",
      .attrs = TN_ATTRS(tn_type_attr("dtype", dtype), tn_shape_attr("shape", shape)),
  };
  TN_TRY(builder->apply(builder, &placeholder, parameters));
  if (!tn_arena_make_room(&body->graph->arena, &body->arguments, body->argument_count,
                          sizeof(tn_edge))) {
    return tn_out_of_memory();
  }
  tn_edge edge = parameters->items[parameters->count - 1]->edge;
  body->arguments[body->argument_count++] = edge;
  return tn_edge_set_content(edge, content);
}

tn_status *tn_trace_finish(tn_trace *trace, const char *name, bool append_hash, tn_values results,
                           tn_function **out) {
  *out = NULL;
  tn_body body = trace->body;
  body.results = tn_arena_array(&body.graph->arena, (size_t)results.count, sizeof(tn_edge));
  if (!body.results) return tn_out_of_memory();
  for (; body.result_count < results.count; body.result_count++) {
    const tn_symbol *result = results.items[body.result_count];
    if (!result || !result->edge.node || result->edge.node->graph != body.graph) {
      return tn_invalid("output %d was not made in this trace", body.result_count);
    }
    body.results[body.result_count] = result->edge;
  }
  body.control_results = &trace->latest_effect;
  body.control_result_count = trace->latest_effect != NULL;
  return tn_body_to_function(&body, &(tn_function_spec){.name = name, .append_hash = append_hash},
                             out);
}

tn_status *tn_builder_define(tn_builder *builder, tn_function *function,
                             const tn_library *library) {
  tn_graph *graph = builder->graph;
  tn_lock(&graph->lock);
  tn_status *err = tn_library_merge(&graph->library, library);
  if (!err) err = tn_library_add(&graph->library, function);
  tn_unlock(&graph->lock);
  return err;
}
