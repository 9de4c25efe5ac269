/* TF_Graph, TF_Operation and TF_Output are the graph layer's own types under other names. */
#ifndef TENON_CAPI_GRAPH_H
#define TENON_CAPI_GRAPH_H

#include "capi/status.h"
#include "graph/graph.h"

_Static_assert(sizeof(TF_Output) == sizeof(tn_edge), "arrays of them are passed on as they are");

struct TF_Function {
  tn_function *function; /* Replaced when an attr is set. */
};

static inline tn_graph *tn_graph_from(const TF_Graph *graph) {
  return (tn_graph *)graph;
}

static inline tn_node *tn_node_from(const TF_Operation *operation) {
  return (tn_node *)operation;
}

static inline tn_edge tn_edge_from(TF_Output output) {
  return (tn_edge){tn_node_from(output.oper), output.index};
}

static inline TF_Output tn_output_from(tn_edge edge) {
  return (TF_Output){(TF_Operation *)edge.node, edge.index};
}

/* Locks the graph and gives it; or, if it is NULL, reports that and gives NULL. */
tn_graph *tn_lock_graph(const TF_Graph *graph, TF_Status *status);

/* Unlocks it, and reports the outcome as tn_report does. */
bool tn_unlock_graph(tn_graph *graph, tn_status *outcome, TF_Status *status);

/* Takes over the reference, and releases it on failure. */
tn_status *tn_give_function(tn_function *function, TF_Function **out);

#endif
