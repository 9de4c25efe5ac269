#include "autodiff/records.h"
#include "capi/graph.h"
#include "graph/body.h"
#include "ops/registry.h"
#include "tenon/tenon.h"

typedef struct gradient_call {
  const char *prefix;
  const TF_Output *given_targets;
  const TF_Output *given_seeds;
  const TF_Output *given_sources;
  int target_count;
  int source_count;
  TF_Output *gradients;
  TF_Output *rows;
  bool is_dense;

  tn_symbols targets;
  tn_symbols sources;
  tn_symbols seeds;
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

static TF_Output output_of(tn_value value) {
  return value ? tn_output_from(value->edge) : (TF_Output){NULL, -1};
}

static tn_status *add_gradients(tn_graph *graph, const gradient_call *call) {
  const char *prefix = call->prefix ? call->prefix : "gradients";
  bool is_taken = false;
  if (call->prefix) TN_TRY(tn_graph_has_scope(graph, prefix, &is_taken));
  if (is_taken) {
    return tn_invalid("the graph already has operations under the prefix '%s'; choose another",
                      prefix);
  }
  TN_TRY(tn_graph_unique_scope(graph, &prefix));
  tn_graph_builder builder = tn_graph_builder_of(graph, prefix, tn_op_find);
  tn_grad g = {.builder = &builder.builder};
  tn_gradient_request request = {tn_symbols_values(&call->targets), call->seeds.items,
                                 tn_symbols_values(&call->sources), call->is_dense};
  tn_gradient *found = tn_grad_scratch(&g, call->source_count, sizeof *found);
  tn_status *err = tn_graph_gradients(&g, &request, found);
  for (int i = 0; !err && i < call->source_count; i++) {
    call->gradients[i] = output_of(found[i].values);
    if (!call->is_dense) call->rows[i] = output_of(found[i].rows);
  }
  tn_grad_free(&g);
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
    if (!is_upstream[source->id]) {
      return tn_invalid("none of the outputs depends on '%s'", source->name);
    }
  }
  return NULL;
}

static tn_status *read_call(const tn_graph *graph, gradient_call *call) {
  TN_TRY(tn_require_array(call->gradients, call->source_count, "gradients"));
  if (!call->is_dense) TN_TRY(tn_require_array(call->rows, call->source_count, "rows"));
  TN_TRY(read_outputs(graph, call->given_targets, call->target_count, "outputs", &call->targets));
  TN_TRY(read_outputs(graph, call->given_sources, call->source_count, "inputs", &call->sources));
  if (!call->given_seeds) return NULL;
  return read_outputs(graph, call->given_seeds, call->target_count, "initial gradients",
                      &call->seeds);
}

static void differentiate(TF_Graph *g, gradient_call *call, TF_Status *status) {
  tn_graph *graph = tn_lock_graph(g, status);
  if (!graph) return;
  tn_graph_mark mark = tn_graph_mark_now(graph);
  tn_arena arena = {0};
  tn_status *err = read_call(graph, call);
  if (!err) err = check_connected(graph, call, &arena);
  if (!err) err = add_gradients(graph, call);
  tn_symbols_free(&call->targets);
  tn_symbols_free(&call->sources);
  tn_symbols_free(&call->seeds);
  tn_arena_free(&arena);
  if (err) tn_graph_revert(graph, mark);
  tn_unlock_graph(graph, err, status);
}

void TenonGraphAddSparseGradients(TF_Graph *graph, const char *prefix, const TF_Output *targets,
                                  const TF_Output *seeds, int num_targets, const TF_Output *sources,
                                  TF_Output *gradients, TF_Output *rows, int num_sources,
                                  TF_Status *status) {
  gradient_call call = {
      .prefix = prefix,
      .given_targets = targets,
      .given_seeds = seeds,
      .given_sources = sources,
      .target_count = num_targets,
      .source_count = num_sources,
      .gradients = gradients,
      .rows = rows,
  };
  differentiate(graph, &call, status);
}

void TF_AddGradientsWithPrefix(TF_Graph *g, const char *prefix, TF_Output *y, int ny, TF_Output *x,
                               int nx, TF_Output *dx, TF_Status *status, TF_Output *dy) {
  gradient_call call = {
      .prefix = prefix,
      .given_targets = y,
      .given_seeds = dx,
      .given_sources = x,
      .target_count = ny,
      .source_count = nx,
      .gradients = dy,
      .is_dense = true,
  };
  differentiate(g, &call, status);
}

void TF_AddGradients(TF_Graph *g, TF_Output *y, int ny, TF_Output *x, int nx, TF_Output *dx,
                     TF_Status *status, TF_Output *dy) {
  TF_AddGradientsWithPrefix(g, NULL, y, ny, x, nx, dx, status, dy);
}
