/* Ready-made input pipelines, built of ordinary dataset ops and functions, so that a graph that has
 * one also runs on TensorFlow. Each adds a OneShotIterator, and gives the IteratorGetNext that
 * reads it; on failure the graph is as it was. The caller holds the graph's lock. */
#ifndef TENON_RUNTIME_INPUT_PIPELINES_H
#define TENON_RUNTIME_INPUT_PIPELINES_H

#include "graph/graph.h"

/* The floats 42, 43 and 44. */
tn_status *tn_add_fake_pipeline(tn_graph *graph, tn_node **get_next);

/* Endless batches of pictures and labels. The pattern is matched when the iterator first runs. */
tn_status *tn_add_imagenet_pipeline(tn_graph *graph, const char *pattern, int batch_size,
                                    tn_node **get_next);

/* The same, from IDX files. Their headers are read now, since the graph depends on them. */
tn_status *tn_add_mnist_pipeline(tn_graph *graph, const char *folder, int batch_size,
                                 tn_node **get_next);

#endif
