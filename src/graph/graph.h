/* Graphs. Nodes are only ever added, and all that they point to lasts as long as the graph: a
 * change replaces an array instead of writing to it, so plans may borrow attrs. The caller holds
 * `lock` around everything here, unless it alone knows the graph. */
#ifndef TENON_GRAPH_GRAPH_H
#define TENON_GRAPH_GRAPH_H

#include <pthread.h>

#include "graph/infer.h"
#include "graph/library.h"

enum { TN_GRAPH_VERSION = 2129, TN_CONTROL = -1 };

typedef struct tn_graph tn_graph;

/* An output of a node, or with index TN_CONTROL the node itself. Laid out as TF_Output. */
typedef struct tn_edge {
  tn_node *node;
  int index;
} tn_edge;

/* What is known of an output before anything runs. */
typedef struct tn_port {
  tn_dtype dtype;
  const tn_shape *shape;
  const tn_content *content; /* Optional. */
  tn_tensor *constant;       /* Once evaluated; see graph/constant.h. */
} tn_port;

/* A consumer of a node. */
typedef struct tn_use {
  tn_node *consumer;
  int input; /* Or TN_CONTROL. */
  struct tn_use *next;
} tn_use;

struct tn_node {
  tn_graph *graph;
  int id; /* The index in graph->nodes. */
  const char *name;
  const char *device;
  const tn_signature *signature;
  const tn_function *function; /* If the op is a function. */
  tn_attrs attrs;              /* Completed. */
  tn_attrs ignored_attrs;      /* Those that its op does not have; kept for callers and export. */
  tn_edge *inputs;             /* A back edge's node is NULL until it is connected. */
  const tn_dtype *input_dtypes;
  int input_count;
  tn_node **controls;
  int control_count;
  tn_port *outputs;
  int output_count;
  tn_use *uses;             /* Latest first. */
  tn_str other_fields;      /* Of its NodeDef, encoded, for export. */
  uint64_t evaluated_at;    /* The revision at which it was last tried as a constant. */
  bool has_unchecked_attrs; /* A caller changed them; see tn_node_recheck. */
};

/* What a graph needs to know of ops, which are defined in a later layer. */
typedef struct tn_op_hooks {
  tn_shape_function *(*shape_function)(const char *op_name); /* May give NULL. */
  bool (*is_pure)(const char *op_name);
  tn_status *(*evaluate)(const tn_node *node, tn_tensor *const *inputs, tn_tensor **outputs);
} tn_op_hooks;

struct tn_graph {
  tn_object object;
  pthread_mutex_t lock;     /* Recursive. */
  const tn_op_hooks *hooks; /* NULL for no shape inference. */
  tn_arena arena;
  tn_node **nodes;
  int node_count;
  tn_map by_name;
  tn_map scopes; /* Of the first `scoped_count` nodes; made when they are asked for. */
  int scoped_count;
  tn_map last_numbers; /* What tn_graph_fresh_name last put after each name that was taken. */
  tn_library library;
  const tn_library *outer_library; /* Optional: searched after its own. */
  uint64_t revision;               /* Changes when what is known of a node does. */

  int call_depth;        /* Of a body that is made to infer a call's shapes. */
  tn_graph *outermost;   /* Of such a body. */
  size_t inferred_bytes; /* Of the functions that were opened from inside such bodies. */
  bool has_constants;    /* Some port has a `constant`. */
  bool missed_constant;  /* For want of memory, during the present inference. */

  int producer;
  int min_consumer;
  tn_str version_fields; /* The rest of the VersionDef, and of the GraphDef, for export. */
  tn_str other_fields;

  struct tn_former_node *former_nodes; /* As they were before tn_node_extend; latest first. */
  struct tn_loop *loop; /* Of the condition of a loop that is being built: that loop. */
};

/* Release it by tn_object_release. */
tn_status *tn_graph_new(const tn_op_hooks *hooks, tn_graph **out);

tn_node *tn_graph_find(const tn_graph *graph, tn_str name);

/* Finds "node", "node:1" or "^node"; fails with TN_NOT_FOUND. */
tn_status *tn_graph_find_edge(const tn_graph *graph, tn_str name, tn_edge *edge);

/* Splits such a name, returning the node's part. */
tn_str tn_edge_name_parse(tn_str name, int *index);

/* Finds a function of the graph, or else an op. `function` is set to NULL for an op. */
tn_status *tn_graph_find_op(const tn_graph *graph, tn_str name, const tn_signature **signature,
                            const tn_function **function);

typedef struct tn_node_spec {
  /* These must last as long as the graph. */
  const char *name;
  const char *device; /* Optional. */
  tn_attrs attrs;
  tn_str other_fields;

  tn_str op;
  const tn_edge *inputs;
  int input_count;
  tn_node *const *controls;
  int control_count;
} tn_node_spec;

/* Checks the name, attrs, dtypes and shapes, and adds the node; or fails, and adds nothing. */
tn_status *tn_graph_add(tn_graph *graph, const tn_node_spec *spec, tn_node **out);

/* The same, for a spec whose name and attrs are temporary and whose inputs imply some attrs. */
tn_status *tn_graph_apply(tn_graph *graph, const tn_node_spec *spec, tn_node **out);

/* Undoes the additions since the graph had `node_count` nodes. No older node may use them. */
void tn_graph_truncate(tn_graph *graph, int node_count);

typedef struct tn_graph_mark {
  int node_count;
  int function_count;
  const struct tn_former_node *former_nodes;
} tn_graph_mark;

/* Reverting undoes the nodes, functions and extensions that were added since the mark was made. */
tn_graph_mark tn_graph_mark_now(const tn_graph *graph);
void tn_graph_revert(tn_graph *graph, tn_graph_mark mark);

/* "scope/base", with "_1", "_2"... added if need be. NULL without memory. */
const char *tn_graph_fresh_name(tn_graph *graph, const char *scope, const char *base);

/* Finds whether a node is named `scope`, or has a name that starts with "scope/". */
tn_status *tn_graph_has_scope(tn_graph *graph, const char *scope, bool *has);

/* Adds "_1", "_2"... to a scope, if the graph has it already. */
tn_status *tn_graph_unique_scope(tn_graph *graph, const char **scope);

bool tn_node_name_is_valid(tn_str name);

/* Fails unless the edge is an output of a node of this graph. */
tn_status *tn_edge_check(const tn_graph *graph, tn_edge edge);

static inline bool tn_edge_equal(tn_edge a, tn_edge b) {
  return a.node == b.node && a.index == b.index;
}

static inline tn_port *tn_edge_port(tn_edge edge) {
  return &edge.node->outputs[edge.index];
}

static inline bool tn_node_is(const tn_node *node, const char *op_name) {
  return tn_same(node->signature->name, op_name);
}

/* Whether `op_name` is `base` or its Ref version, as RefMerge is of Merge. */
bool tn_op_is_kind(tn_str op_name, const char *base);

/* Puts the frame that the attrs of an Enter name under a prefix, unless that is empty. */
tn_status *tn_prefix_frame(const char *prefix, tn_attrs *attrs, tn_arena *arena);

/* Consumes a failure and names the node in it. */
TN_FAILS tn_status *tn_node_error(tn_status *failure, const char *name, const char *op_name);

tn_status *tn_node_set_input(tn_node *node, int input, tn_edge source);

/* More inputs and outputs, for a node that calls functions. */
typedef struct tn_extension {
  const tn_edge *inputs;
  int input_count;
  const int64_t *output_dtypes;
  int output_count;
  tn_attrs attrs;              /* All of the node's; they must last as long as the graph. */
  const tn_function *function; /* Optional: takes the place of the function that is its op. */
} tn_extension;

/* The node's edges stay valid, and must keep their values. */
tn_status *tn_node_extend(tn_node *node, const tn_extension *extension);

/* Gives a While node one more input, and the matching output. The caller sees to its attrs. */
tn_status *tn_while_add_variable(tn_node *node, tn_edge source);
tn_status *tn_node_add_control(tn_node *node, tn_node *control);
void tn_node_clear_controls(tn_node *node);

/* Checks attrs that were changed after the node was added: they must still fit its edges. */
tn_status *tn_node_recheck(tn_node *node);

/* After a change to a node, what was evaluated may be wrong. */
void tn_graph_forget_constants(tn_graph *graph);

/* Whether it is a function, or an op that just calls one. */
bool tn_node_is_call(const tn_node *node);
tn_func_ref tn_node_callee(const tn_node *call);

/* Runs the node's shape function. */
tn_status *tn_node_infer(tn_node *node);

/* Adds to what is known of an output's shape, or fails if that contradicts it. */
tn_status *tn_edge_refine(tn_edge edge, const tn_shape *shape);
tn_status *tn_edge_set_content(tn_edge edge, const tn_content *content);

#endif
