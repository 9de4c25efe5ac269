#include "graph/infer.h"

#include "graph/body.h"
#include "graph/constant.h"

static tn_status *run_shape_function(tn_node *node) {
  tn_graph *graph = node->graph;
  tn_shape_function *infer = graph->hooks->shape_function(node->signature->name);
  if (!infer) return NULL;
  tn_infer context = {
      .attrs = node->attrs,
      .op_name = node->signature->name,
      .input_count = node->input_count,
      .output_count = node->output_count,
      .producer = graph->producer,
      .node = node,
  };
  graph->missed_constant = false;
  tn_status *err = infer(&context);
  while (context.must_repeat) {
    tn_status_free(err);
    context.must_repeat = false;
    err = infer(&context);
  }
  if (!err || !graph->missed_constant) return err;
  tn_status_free(err);
  graph->revision++; /* So that another try evaluates it again. */
  return tn_out_of_memory();
}

static tn_status *apply_recorded_shapes(tn_node *node, const tn_attr *shapes) {
  for (int i = 0; i < shapes->count && i < node->output_count; i++) {
    tn_shape shape = shapes->shapes[i];
    for (int axis = 0; axis < shape.rank; axis++) {
      if (shape.dims[axis] < 0) shape.dims[axis] = TN_UNKNOWN_DIM;
    }
    tn_status *err = tn_edge_refine((tn_edge){node, i}, &shape);
    if (err) return tn_annotate(err, "it records a wrong shape for output %d", i);
  }
  return NULL;
}

/* Exporters record the shapes that they inferred. A call that has them need not open its function,
 * which spares a SavedModel's loading most of its parsing. */
tn_status *tn_node_infer(tn_node *node) {
  if (!node->graph->hooks) return NULL;
  const tn_attr *recorded = tn_attr_list(node->attrs, "_output_shapes");
  bool is_recorded = recorded->kind == TN_ATTR_SHAPE;
  if (!tn_node_is_call(node)) {
    TN_TRY(run_shape_function(node));
  } else if (!is_recorded && node->output_count > 0) {
    TN_TRY(tn_call_infer(node));
  }
  return is_recorded ? apply_recorded_shapes(node, recorded) : NULL;
}

static tn_status *set_shape(tn_edge edge, const tn_shape *shape) {
  tn_port *port = tn_edge_port(edge);
  if (tn_shape_equal(port->shape, shape)) return NULL;
  const tn_shape *kept = &tn_scalar_shape;
  if (shape->rank != 0) kept = tn_arena_copy(&edge.node->graph->arena, shape, 1, sizeof *shape);
  if (!kept) return tn_out_of_memory();
  port->shape = kept;
  return NULL;
}

tn_status *tn_edge_refine(tn_edge edge, const tn_shape *shape) {
  tn_shape merged = *tn_edge_port(edge)->shape;
  TN_TRY(tn_shape_merge(&merged, shape));
  return set_shape(edge, &merged);
}

tn_status *tn_edge_set_content(tn_edge edge, const tn_content *content) {
  const tn_content *kept = NULL;
  if (content) kept = tn_arena_copy(&edge.node->graph->arena, content, 1, sizeof *content);
  if (content && !kept) return tn_out_of_memory();
  tn_edge_port(edge)->content = kept;
  return NULL;
}

/* NULL for a back edge that is not connected yet. */
static const tn_port *input_port(const tn_infer *c, int index) {
  if (index >= c->input_count || !c->node->inputs[index].node) return NULL;
  return tn_edge_port(c->node->inputs[index]);
}

const tn_shape *tn_infer_input(const tn_infer *c, int index) {
  const tn_port *port = input_port(c, index);
  if (!port) return &tn_unknown_shape;
  return c->learnt_shapes && c->learnt_shapes[index] ? c->learnt_shapes[index] : port->shape;
}

tn_dtype tn_infer_input_dtype(const tn_infer *c, int index) {
  return tn_dtype_base(c->node->input_dtypes[index]);
}

const tn_content *tn_infer_content(const tn_infer *c, int index) {
  const tn_port *port = input_port(c, index);
  return port ? port->content : NULL;
}

tn_status *tn_infer_check_rank(const tn_infer *c, int index, int least, int most) {
  const tn_shape *shape = tn_infer_input(c, index);
  if (shape->rank < 0 || (shape->rank >= least && shape->rank <= most)) return NULL;
  const char *bound = least == most ? "" : shape->rank < least ? "at least " : "at most ";
  return tn_invalid("input %d must have rank %s%d, but has shape %s", index, bound,
                    shape->rank < least ? least : most, tn_shape_text(shape).text);
}

tn_status *tn_infer_ranked(const tn_infer *c, int index, int rank, tn_shape *shape) {
  TN_TRY(tn_infer_check_rank(c, index, rank, rank));
  *shape = *tn_infer_input(c, index);
  return shape->rank < 0 ? tn_shape_of_unknown_dims(rank, shape) : NULL;
}

static void learn_shape(tn_infer *c, int index, const tn_shape *shape) {
  tn_graph *graph = c->node->graph;
  if (!c->learnt_shapes) {
    c->learnt_shapes = tn_arena_array(&graph->arena, (size_t)c->input_count, sizeof(tn_shape *));
  }
  const tn_shape *kept = tn_arena_copy(&graph->arena, shape, 1, sizeof *shape);
  if (!c->learnt_shapes || !kept) {
    graph->missed_constant = true;
    return;
  }
  c->learnt_shapes[index] = kept;
  c->must_repeat = true;
}

/* A constant can have a size that inference does not know, as Unique's result does. The shape
 * function's checks so far have then passed on too little, so it must start again. One that
 * contradicts its declared shape is not used at all. */
const tn_tensor *tn_infer_constant(tn_infer *c, int index) {
  if (!input_port(c, index)) return NULL;
  const tn_tensor *constant = tn_edge_constant(c->node->inputs[index]);
  const tn_shape *known = tn_infer_input(c, index);
  if (!constant || !tn_shape_compatible(&constant->shape, known)) return NULL;
  if (tn_shape_equal(&constant->shape, known)) return c->must_repeat ? NULL : constant;
  learn_shape(c, index, &constant->shape);
  return NULL;
}

tn_status *tn_infer_spelled_shape(tn_infer *c, int index, tn_shape *shape) {
  *shape = tn_unknown_shape;
  if (!input_port(c, index)) return NULL;
  TN_TRY(tn_infer_check_rank(c, index, 0, 1));
  if (tn_infer_input(c, index)->rank == 0) {
    const tn_tensor *scalar = tn_infer_constant(c, index);
    if (scalar && tn_tensor_int(scalar, 0) == TN_UNKNOWN_DIM) return NULL;
    return tn_invalid("input %d is a scalar, but a shape is a vector, or the constant -1", index);
  }
  TN_TRY(tn_edge_spelled_shape(c->node->inputs[index], shape));
  for (int i = 0; i < shape->rank; i++) {
    if (shape->dims[i] >= TN_UNKNOWN_DIM) continue;
    return tn_invalid("input %d spells %s, which is no shape", index, tn_shape_text(shape).text);
  }
  return NULL;
}

tn_status *tn_infer_set(tn_infer *c, int index, const tn_shape *shape) {
  return index < c->output_count ? set_shape((tn_edge){c->node, index}, shape) : NULL;
}

tn_status *tn_infer_set_content(tn_infer *c, int index, const tn_content *content) {
  return index < c->output_count ? tn_edge_set_content((tn_edge){c->node, index}, content) : NULL;
}

tn_status *tn_infer_unchanged(tn_infer *c) {
  c->node->outputs[0].shape = tn_infer_input(c, 0);
  c->node->outputs[0].content = tn_infer_content(c, 0);
  return NULL;
}

tn_status *tn_infer_scalars(tn_infer *c) {
  for (int i = 0; i < c->output_count; i++) c->node->outputs[i].shape = &tn_scalar_shape;
  return NULL;
}

tn_status *tn_infer_broadcast(tn_infer *c) {
  tn_shape shape;
  TN_TRY(tn_shape_broadcast(tn_infer_input(c, 0), tn_infer_input(c, 1), &shape));
  return tn_infer_set(c, 0, &shape);
}
