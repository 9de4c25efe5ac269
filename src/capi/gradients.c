#include "autodiff/backprop.h"
#include "capi/graph.h"
#include "graph/body.h"
#include "ops/registry.h"

typedef struct gradient_call {
  tn_symbols targets;
  tn_symbols sources;
  tn_symbols seeds;
  tn_symbols gradients;
} gradient_call;

static tn_status *read_outputs(const tn_graph *graph, const TF_Output *outputs, int count,
                               const char *what, tn_symbols *symbols) {
  TN_TRY(tn_require_array(outputs, count, what));
  for (int i = 0; i < count; i++) {
    tn_symbol *symbol;
    tn_status *err = tn_edge_check(graph, tn_edge_from(outputs[i]));
    if (err) return tn_annotate(err, "item %d of the %s", i, what);
    TN_TRY(tn_symbol_of_edge(tn_edge_from(outputs[i]), &symbol));
    TN_TRY(tn_symbols_push(symbols, symbol));
  }
  return NULL;
}

static tn_status *add_gradients(tn_graph *graph, const char *prefix, gradient_call *call) {
  if (prefix && tn_graph_has_scope(graph, prefix)) {
    return tn_invalid("the graph already has operations under the prefix '%s'; choose another",
                      prefix);
  }
  if (!prefix) prefix = "gradients";
  TN_TRY(tn_graph_unique_scope(graph, &prefix));
  tn_graph_builder builder = tn_graph_builder_of(graph, prefix, tn_op_find);
  tn_gradient_request request = {tn_symbols_values(&call->targets), call->seeds.items,
                                 tn_symbols_values(&call->sources)};
  tn_status *err = tn_graph_gradients(&builder.builder, &request, &call->gradients);
  tn_graph_builder_free(&builder);
  return err;
}

/* No gradient is an error only where there is no path at all. */
static tn_status *check_connected(const tn_graph *graph, const gradient_call *call,
                                  tn_arena *arena) {
  tn_body all = {.graph = (tn_graph *)graph, .result_count = call->targets.count};
  all.results = tn_arena_array(arena, (size_t)all.result_count, sizeof(tn_edge));
  bool *is_upstream = tn_arena_array(arena, (size_t)graph->node_count, sizeof(bool));
  if (!all.results || !is_upstream) return tn_out_of_memory();
  for (int i = 0; i < all.result_count; i++) all.results[i] = call->targets.items[i]->edge;
  tn_node **nodes;
  int count;
  TN_TRY(tn_body_needed_nodes(&all, arena, &nodes, &count));
  for (int i = 0; i < count; i++) is_upstream[nodes[i]->id] = true;
  for (int i = 0; i < call->sources.count; i++) {
    const tn_node *source = call->sources.items[i]->edge.node;
    if (!is_upstream[source->id])
      return tn_invalid("none of the outputs depends on '%s'", source->name);
  }
  return NULL;
}

void TF_AddGradientsWithPrefix(TF_Graph *g, const char *prefix, TF_Output *y, int ny, TF_Output *x,
                               int nx, TF_Output *dx, TF_Status *status, TF_Output *dy) {
  tn_graph *graph = tn_lock_graph(g, status);
  if (!graph) return;
  int node_count = graph->node_count;
  gradient_call call = {0};
  tn_arena arena = {0};
  tn_status *err = tn_require_array(dy, nx, "gradients");
  if (!err) err = read_outputs(graph, y, ny, "outputs", &call.targets);
  if (!err) err = read_outputs(graph, x, nx, "inputs", &call.sources);
  if (!err && dx) err = read_outputs(graph, dx, ny, "initial gradients", &call.seeds);
  if (!err) err = check_connected(graph, &call, &arena);
  if (!err) err = add_gradients(graph, prefix, &call);
  for (int i = 0; !err && i < nx; i++) {
    const tn_symbol *gradient = call.gradients.items[i];
    dy[i] = gradient ? tn_output_from(gradient->edge) : (TF_Output){NULL, -1};
  }
  tn_symbols_free(&call.targets);
  tn_symbols_free(&call.sources);
  tn_symbols_free(&call.seeds);
  tn_symbols_free(&call.gradients);
  tn_arena_free(&arena);
  if (err) tn_graph_truncate(graph, node_count);
  tn_unlock_graph(graph, err, status);
}

void TF_AddGradients(TF_Graph *g, TF_Output *y, int ny, TF_Output *x, int nx, TF_Output *dx,
                     TF_Status *status, TF_Output *dy) {
  TF_AddGradientsWithPrefix(g, NULL, y, ny, x, nx, dx, status, dy);
}
