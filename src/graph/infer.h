/* What a shape function is written against. Outputs start unknown. It fails only where the
 * reference's does, since its failure refuses the whole graph; kernels check everything again. */
#ifndef TENON_GRAPH_INFER_H
#define TENON_GRAPH_INFER_H

#include "graph/attr.h"

typedef struct tn_node tn_node;

/* What a resource or a variant holds: a variable's value, a list's elements. */
typedef struct tn_content {
  tn_dtype dtype;
  tn_shape shape;
} tn_content;

typedef struct tn_infer {
  tn_attrs attrs;
  const char *op_name;
  int input_count;
  int output_count;
  int producer; /* The graph's version: a few ops meant something else in old ones. */

  /* Private. */
  tn_node *node;
  const tn_shape **learnt_shapes; /* Per input, where a constant showed more than was inferred. */
  bool must_repeat;
} tn_infer;

typedef tn_status *tn_shape_function(tn_infer *c);

const tn_shape *tn_infer_input(const tn_infer *c, int index);
tn_dtype tn_infer_input_dtype(const tn_infer *c, int index);

/* An input's shape, which must have that rank; an unknown rank becomes so many unknown dims. */
tn_status *tn_infer_ranked(const tn_infer *c, int index, int rank, tn_shape *shape);

/* Fails if an input's rank is known and outside [least, most]. */
tn_status *tn_infer_check_rank(const tn_infer *c, int index, int least, int most);

/* An input's value, borrowed, or NULL if it is not a small constant. Its shape is exactly what
 * tn_infer_input has given all along, so checks of that hold for it. */
const tn_tensor *tn_infer_constant(tn_infer *c, int index);

/* The shape that an integer vector input spells, as far as it is known: through Shape, Pack,
 * ConcatV2, StridedSlice and Cast too. A -1, or a scalar -1, means unknown; less is an error. */
tn_status *tn_infer_spelled_shape(tn_infer *c, int index, tn_shape *shape);

/* What a resource or variant input holds, or NULL if nothing is known. */
const tn_content *tn_infer_content(const tn_infer *c, int index);

tn_status *tn_infer_set(tn_infer *c, int index, const tn_shape *shape);
tn_status *tn_infer_set_content(tn_infer *c, int index, const tn_content *content); /* Or NULL. */

/* Whole shape functions. */
tn_status *tn_infer_unchanged(tn_infer *c); /* Output 0 is like input 0, content included. */
tn_status *tn_infer_scalars(tn_infer *c);   /* Every output is a scalar. */
tn_status *tn_infer_broadcast(tn_infer *c); /* Output 0 is inputs 0 and 1 broadcast together. */

#endif
