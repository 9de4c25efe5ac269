/* The records for backpropagation, read off a graph. A TF1 loop is one record. */
#ifndef TENON_AUTODIFF_RECORDS_H
#define TENON_AUTODIFF_RECORDS_H

#include "autodiff/backprop.h"

/* Zeroed is empty and ready. */
typedef struct tn_records {
  tn_record *items; /* Each comes after those that it depends on. */
  int count;
  size_t capacity;
  tn_grad holder;
} tn_records;

/* Reads what `roots` depend on; if they are in the body of a TF1 loop, back to its start. */
tn_status *tn_records_read(tn_records *records, tn_values roots, bool is_loop_body);
void tn_records_free(tn_records *records);

/* tn_backprop for values of a graph: the one that `g` adds to, or one that it captures from. */
tn_status *tn_graph_gradients(tn_grad *g, const tn_gradient_request *request,
                              tn_gradient *gradients);

#endif
