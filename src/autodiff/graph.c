/* Reads the records for backpropagation off a graph. A loop that tn_loop_build made is one record.
 */
#include "autodiff/backprop.h"
#include "autodiff/functions.h"
#include "graph/loop.h"

typedef struct visit {
  tn_node *node;
  int next_input;
} visit;

typedef struct reader {
  tn_arena arena;
  tn_symbols symbols;
  bool *is_seen; /* By node id. */
  visit *stack;
  tn_record *records;
  int record_count;
} reader;

static tn_node *representative(tn_node *node) {
  return node->loop ? node->loop->exits[0].node : node;
}

static int input_count_of(const tn_node *node) {
  return node->loop ? node->loop->count : node->input_count;
}

static tn_edge input_of(const tn_node *node, int index) {
  return node->loop ? node->loop->inputs[index] : node->inputs[index];
}

static tn_status *loop_gradient(tn_grad *g, const void *context) {
  const tn_loop *loop = context;
  return tn_loop_gradient(g, &loop->condition, &loop->body);
}

static tn_status *add_record(reader *r, tn_node *node) {
  int input_count = input_count_of(node);
  int output_count = node->loop ? node->loop->count : node->output_count;
  tn_value *values =
      tn_arena_array(&r->arena, (size_t)input_count + (size_t)output_count, sizeof(tn_value));
  if (!values) return tn_out_of_memory();
  for (int i = 0; i < input_count + output_count; i++) {
    tn_edge edge = {node, i - input_count};
    if (i < input_count) edge = input_of(node, i);
    if (i >= input_count && node->loop) edge = node->loop->exits[i - input_count];
    TN_TRY(tn_symbol_of_edge(edge, &values[i]));
    TN_TRY(tn_symbols_push(&r->symbols, values[i]));
  }
  r->records[r->record_count++] = (tn_record){
      .op = {node->signature->name, node->name, {values, input_count}, node->attrs},
      .outputs = {values + input_count, output_count},
      .gradient = node->loop ? loop_gradient : NULL,
      .context = node->loop,
  };
  return tn_node_recheck(node);
}

/* Records a node after all that it depends on. */
static tn_status *read_from(reader *r, tn_node *root) {
  int depth = 0;
  for (tn_node *entered = representative(root); entered || depth > 0;) {
    if (entered && !r->is_seen[entered->id]) {
      r->is_seen[entered->id] = true;
      r->stack[depth++] = (visit){entered, 0};
    }
    entered = NULL;
    if (depth == 0) break;
    visit *top = &r->stack[depth - 1];
    if (top->next_input < input_count_of(top->node)) {
      entered = representative(input_of(top->node, top->next_input++).node);
    } else {
      TN_TRY(add_record(r, top->node));
      depth--;
    }
  }
  return NULL;
}

static tn_status *read_records(reader *r, const tn_graph *graph, tn_values targets) {
  size_t count = (size_t)graph->node_count;
  r->is_seen = tn_arena_array(&r->arena, count, sizeof *r->is_seen);
  r->stack = tn_arena_array(&r->arena, count, sizeof *r->stack);
  r->records = tn_arena_array(&r->arena, count, sizeof *r->records);
  if (!r->is_seen || !r->stack || !r->records) return tn_out_of_memory();
  for (int i = 0; i < targets.count; i++) TN_TRY(read_from(r, targets.items[i]->edge.node));
  return NULL;
}

tn_status *tn_graph_gradients(tn_builder *builder, const tn_gradient_request *request,
                              tn_symbols *gradients) {
  reader r = {0};
  tn_status *err = read_records(&r, builder->graph, request->targets);
  if (!err) err = tn_backprop(builder, r.records, r.record_count, request, gradients);
  tn_symbols_free(&r.symbols);
  tn_arena_free(&r.arena);
  return err;
}
