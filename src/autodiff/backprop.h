/* Reverse-mode differentiation, over a list of the ops that were applied. A tape writes that list
 * as it goes; for a graph, it is read off the nodes. */
#ifndef TENON_AUTODIFF_BACKPROP_H
#define TENON_AUTODIFF_BACKPROP_H

#include "kernel/builder.h"

typedef struct tn_record {
  tn_application op;
  tn_values outputs;
  /* Optional: takes the place of the op's own gradient. */
  tn_status *(*gradient)(tn_grad *g, const void *context);
  const void *context;
} tn_record;

/* The gradient of the sum of `targets`, each weighted by its seed, with respect to each source. */
typedef struct tn_gradient_request {
  tn_values targets;
  const tn_value *seeds; /* Optional, as is each item: ones by default. */
  tn_values sources;
} tn_gradient_request;

/* `records` are in the order of their applying. Appends a gradient for each source, NULL where none
 * reaches it. */
tn_status *tn_backprop(tn_builder *builder, const tn_record *records, int record_count,
                       const tn_gradient_request *request, tn_symbols *gradients);

/* The same, for values of the builder's own graph. */
tn_status *tn_graph_gradients(tn_builder *builder, const tn_gradient_request *request,
                              tn_symbols *gradients);

/* The dtypes that carry gradients. */
#define TN_DIFFERENTIABLE (TN_FLOATS | TN_COMPLEXES | TN_TYPE(TN_RESOURCE) | TN_TYPE(TN_VARIANT))

static inline tn_str tn_symbol_key(const tn_symbol *symbol) {
  return (tn_str){(const char *)&symbol->id, sizeof symbol->id};
}

#endif
