/* The names of nodes and of their scopes: parsing them, checking them, and making new ones. */
#include "graph/graph.h"

tn_str tn_edge_name_parse(tn_str name, int *index) {
  *index = 0;
  if (tn_str_starts_with(name, "^")) {
    *index = TN_CONTROL;
    return (tn_str){name.data + 1, name.size - 1};
  }
  tn_str digits = name;
  tn_str node = tn_str_cut(&digits, ':');
  int64_t number;
  if (!tn_str_to_int(digits, &number) || number < 0 || number > INT32_MAX) return name;
  *index = (int)number;
  return node;
}

static bool is_letter_or_digit(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9');
}

bool tn_node_name_is_valid(tn_str name) {
  for (size_t i = 0; i < name.size; i++) {
    char c = name.data[i];
    if (is_letter_or_digit(c) || c == '.' || c == '_') continue;
    if (i == 0 || (c != '/' && c != '-' && c != '>')) return false;
  }
  return name.size > 0;
}

static tn_status *start_numbering(tn_graph *graph, tn_map *numbers, tn_str name, int **number) {
  *number = tn_arena_alloc(&graph->arena, sizeof **number);
  return *number ? tn_map_put(numbers, name, *number) : tn_out_of_memory();
}

const char *tn_graph_fresh_name(tn_graph *graph, const char *scope, const char *base) {
  const char *stem = tn_arena_path(&graph->arena, scope, tn_str_of(base));
  if (!stem || !tn_graph_find(graph, tn_str_of(stem))) return stem;
  int *last_number = tn_map_get(&graph->last_numbers, tn_str_of(stem));
  if (!last_number) {
    tn_status *err = start_numbering(graph, &graph->last_numbers, tn_str_of(stem), &last_number);
    tn_status_free(err);
    if (err) return NULL;
  }
  const char *name;
  do {
    name = tn_arena_printf(&graph->arena, "%s_%d", stem, ++*last_number);
  } while (name && tn_graph_find(graph, tn_str_of(name)));
  return name;
}

/* "a/b/c" has the scopes "a" and "a/b" too. Each maps to the last number that was put after it. */
static tn_status *index_scopes(tn_graph *graph, tn_str name) {
  while (name.size > 0 && !tn_map_get(&graph->scopes, name)) {
    int *last_number;
    TN_TRY(start_numbering(graph, &graph->scopes, name, &last_number));
    const char *slash = memrchr(name.data, '/', name.size);
    name.size = slash ? (size_t)(slash - name.data) : 0;
  }
  return NULL;
}

tn_status *tn_graph_has_scope(tn_graph *graph, const char *scope, bool *has) {
  for (; graph->scoped_count < graph->node_count; graph->scoped_count++) {
    tn_status *err = index_scopes(graph, tn_str_of(graph->nodes[graph->scoped_count]->name));
    if (!err) continue;
    tn_map_free(&graph->scopes);
    graph->scoped_count = 0;
    return err;
  }
  *has = tn_map_get(&graph->scopes, tn_str_of(scope)) != NULL;
  return NULL;
}

tn_status *tn_graph_unique_scope(tn_graph *graph, const char **scope) {
  const char *stem = *scope;
  bool is_taken;
  TN_TRY(tn_graph_has_scope(graph, stem, &is_taken));
  int *last_number = tn_map_get(&graph->scopes, tn_str_of(stem));
  for (int number = is_taken && *last_number ? *last_number : 1; is_taken; number++) {
    *scope = tn_arena_printf(&graph->arena, "%s_%d", stem, number);
    if (!*scope) return tn_out_of_memory();
    is_taken = tn_map_get(&graph->scopes, tn_str_of(*scope)) != NULL;
    *last_number = number;
  }
  return NULL;
}
