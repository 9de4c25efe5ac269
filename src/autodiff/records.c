#include "autodiff/records.h"

#include "autodiff/frames.h"
#include "autodiff/loop.h"
#include "base/alloc.h"

/* A node, or a whole loop, whose inputs are being read. */
typedef struct visit {
  tn_node *node;
  const tn_frame_loop *loop;
  int next_input;
} visit;

/* Nothing here is sized by the graph, of which a loop's body is a small part. */
typedef struct reader {
  tn_records *records;
  tn_grad *holder;
  bool is_loop_body;
  tn_frame_index frames;
  tn_map seen; /* Nodes, by name. */
  visit *stack;
  size_t stack_capacity;
  int depth;
} reader;

/* A loop's Switch only lets a variable into the body. */
static tn_status *loop_switch_gradient(tn_grad *g, const void *context) {
  (void)context;
  return tn_grad_set(g, 0, g->upstreams[1]);
}

/* How many inputs there are to follow. A back edge is never one. */
static int input_count_of(const visit *v) {
  if (v->loop) return v->loop->count;
  return tn_is_loop_merge(v->node) || tn_is_loop_switch(v->node) ? 1 : v->node->input_count;
}

static tn_edge input_of(const visit *v, int index) {
  if (v->loop) return v->loop->enters[index]->inputs[0];
  return tn_is_loop_merge(v->node) ? (tn_edge){tn_enter_of_merge(v->node), 0}
                                   : v->node->inputs[index];
}

static tn_status *add_record(reader *r, const visit *v) {
  tn_node *node = v->node;
  int input_count = input_count_of(v);
  int output_count = v->loop ? v->loop->exit_count : node->output_count;
  tn_value *inputs = tn_grad_scratch(r->holder, input_count, sizeof(tn_value));
  tn_value *outputs = tn_grad_scratch(r->holder, output_count, sizeof(tn_value));
  if (!inputs || !outputs) return tn_grad_status(r->holder);
  for (int i = 0; i < input_count; i++) inputs[i] = tn_grad_edge(r->holder, input_of(v, i));
  for (int i = 0; i < output_count; i++) {
    tn_edge output = v->loop ? (tn_edge){v->loop->exits[i].node, 0} : (tn_edge){node, i};
    outputs[i] = tn_grad_edge(r->holder, output);
  }
  TN_TRY(tn_grad_status(r->holder));
  TN_TRY(tn_node_recheck(node));
  tn_records *records = r->records;
  if (!tn_reserve(&records->items, &records->capacity, (size_t)records->count + 1,
                  sizeof *records->items)) {
    return tn_out_of_memory();
  }
  tn_record *record = &records->items[records->count++];
  *record = (tn_record){
      .op = {node->signature->name, node->name, {inputs, input_count}, node->attrs},
      .outputs = {outputs, output_count},
      .context = v->loop,
  };
  if (v->loop) record->gradient = tn_frame_loop_gradient;
  if (r->is_loop_body && tn_is_loop_switch(node)) record->gradient = loop_switch_gradient;
  return NULL;
}

static tn_status *mark_seen(reader *r, tn_node *node) {
  return tn_map_put(&r->seen, tn_str_of(node->name), node);
}

static tn_status *begin_visit(reader *r, tn_node *node) {
  if (!node || tn_map_get(&r->seen, tn_str_of(node->name))) return NULL;
  if (r->is_loop_body && (tn_is_enter(node) || tn_is_loop_merge(node))) return NULL;
  tn_frame_loop *loop;
  TN_TRY(tn_frame_loop_of(node, &r->frames, &r->holder->scratch, &loop));
  TN_TRY(mark_seen(r, node));
  for (int i = 0; loop && i < loop->exit_count; i++) TN_TRY(mark_seen(r, loop->exits[i].node));
  if (!tn_reserve(&r->stack, &r->stack_capacity, (size_t)r->depth + 1, sizeof *r->stack)) {
    return tn_out_of_memory();
  }
  r->stack[r->depth++] = (visit){node, loop, 0};
  return NULL;
}

static tn_status *read_from(reader *r, tn_node *root) {
  TN_TRY(begin_visit(r, root));
  while (r->depth > 0) {
    visit *top = &r->stack[r->depth - 1];
    if (top->next_input < input_count_of(top)) {
      TN_TRY(begin_visit(r, input_of(top, top->next_input++).node));
    } else {
      TN_TRY(add_record(r, top));
      r->depth--;
    }
  }
  return NULL;
}

tn_status *tn_records_read(tn_records *records, tn_values roots, bool is_loop_body) {
  reader r = {.records = records, .holder = &records->holder, .is_loop_body = is_loop_body};
  tn_status *err = NULL;
  for (int i = 0; !err && i < roots.count; i++) err = read_from(&r, roots.items[i]->edge.node);
  tn_frame_index_free(&r.frames);
  tn_map_free(&r.seen);
  tn_free(r.stack);
  return err;
}

void tn_records_free(tn_records *records) {
  tn_free(records->items);
  tn_grad_free(&records->holder);
}

tn_status *tn_graph_gradients(tn_grad *g, const tn_gradient_request *request,
                              tn_gradient *gradients) {
  tn_records records = {0};
  tn_status *err = tn_grad_status(g);
  if (!err) err = tn_records_read(&records, request->targets, false);
  if (!err) err = tn_backprop(g, records.items, records.count, request, gradients);
  tn_records_free(&records);
  return err;
}
