/* NodeDefs, which name their inputs: the form that nodes have in GraphDefs and FunctionDefs. */
#ifndef TENON_GRAPH_NODE_DEF_H
#define TENON_GRAPH_NODE_DEF_H

#include "graph/graph.h"

enum { TN_NODE_NAME = 1, TN_NODE_OP, TN_NODE_INPUT, TN_NODE_DEVICE, TN_NODE_ATTR };

typedef struct tn_node_def {
  const char *name;
  const char *device;
  tn_str op;
  tn_attrs attrs;
  tn_str other_fields;
  tn_str *inputs; /* Data inputs, then control inputs, which start with '^'. */
  int input_count;
  tn_node *node; /* What it became. */
} tn_node_def;

typedef struct tn_node_defs {
  tn_node_def *items;
  int count;
  tn_map by_name;
  tn_arena scratch;
} tn_node_defs;

/* Decodes the NodeDefs that are field `number` of a message. What a node keeps goes into `arena`
 * or points into the message. Free `defs`, which starts zeroed, whether or not this succeeds. */
tn_status *tn_node_defs_decode(tn_str message, uint32_t number, tn_arena *arena,
                               tn_node_defs *defs);
void tn_node_defs_free(tn_node_defs *defs);

/* The NodeDef that an input comes from, or NULL. */
tn_node_def *tn_node_defs_source(const tn_node_defs *defs, tn_str input);

/* Whether an input is a loop's way back, from a NextIteration to a Merge. */
bool tn_is_back_edge(const tn_node_def *source, const tn_node_def *consumer);

/* Calls `visit` on each NodeDef after its sources, back edges aside, and otherwise in the order of
 * the file. An input for which the optional `is_external` says so has no source. Fails on a cycle.
 */
typedef struct tn_node_def_walk {
  tn_status *(*visit)(void *context, tn_node_def *def);
  bool (*is_external)(void *context, tn_str input);
  void *context;
} tn_node_def_walk;

tn_status *tn_node_defs_walk(tn_node_defs *defs, tn_node_def_walk walk);

/* Appends the fields of a NodeDef. */
void tn_node_encode(const tn_node *node, tn_bytes *out);

/* The fields that follow the inputs. */
void tn_node_encode_details(const tn_node *node, tn_bytes *out);

#endif
