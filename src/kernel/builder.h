/* Builders apply ops to symbols: a graph's builder adds nodes, and an eager one runs kernels.
 * Gradients, tapes and the unified API are all written once, against this. */
#ifndef TENON_KERNEL_BUILDER_H
#define TENON_KERNEL_BUILDER_H

#include "graph/graph.h"
#include "kernel/grad.h"

/* Symbols for the same value have the same id. */
typedef struct tn_symbol_id {
  uint64_t owner;
  int64_t index; /* Of a node's output. */
} tn_symbol_id;

/* An eager tensor, or an output of a node. A symbol with neither only stands for one that a tape
 * did not keep. Reference-counted. */
typedef struct tn_symbol {
  tn_object object;
  tn_symbol_id id;
  tn_dtype dtype;
  tn_tensor *tensor;
  tn_edge edge;       /* The symbol retains the graph. */
  tn_shape *shape;    /* Only where it has neither. */
  tn_status *failure; /* Why an asynchronous op gave it no tensor. */
} tn_symbol;

/* Takes over the reference to `tensor`, and releases it on failure. */
tn_status *tn_symbol_of_tensor(tn_tensor *tensor, tn_symbol **out);
tn_status *tn_symbol_of_edge(tn_edge edge, tn_symbol **out);

tn_status *tn_symbol_of_failure(tn_dtype dtype, const tn_status *failure, tn_symbol **out);

/* A stand-in that has the id, dtype and shape of an eager symbol, but not its elements. */
tn_status *tn_symbol_outline(const tn_symbol *symbol, tn_symbol **out);

/* Owns a reference to each item. Zeroed is empty and ready. */
typedef struct tn_symbols {
  tn_symbol **items;
  int count;
  size_t capacity;
} tn_symbols;

/* Takes over the reference, which may be NULL, and releases it on failure. */
tn_status *tn_symbols_push(tn_symbols *symbols, tn_symbol *symbol);
void tn_symbols_truncate(tn_symbols *symbols, int count);
void tn_symbols_free(tn_symbols *symbols);

static inline tn_values tn_symbols_values(const tn_symbols *symbols) {
  return (tn_values){symbols->items, symbols->count};
}

/* An op or a function, about to be applied. Attrs that the inputs imply may be left out. */
typedef struct tn_application {
  const char *op_name;
  const char *node_name; /* Optional. */
  tn_values inputs;
  tn_attrs attrs;
} tn_application;

typedef struct tn_builder tn_builder;
typedef const struct tn_op *tn_op_finder(const char *name);

/* Told of each op that a builder applies, with its completed attrs. */
typedef struct tn_observer {
  tn_status *(*observe)(struct tn_observer *observer, const tn_application *applied,
                        tn_values outputs);
  struct tn_observer *next;
} tn_observer;

struct tn_builder {
  /* Both append to `outputs`. `apply` ends by calling tn_builder_announce. */
  tn_status *(*apply)(tn_builder *builder, const tn_application *application, tn_symbols *outputs);
  tn_status *(*constant)(tn_builder *builder, const tn_tensor *tensor, tn_symbols *outputs);
  tn_op_finder *find_op;
  /* Holds the functions that may be called, and for a graph's builder the nodes. */
  tn_graph *graph;
  bool is_eager;
  tn_observer *observers;
};

tn_status *tn_builder_announce(tn_builder *builder, const tn_application *applied,
                               tn_values outputs);

typedef struct tn_graph_builder {
  tn_builder builder;
  const char *scope; /* Of the names that it makes up. */
} tn_graph_builder;

/* Borrows the graph and the scope. */
tn_graph_builder tn_graph_builder_of(tn_graph *graph, const char *scope, tn_op_finder *find_op);

/* What a gradient function sees. Zeroed apart from `builder`, it serves any code that emits ops. */
struct tn_grad {
  tn_builder *builder;
  tn_application forward;
  tn_values outputs;
  tn_value *upstreams; /* Per output; NULL where none arrives. */
  const bool *wanted;  /* Per input. */
  tn_value *gradients; /* Per input: the results. */
  tn_value *rows;      /* Per input: the rows that its gradient is of; NULL where it is dense. */
  tn_symbols held;     /* All that was emitted. */
  tn_arena scratch;
  tn_status *failure;
};

/* Makes a failure stick, unless one has already. Returns whether all is still well. */
bool tn_grad_note(tn_grad *g, tn_status *failure);
void tn_grad_free(tn_grad *g);

/* These give a value that lasts as long as `g`; NULL on failure, which has stuck. The first takes
 * NULL too. */
tn_value tn_grad_hold(tn_grad *g, tn_value value);
tn_value tn_grad_edge(tn_grad *g, tn_edge edge);

#endif
