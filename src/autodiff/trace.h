/* A function that is being made by applying ops to its parameters. Ops with state run in the order
 * of their applying, as they would eagerly. */
#ifndef TENON_AUTODIFF_TRACE_H
#define TENON_AUTODIFF_TRACE_H

#include "graph/body.h"
#include "kernel/builder.h"

typedef struct tn_trace {
  tn_observer orderer;
  tn_graph_builder graph_builder;
  tn_body body;
  tn_node *latest_effect;
} tn_trace;

/* The trace may call the functions of `library`, if that is given, and must not move. End it
 * whether or not this succeeds. */
tn_status *tn_trace_begin(tn_trace *trace, const tn_op_hooks *hooks, tn_op_finder *find_op,
                          const tn_library *library);
void tn_trace_end(tn_trace *trace);

static inline tn_builder *tn_trace_builder(tn_trace *trace) {
  return &trace->graph_builder.builder;
}

/* Appends a new parameter to `parameters`. `content` is optional. */
tn_status *tn_trace_parameter(tn_trace *trace, tn_dtype dtype, const tn_shape *shape,
                              const tn_content *content, tn_symbols *parameters);

/* The functions that it calls are in the library of the builder's graph. */
tn_status *tn_trace_finish(tn_trace *trace, const char *name, bool append_hash, tn_values results,
                           tn_function **out);

/* Adds a function, and all in `library` that it may call, to a builder's graph. */
tn_status *tn_builder_define(tn_builder *builder, tn_function *function, const tn_library *library);

#endif
