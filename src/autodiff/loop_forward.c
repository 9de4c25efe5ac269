/* The two kinds of forward loop, and how each gains its tallies. */
#include "autodiff/backprop.h"
#include "autodiff/backward.h"
#include "autodiff/functions.h"
#include "autodiff/loop.h"

/* A node that is live when this input of a loop is, for what the loop's tallies start as. */
static tn_node *emit_anchor(tn_grad *outside, tn_edge input, const tn_node *consumer) {
  tn_value anchor = tn_emit1(outside, "Identity", tn_grad_edge(outside, input));
  for (int i = 0; i < consumer->control_count; i++) {
    tn_anchored(outside, anchor, consumer->controls[i]);
  }
  return anchor ? anchor->edge.node : NULL;
}

static tn_value emit_initial(tn_grad *outside, const tn_tally *tally, tn_node *anchor) {
  if (tally->pushed) return tn_emit_empty_list(outside, tally->pushed->dtype, anchor);
  return tn_anchored(outside, tn_emit_int(outside, 0), anchor);
}

static tn_value emit_next(tn_grad *inside, const tn_tally *tally, tn_value current) {
  if (tally->pushed) return tn_emit2(inside, "TensorListPushBack", current, tally->pushed);
  return tn_emit2(inside, "AddV2", current, tn_emit1(inside, "OnesLike", current));
}

/* While. */

/* Gives a function more arguments, of the dtypes of `like`. */
static tn_status *add_arguments(tn_grad *e, tn_body *body, tn_values like, tn_values *added) {
  for (int i = 0; i < like.count; i++) {
    tn_values_append(e, added, tn_emit_parameter(e, like.items[i]->dtype));
  }
  TN_TRY(tn_grad_status(e));
  return tn_edges_append(body->graph, &body->arguments, &body->argument_count, *added);
}

static tn_status *extend_condition(tn_grad *g, tn_values like, tn_func_ref *defined) {
  const tn_func_ref *called = tn_attr_func(tn_forward_node(g)->attrs, "cond");
  tn_body body;
  tn_emitter emitter = {0};
  tn_values added = {0};
  tn_status *err = tn_open_function(g->builder, called, &body);
  if (!err) err = add_arguments(tn_emitter_begin(&emitter, body.graph, g), &body, like, &added);
  if (!err) err = tn_define_body(g, &body, called->name, defined);
  err = tn_emitter_end(&emitter, err);
  tn_object_release(body.graph);
  return err;
}

static tn_status *extend_functions(tn_body *body, tn_grad *g, tn_grad *inside, tn_tally *tallies,
                                   tn_values initials) {
  tn_values arguments = {0}, results = {0};
  TN_TRY(add_arguments(inside, body, initials, &arguments));
  for (int i = 0; i < initials.count; i++) {
    tn_values_append(inside, &results, emit_next(inside, &tallies[i], arguments.items[i]));
  }
  TN_TRY(tn_grad_status(inside));
  TN_TRY(tn_edges_append(body->graph, &body->results, &body->result_count, results));
  tn_func_ref functions[2];
  tn_value *finals;
  TN_TRY(extend_condition(g, initials, &functions[0]));
  TN_TRY(tn_define_body(g, body, tn_attr_func(tn_forward_node(g)->attrs, "body")->name,
                        &functions[1]));
  tn_attrs attrs =
      TN_ATTRS(tn_func_attr("cond", &functions[0]), tn_func_attr("body", &functions[1]));
  TN_TRY(tn_extend_forward(g, initials, initials, attrs, &finals));
  for (int i = 0; i < initials.count; i++) tallies[i].final = finals[i];
  return NULL;
}

static tn_status *extend_while(tn_forward_loop *loop, tn_grad *g, tn_grad *inside,
                               tn_tally *tallies, int count) {
  const tn_node *node = tn_forward_node(g);
  tn_emitter emitter;
  tn_grad *outside = tn_emitter_begin(&emitter, node->graph, g);
  tn_node *anchor = emit_anchor(outside, node->inputs[0], node);
  tn_values initials = {0};
  for (int i = 0; i < count; i++) {
    tn_values_append(outside, &initials, emit_initial(outside, &tallies[i], anchor));
  }
  tn_status *err = tn_grad_status(outside);
  if (!err) err = extend_functions(&loop->body, g, inside, tallies, initials);
  return tn_emitter_end(&emitter, err);
}

static tn_status *differentiate_while(tn_grad *g, tn_forward_loop *loop) {
  tn_node *node = tn_forward_node(g);
  TN_TRY(tn_open_function(g->builder, tn_attr_func(node->attrs, "body"), &loop->body));
  int count = node->input_count;
  if (loop->body.argument_count != count || loop->body.result_count != count) {
    return tn_invalid("its body does not map the loop's variables to themselves");
  }
  tn_value *upstreams = tn_grad_scratch(g, count, sizeof(tn_value));
  tn_value *finals = tn_grad_scratch(g, count, sizeof(tn_value));
  if (!upstreams || !finals) return tn_grad_status(g);
  for (int i = 0; i < g->outputs.count; i++) upstreams[i] = g->upstreams[i];
  for (int i = 0; i < count; i++) finals[i] = tn_grad_edge(g, (tn_edge){node, i});
  loop->upstreams = upstreams;
  loop->finals = finals;
  return tn_loop_gradient(g, loop);
}

tn_status *tn_while_gradient(tn_grad *g) {
  tn_forward_loop loop = {.extend = extend_while};
  tn_status *err = differentiate_while(g, &loop);
  tn_object_release(loop.body.graph);
  return err;
}

/* TF1 frames. */

typedef struct forward_frame {
  tn_forward_loop loop;
  const tn_frame_loop *frame;
} forward_frame;

static tn_value emit_switch(tn_grad *e, const tn_frame_loop *frame, tn_value merge) {
  return tn_emit2(e, "Switch", merge, tn_grad_edge(e, (tn_edge){frame->condition, 0}));
}

/* The Merge of a new variable, whose back edge is still to be connected. */
static tn_value emit_loop_merge(tn_grad *e, tn_value enter) {
  if (!enter) return NULL;
  tn_graph_builder *builder = (tn_graph_builder *)e->builder;
  tn_graph *graph = enter->edge.node->graph;
  tn_node_spec spec = {
      .name = tn_graph_fresh_name(graph, builder->scope, "Merge"),
      .op = tn_str_of("Merge"),
      .inputs = (tn_edge[]){enter->edge, {0}},
      .input_count = 2,
  };
  tn_node *merge;
  return tn_grad_note(e, tn_graph_apply(graph, &spec, &merge))
             ? tn_grad_edge(e, (tn_edge){merge, 0})
             : NULL;
}

static tn_status *extend_frame(tn_forward_loop *loop, tn_grad *g, tn_grad *e, tn_tally *tallies,
                               int count) {
  const tn_frame_loop *frame = ((forward_frame *)loop)->frame;
  const tn_node *model = frame->enters[frame->exits[0].variable];
  tn_node *anchor = emit_anchor(e, model->inputs[0], model);
  tn_attrs attrs = TN_ATTRS(*tn_attr_find(model->attrs, "frame_name"),
                            *tn_attr_find(model->attrs, "parallel_iterations"));
  for (tn_tally *tally = tallies; tally < tallies + count; tally++) {
    tn_value enter = tn_emit(e, "Enter", TN_VALUES(emit_initial(e, tally, anchor)), attrs);
    tn_value merge = emit_loop_merge(e, enter);
    tn_value way_out = emit_switch(e, frame, merge);
    tn_value next = emit_next(e, tally, tn_emitted_output(e, way_out, 1));
    next = tn_emit1(e, "NextIteration", next);
    tn_value final = tn_emit1(e, "Exit", way_out);
    if (!final) return tn_grad_status(e);
    TN_TRY(tn_node_set_input(merge->edge.node, 1, next->edge));
    tally->final = tn_grad_edge(g, final->edge);
  }
  return tn_grad_status(g);
}

/* A graph that was pruned lacks the Exits that nothing used. */
static tn_status *add_missing_exits(tn_grad *g, const tn_frame_loop *frame, tn_value *finals) {
  tn_emitter emitter;
  tn_grad *e = tn_emitter_begin(&emitter, frame->condition->graph, g);
  for (int i = 0; i < frame->count; i++) {
    tn_value argument = tn_grad_edge(e, frame->arguments[i]);
    if (finals[i] || !argument || !tn_is_loop_merge(argument->edge.node)) continue;
    if (!tn_dtype_in(argument->dtype, TN_DIFFERENTIABLE)) continue;
    tn_value final = tn_emit1(e, "Exit", emit_switch(e, frame, argument));
    if (final) finals[i] = tn_grad_edge(g, final->edge);
  }
  return tn_emitter_end(&emitter, tn_grad_status(g));
}

tn_status *tn_frame_loop_gradient(tn_grad *g, const void *context) {
  const tn_frame_loop *frame = context;
  tn_value *upstreams = tn_grad_scratch(g, frame->count, sizeof(tn_value));
  tn_value *finals = tn_grad_scratch(g, frame->count, sizeof(tn_value));
  if (!upstreams || !finals) return tn_grad_status(g);
  for (int i = 0; i < frame->exit_count; i++) {
    int variable = frame->exits[i].variable;
    tn_value upstream = g->upstreams[i], earlier = upstreams[variable];
    finals[variable] = tn_grad_output(g, i);
    if (upstream) upstreams[variable] = earlier ? tn_emit2(g, "AddN", earlier, upstream) : upstream;
  }
  TN_TRY(add_missing_exits(g, frame, finals));
  tn_body body = {
      .graph = frame->condition->graph,
      .arguments = frame->arguments,
      .argument_count = frame->count,
      .results = frame->results,
      .result_count = frame->count,
  };
  forward_frame forward = {
      .loop = {body, .is_frame = true, .upstreams = upstreams, .finals = finals,
               .extend = extend_frame},
      .frame = frame,
  };
  return tn_loop_gradient(g, &forward.loop);
}
