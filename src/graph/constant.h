/* Values that can be known without running a graph. They are worked out when first asked for. */
#ifndef TENON_GRAPH_CONSTANT_H
#define TENON_GRAPH_CONSTANT_H

#include "graph/graph.h"

/* The value, borrowed, if it is constant and small enough to matter to shapes; or NULL. */
const tn_tensor *tn_edge_constant(tn_edge edge);

/* The value, borrowed, if it is constant, whatever its size; or NULL. */
const tn_tensor *tn_edge_evaluate(tn_edge edge);

/* The elements of an integer vector as far as they are known, with -1 for the others. */
tn_status *tn_edge_spelled_shape(tn_edge edge, tn_shape *shape);

#endif
