#include "kernel/builder.h"

#include "base/alloc.h"

static void destroy_symbol(tn_object *object) {
  tn_symbol *symbol = (tn_symbol *)object;
  tn_tensor_release(symbol->tensor);
  if (symbol->edge.node) tn_object_release(symbol->edge.node->graph);
  if (symbol->shape) tn_free(symbol->shape);
  if (symbol->failure) tn_status_free(symbol->failure);
}

static tn_symbol *new_symbol(tn_symbol_id id, tn_dtype dtype) {
  static const tn_class symbol_class = {"symbol", sizeof(tn_symbol), destroy_symbol, NULL};
  tn_symbol *symbol = tn_object_new(&symbol_class);
  if (symbol) {
    symbol->id = id;
    symbol->dtype = dtype;
  }
  return symbol;
}

tn_status *tn_symbol_of_tensor(tn_tensor *tensor, tn_symbol **out) {
  /* Odd, so that it is never an address: those identify nodes, and resources. */
  static atomic_uint_fast64_t next_id = 1;
  bool is_handle = tensor->dtype == TN_RESOURCE && tensor->count == 1;
  uint64_t id = is_handle ? (uintptr_t) * (tn_object **)tensor->data
                          : atomic_fetch_add_explicit(&next_id, 2, memory_order_relaxed);
  *out = new_symbol((tn_symbol_id){id, 0}, tensor->dtype);
  if (!*out) {
    tn_tensor_release(tensor);
    return tn_out_of_memory();
  }
  (*out)->tensor = tensor;
  return NULL;
}

tn_status *tn_symbol_of_edge(tn_edge edge, tn_symbol **out) {
  tn_symbol_id id = {(uintptr_t)edge.node, edge.index};
  *out = new_symbol(id, tn_dtype_base(tn_edge_port(edge)->dtype));
  if (!*out) return tn_out_of_memory();
  (*out)->edge = edge;
  tn_object_retain(edge.node->graph);
  return NULL;
}

tn_status *tn_symbol_of_failure(tn_dtype dtype, const tn_status *failure, tn_symbol **out) {
  *out = new_symbol((tn_symbol_id){0}, dtype);
  if (!*out) return tn_out_of_memory();
  (*out)->failure = tn_status_copy(failure);
  return NULL;
}

tn_status *tn_symbol_outline(const tn_symbol *symbol, tn_symbol **out) {
  tn_shape *shape = tn_alloc(sizeof *shape);
  *out = shape ? new_symbol(symbol->id, symbol->dtype) : NULL;
  if (!*out) {
    tn_free(shape);
    return tn_out_of_memory();
  }
  *shape = *tn_value_shape((tn_value)symbol);
  (*out)->shape = shape;
  return NULL;
}

tn_status *tn_symbols_push(tn_symbols *symbols, tn_symbol *symbol) {
  enum { LEAST_CAPACITY = 4 };
  size_t needed = symbols->count < LEAST_CAPACITY ? LEAST_CAPACITY : (size_t)symbols->count + 1;
  if (!tn_reserve(&symbols->items, &symbols->capacity, needed, sizeof(tn_symbol *))) {
    tn_object_release(symbol);
    return tn_out_of_memory();
  }
  symbols->items[symbols->count++] = symbol;
  return NULL;
}

void tn_symbols_truncate(tn_symbols *symbols, int count) {
  while (symbols->count > count) tn_object_release(symbols->items[--symbols->count]);
}

void tn_symbols_free(tn_symbols *symbols) {
  tn_symbols_truncate(symbols, 0);
  tn_free(symbols->items);
  *symbols = (tn_symbols){0};
}

tn_status *tn_builder_announce(tn_builder *builder, const tn_application *applied,
                               tn_values outputs) {
  for (tn_observer *observer = builder->observers; observer; observer = observer->next) {
    TN_TRY(observer->observe(observer, applied, outputs));
  }
  return NULL;
}

static tn_status *edges_of(tn_graph *graph, tn_values values, tn_edge **edges) {
  *edges = tn_arena_array(&graph->arena, (size_t)values.count, sizeof **edges);
  if (!*edges) return tn_out_of_memory();
  for (int i = 0; i < values.count; i++) {
    if (!values.items[i]->edge.node) {
      return tn_invalid(
          "input %d is an eager tensor, which cannot be used while tracing; pass it "
          "as a parameter",
          i);
    }
    (*edges)[i] = values.items[i]->edge;
  }
  return NULL;
}

static tn_status *add_node(tn_builder *builder, const tn_application *application,
                           tn_symbols *outputs) {
  tn_graph_builder *self = (tn_graph_builder *)builder;
  tn_edge *inputs;
  TN_TRY(edges_of(builder->graph, application->inputs, &inputs));
  const char *base = application->node_name ? application->node_name : application->op_name;
  tn_node_spec spec = {
      .name = tn_graph_fresh_name(builder->graph, self->scope, base),
      .attrs = application->attrs,
      .op = tn_str_of(application->op_name),
      .inputs = inputs,
      .input_count = application->inputs.count,
  };
  tn_node *node;
  TN_TRY(tn_graph_apply(builder->graph, &spec, &node));

  int first = outputs->count;
  for (int i = 0; i < node->output_count; i++) {
    tn_symbol *output;
    TN_TRY(tn_symbol_of_edge((tn_edge){node, i}, &output));
    TN_TRY(tn_symbols_push(outputs, output));
  }
  tn_application applied = {node->signature->name, node->name, application->inputs, node->attrs};
  tn_values results = {node->output_count ? outputs->items + first : NULL, node->output_count};
  return tn_builder_announce(builder, &applied, results);
}

static tn_status *add_constant(tn_builder *builder, const tn_tensor *tensor, tn_symbols *outputs) {
  tn_arena arena = {0};
  tn_attr attrs[2] = {tn_type_attr("dtype", tensor->dtype)};
  tn_status *err = tn_tensor_attr("value", tensor, &arena, &attrs[1]);
  tn_application application = {.op_name = "Const", .attrs = {attrs, TN_COUNT(attrs)}};
  if (!err) err = add_node(builder, &application, outputs);
  tn_arena_free(&arena);
  return err;
}

tn_graph_builder tn_graph_builder_of(tn_graph *graph, const char *scope, tn_op_finder *find_op) {
  tn_builder builder = {.apply = add_node, .constant = add_constant, .find_op = find_op};
  builder.graph = graph;
  return (tn_graph_builder){.builder = builder, .scope = scope};
}
