#include "autodiff/backward.h"

#include "autodiff/backprop.h"

/* Up to this size, a constant is copied rather than handed over. */
enum { MOST_COPIED_BYTES = 256 };

tn_grad *tn_emitter_begin(tn_emitter *emitter, tn_graph *graph, const tn_grad *like) {
  emitter->graph_builder = tn_graph_builder_of(graph, tn_grad_source(like), like->builder->find_op);
  emitter->grad = (tn_grad){.builder = &emitter->graph_builder.builder};
  return &emitter->grad;
}

static tn_status *end_grad(tn_grad *g, tn_status *err) {
  if (!err) err = tn_grad_status(g);
  tn_grad_free(g);
  return err;
}

tn_status *tn_emitter_end(tn_emitter *emitter, tn_status *err) {
  return end_grad(&emitter->grad, err);
}

tn_value tn_emit_parameter(tn_grad *e, tn_dtype dtype) {
  return tn_emit(e, "Placeholder", (tn_values){0}, TN_ATTRS(tn_type_attr("dtype", dtype)));
}

tn_value tn_anchored(tn_grad *e, tn_value value, tn_node *anchor) {
  if (value && anchor) tn_grad_note(e, tn_node_add_control(value->edge.node, anchor));
  return value;
}

tn_value tn_emit_empty_list(tn_grad *e, tn_dtype dtype, tn_node *anchor) {
  tn_value unknown = tn_anchored(e, tn_emit_int(e, -1), anchor);
  return tn_emit(e, "EmptyTensorList", TN_VALUES(unknown, unknown),
                 TN_ATTRS(tn_type_attr("element_dtype", dtype)));
}

tn_value tn_emit_filler(tn_grad *e, tn_dtype dtype, tn_node *anchor) {
  if (dtype == TN_VARIANT) return tn_emit_empty_list(e, TN_FLOAT, anchor);
  if (dtype != TN_RESOURCE) return tn_anchored(e, tn_emit_scalar(e, dtype, 0), anchor);
  tn_attrs attrs =
      TN_ATTRS(tn_type_attr("dtype", TN_FLOAT), tn_shape_attr("shape", &tn_scalar_shape),
               tn_string_attr("shared_name", "gradient_filler"));
  return tn_anchored(e, tn_emit(e, "VarHandleOp", (tn_values){0}, attrs), anchor);
}

/* Capturing. A dead value cannot be handed over, so one in a TF1 branch is merged with a filler for
 * the runs that do not take the branch, and on the other side is put back behind its Switches. */

static tn_value stand_in(tn_backward *b, tn_edge edge);

static tn_value emit_always_live(tn_grad *e, tn_value value, const tn_branch *branch) {
  if (value && tn_dtype_is_ref(tn_edge_port(value->edge)->dtype)) {
    value = tn_emit1(e, "Identity", value);
  }
  for (; value && branch; branch = branch->outer) {
    tn_value filler = tn_emit_filler(e, value->dtype, branch->predicate.node);
    tn_value predicate = tn_grad_edge(e, branch->predicate);
    value = tn_emit2(e, "Merge", value, tn_emit_side(e, filler, predicate, !branch->side));
  }
  return value;
}

static tn_value emit_in_branch(tn_backward *b, tn_value value, const tn_branch *branch) {
  if (!branch) return value;
  value = emit_in_branch(b, value, branch->outer);
  return tn_emit_side(&b->captures, value, stand_in(b, branch->predicate), branch->side);
}

static bool is_small_constant(const tn_node *node) {
  const tn_attr *value = tn_node_is(node, "Const") ? tn_attr_find(node->attrs, "value") : NULL;
  return value && value->string.size <= MOST_COPIED_BYTES;
}

static tn_value capture(tn_backward *b, tn_value value) {
  tn_grad *e = &b->captures, *forward = &b->forward.grad;
  const tn_node *node = value->edge.node;
  const tn_branch *branch;
  if (!tn_grad_note(e, tn_branch_of(&b->branches, value->edge, &branch))) return NULL;
  if (tn_is_branch_switch(node)) {
    tn_value data = stand_in(b, node->inputs[0]);
    return tn_emit_side(e, data, stand_in(b, node->inputs[1]), value->edge.index);
  }
  if (is_small_constant(node)) {
    return emit_in_branch(b, tn_emit(e, "Const", (tn_values){0}, node->attrs), branch);
  }
  tn_value live = emit_always_live(forward, value, branch);
  if (!tn_grad_note(e, tn_grad_status(forward))) return NULL;
  return emit_in_branch(b, b->receive(b, e, live), branch);
}

/* What stands for a forward value in the backward function; made on first use. */
static tn_value stand_in(tn_backward *b, tn_edge edge) {
  tn_grad *e = &b->captures;
  tn_value value = tn_grad_edge(e, tn_edge_origin(edge));
  if (!value) return NULL;
  void *known = tn_map_get(&b->stand_ins, tn_symbol_key(value));
  if (known) return known == b ? NULL : known;
  /* Until it is made, `b` marks it, so that a ring of Switches ends. */
  if (!tn_grad_note(e, tn_map_put(&b->stand_ins, tn_symbol_key(value), b))) return NULL;
  tn_value made = capture(b, value);
  if (made) tn_grad_note(e, tn_map_put(&b->stand_ins, tn_symbol_key(value), made));
  return made;
}

static bool is_forward(const tn_backward *b, tn_value value) {
  return value->edge.node->graph == b->forward.graph_builder.builder.graph;
}

/* Such an op is applied to a forward value over there, so that the value need not be kept. */
static bool only_measures(const char *op_name) {
  static const char *const names[] = {"Shape", "Size", "Rank", "TensorListLength",
                                      "TensorListElementShape"};
  for (int i = 0; i < TN_COUNT(names); i++) {
    if (tn_same(op_name, names[i])) return true;
  }
  return false;
}

/* A Shape in int32 of the value that the forward graph has already, or NULL. */
static tn_node *find_shape(tn_edge edge) {
  for (const tn_use *use = edge.node->uses; use; use = use->next) {
    tn_node *node = use->consumer;
    if (tn_node_is(node, "Shape") && node->control_count == 0 &&
        node->inputs[0].index == edge.index && node->outputs[0].dtype == TN_INT32) {
      return node;
    }
  }
  return NULL;
}

static tn_status *measure(tn_backward *b, const tn_application *op, tn_symbols *outputs) {
  bool is_plain_shape = tn_same(op->op_name, "Shape") && op->attrs.count == 0;
  tn_node *node = is_plain_shape ? find_shape(op->inputs.items[0]->edge) : NULL;
  if (!node) {
    tn_value made = tn_emit(&b->forward.grad, op->op_name, op->inputs, op->attrs);
    if (!made) return tn_grad_status(&b->forward.grad);
    node = made->edge.node;
  }
  tn_value result = stand_in(b, (tn_edge){node, 0});
  TN_TRY(tn_grad_status(&b->captures));
  return tn_symbols_push(outputs, tn_object_retain(result));
}

static tn_status *apply_capturing(tn_builder *builder, const tn_application *application,
                                  tn_symbols *outputs) {
  tn_backward *b = (tn_backward *)builder;
  tn_values given = application->inputs;
  if (given.count == 1 && is_forward(b, given.items[0]) && only_measures(application->op_name)) {
    return measure(b, application, outputs);
  }
  tn_value *inputs = tn_arena_array(&b->captures.scratch, (size_t)given.count, sizeof(tn_value));
  if (!inputs) return tn_out_of_memory();
  for (int i = 0; i < given.count; i++) {
    inputs[i] = is_forward(b, given.items[i]) ? stand_in(b, given.items[i]->edge) : given.items[i];
    TN_TRY(tn_grad_status(&b->captures));
    if (!inputs[i]) return tn_invalid("'%s' depends on itself", given.items[i]->edge.node->name);
  }
  tn_application local = *application;
  local.inputs.items = inputs;
  return b->apply_plainly(builder, &local, outputs);
}

/* The backward function that a builder is of, or NULL. */
static const tn_backward *backward_of(const tn_builder *builder) {
  return builder->apply == apply_capturing ? (const tn_backward *)builder : NULL;
}

tn_library *tn_builder_library(const tn_builder *builder) {
  return backward_of(builder) ? backward_of(builder)->library : &builder->graph->library;
}

tn_status *tn_backward_begin(tn_backward *backward, tn_grad *g, tn_graph *forward,
                             tn_receiver *receive) {
  const tn_backward *outer = backward_of(g->builder);
  backward->depth = outer ? outer->depth + 1 : 1;
  if (backward->depth > TN_MOST_GRADIENT_NESTING) {
    return tn_invalid("calls and loops nest more than %d deep", TN_MOST_GRADIENT_NESTING);
  }
  tn_graph *graph;
  TN_TRY(tn_graph_new(forward->hooks, &graph));
  graph->outer_library = backward->library = tn_builder_library(g->builder);
  tn_emitter_begin(&backward->forward, forward, g);
  tn_builder *builder = tn_emitter_begin(&backward->emitter, graph, g)->builder;
  backward->receive = receive;
  backward->captures.builder = builder;
  backward->apply_plainly = builder->apply;
  builder->apply = apply_capturing;
  return NULL;
}

tn_status *tn_backward_end(tn_backward *backward, tn_status *err) {
  tn_map_free(&backward->stand_ins);
  tn_branches_free(&backward->branches);
  err = end_grad(&backward->captures, err);
  err = tn_emitter_end(&backward->forward, err);
  err = tn_emitter_end(&backward->emitter, err);
  tn_object_release(backward->emitter.graph_builder.builder.graph);
  return err;
}
