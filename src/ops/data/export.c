/* DatasetToGraph: a GraphDef that builds a dataset again. Each dataset becomes a node of its op,
 * tensors become constants, and variables and tables become copies of their present contents. */
#include "base/stack.h"
#include "graph/graph_def.h"
#include "graph/node_def.h"
#include "kernel/variable.h"
#include "ops/data/dataset.h"
#include "ops/lookup/table.h"
#include "wire/writer.h"

enum { POLICY_FAIL = 2 }; /* Of external_state_policy. */

typedef struct exporter {
  tn_call *c;
  tn_arena arena;
  tn_bytes out;
  tn_map names; /* Of the nodes that stand for objects, by the objects' addresses. */
  int node_count;
  tn_library library;
  bool refuses_state;
} exporter;

/* An input that starts with '^' is a control input. */
typedef struct names {
  const char *const *items;
  int count;
} names;

#define NAMES(...) \
  ((names){(const char *const[]){__VA_ARGS__}, TN_COUNT(((const char *const[]){__VA_ARGS__}))})

/* Attrs that start with '_' speak of the graph that the node was in, so they are left out. */
static void write_node(tn_bytes *out, const char *name, const char *op_name, names inputs,
                       tn_attrs attrs) {
  size_t start = tn_write_begin(out, TN_GRAPH_NODE);
  tn_write_string(out, TN_NODE_NAME, name);
  tn_write_string(out, TN_NODE_OP, op_name);
  for (int i = 0; i < inputs.count; i++) tn_write_string(out, TN_NODE_INPUT, inputs.items[i]);
  for (int i = 0; i < attrs.count; i++) {
    if (attrs.items[i].name[0] == '_') continue;
    tn_attrs_encode((tn_attrs){&attrs.items[i], 1}, TN_NODE_ATTR, out);
  }
  tn_write_end(out, start);
}

static tn_status *add_node(exporter *e, const char *op_name, names inputs, tn_attrs attrs,
                           const char **name) {
  *name = tn_arena_printf(&e->arena, "%s/_%d", op_name, e->node_count++);
  if (!*name) return tn_out_of_memory();
  write_node(&e->out, *name, op_name, inputs, attrs);
  return NULL;
}

static tn_status *add_constant(exporter *e, const tn_tensor *tensor, const char **name) {
  tn_arena scratch = {0};
  tn_attr value;
  tn_status *err = tn_tensor_attr("value", tensor, &scratch, &value);
  if (!err) {
    tn_attrs attrs = TN_ATTRS(tn_type_attr("dtype", tensor->dtype), value);
    err = add_node(e, "Const", (names){0}, attrs, name);
  }
  tn_arena_free(&scratch);
  return err;
}

/* Replaces *handle with one that is only given after `setter` has run. */
static tn_status *add_wait(exporter *e, const char *setter, const char **handle) {
  const char *control = tn_arena_printf(&e->arena, "^%s", setter);
  if (!control) return tn_out_of_memory();
  return add_node(e, "Identity", NAMES(*handle, control), TN_ATTRS(tn_type_attr("T", TN_RESOURCE)),
                  handle);
}

static tn_status *add_variable(exporter *e, tn_variable *variable, const char **name) {
  tn_tensor *value;
  const char *initial, *setter;
  TN_TRY(tn_variable_read(variable, &value));
  TN_TRY(tn_adopt(e->c, value));
  tn_attr dtype = tn_type_attr("dtype", value->dtype);
  TN_TRY(add_node(e, "VarHandleOp", (names){0},
                  TN_ATTRS(dtype, tn_shape_attr("shape", &value->shape),
                           tn_string_attr("shared_name", tn_anonymous_name)),
                  name));
  TN_TRY(add_constant(e, value, &initial));
  TN_TRY(add_node(e, "AssignVariableOp", NAMES(*name, initial), TN_ATTRS(dtype), &setter));
  return add_wait(e, setter, name);
}

static tn_status *add_table_handle(exporter *e, const tn_table_format *format, const char **name) {
  const tn_attr attrs[] = {tn_type_attr("key_dtype", format->key_dtype),
                           tn_type_attr("value_dtype", format->value_dtype),
                           tn_shape_attr("value_shape", &format->value_shape)};
  if (format->value_shape.rank > 0) {
    return add_node(e, "AnonymousMutableHashTableOfTensors", (names){0}, (tn_attrs){attrs, 3},
                    name);
  }
  const char *op_name = format->is_mutable ? "AnonymousMutableHashTable" : "AnonymousHashTable";
  return add_node(e, op_name, (names){0}, (tn_attrs){attrs, 2}, name);
}

static tn_status *add_table(exporter *e, tn_table *table, const char **name) {
  const tn_table_format *format = tn_table_format_of(table);
  TN_TRY(add_table_handle(e, format, name));
  if (tn_table_size(table) == 0) return NULL;

  tn_tensor *entries[2] = {0};
  tn_call reader = *e->c;
  reader.outputs = entries;
  reader.output_count = TN_COUNT(entries);
  const char *keys = NULL, *values = NULL, *setter;
  tn_status *err = tn_table_export(table, &reader);
  if (!err) err = add_constant(e, entries[0], &keys);
  if (!err) err = add_constant(e, entries[1], &values);
  tn_element_clear(NULL, (tn_element){entries, TN_COUNT(entries)});
  TN_TRY(err);
  TN_TRY(add_node(
      e, "LookupTableImportV2", NAMES(*name, keys, values),
      TN_ATTRS(tn_type_attr("Tin", format->key_dtype), tn_type_attr("Tout", format->value_dtype)),
      &setter));
  return add_wait(e, setter, name);
}

/* Functions. */

static tn_status *need_function(exporter *e, tn_str name) {
  tn_host *host = e->c->kernel->host;
  tn_function *function = host->find_definition(host, name);
  tn_status *err = function ? tn_library_add(&e->library, function) : NULL;
  tn_object_release(function);
  return err;
}

static tn_status *need_functions_of(exporter *e, tn_attrs attrs) {
  for (int i = 0; i < attrs.count; i++) {
    const tn_attr *attr = &attrs.items[i];
    for (int j = 0; attr->kind == TN_ATTR_FUNC && j < (attr->is_list ? attr->count : 1); j++) {
      const tn_func_ref *function = attr->is_list ? &attr->funcs[j] : attr->func;
      TN_TRY(need_function(e, tn_str_of(function->name)));
      TN_TRY(need_functions_of(e, function->attrs)); /* Decoding has limited their nesting. */
    }
  }
  return NULL;
}

/* Sources count as stateful only so that they are not folded, and calls for what they call. */
static bool has_state(tn_str op_name) {
  const tn_signature *signature;
  tn_status *unknown = tn_signature_find(op_name, &signature);
  bool is_stateful = !unknown && signature->is_stateful;
  tn_status_free(unknown);
  return is_stateful && !strstr(signature->name, "Dataset") && !tn_str_is(op_name, "Assert") &&
         !tn_str_is(op_name, "If") && !tn_str_is(op_name, "While");
}

static tn_status *scan_function(exporter *e, const tn_function *function) {
  tn_node_defs nodes = {0};
  tn_status *err = tn_node_defs_decode(function->encoded, TN_FUNCTION_NODE, &e->arena, &nodes);
  for (int i = 0; !err && i < nodes.count; i++) {
    const tn_node_def *node = &nodes.items[i];
    if (e->refuses_state && has_state(node->op)) {
      err = tn_error(TN_FAILED_PRECONDITION,
                     "function '%s' has the stateful op %.*s, whose state the graph would lose; "
                     "allow that in the op's attrs",
                     function->signature.name, TN_STR_ARGS(node->op));
    }
    if (!err) err = need_function(e, node->op);
    if (!err) err = need_functions_of(e, node->attrs);
  }
  tn_node_defs_free(&nodes);
  return err;
}

/* Datasets. These recurse, as deep as the pipeline is. */

static tn_status *add_tensor(exporter *e, const tn_tensor *tensor, const char **name);

/* The ops that stand in for state that a dataset can make for itself. */
static const char *stand_in_for(const char *argument) {
  if (tn_same(argument, "seed_generator")) return "DummySeedGenerator";
  return tn_same(argument, "cache") ? "DummyMemoryCache" : NULL;
}

static tn_status *add_dataset(exporter *e, const tn_dataset *dataset, const char **name) {
  const tn_kernel *kernel = &dataset->op->kernel;
  if (dataset->kind != kernel->op->variant || dataset->op->roster != e->c->kernel->host->roster) {
    return tn_error(TN_UNIMPLEMENTED, "this dataset from '%s' cannot be made by a graph here",
                    kernel->name);
  }
  const char **inputs = tn_arena_array(&e->arena, (size_t)dataset->inputs.count, sizeof *inputs);
  if (!inputs) return tn_out_of_memory();
  tn_arg_specs arguments = dataset->op->signature->inputs;
  int count = 0;
  for (int i = 0; i < arguments.count; i++) {
    const char *stand_in = stand_in_for(arguments.items[i].name);
    tn_element tensors = tn_dataset_argument(dataset, arguments.items[i].name);
    for (int j = 0; j < tensors.count; j++, count++) {
      TN_TRY(stand_in ? add_node(e, stand_in, (names){0}, TN_NO_ATTRS, &inputs[count])
                      : add_tensor(e, tensors.items[j], &inputs[count]));
    }
  }
  TN_TRY(need_functions_of(e, dataset->attrs));
  return add_node(e, kernel->op->name, (names){inputs, count}, dataset->attrs, name);
}

static tn_status *add_object(exporter *e, tn_object *object, const char **name) {
  if (object->type == &tn_dataset_class) return add_dataset(e, (tn_dataset *)object, name);
  if (object->type == &tn_variable_class) return add_variable(e, (tn_variable *)object, name);
  if (object->type == &tn_table_class) return add_table(e, (tn_table *)object, name);
  return tn_error(TN_UNIMPLEMENTED, "the dataset holds a %s, which cannot be put in a graph",
                  object->type->name);
}

static tn_status *add_tensor(exporter *e, const tn_tensor *tensor, const char **name) {
  bool has_objects = tensor->dtype == TN_VARIANT || tensor->dtype == TN_RESOURCE;
  tn_object *object = has_objects && tensor->shape.rank == 0 ? *(tn_object **)tensor->data : NULL;
  if (!object) return add_constant(e, tensor, name);
  tn_str address = {tensor->data, sizeof(tn_object *)};
  *name = tn_map_get(&e->names, address);
  if (*name) return NULL;
  TN_TRY(add_object(e, object, name));
  return tn_map_put(&e->names, address, (void *)*name);
}

static tn_status *write_graph(exporter *e, const tn_tensor *dataset) {
  const char *result;
  TN_TRY(add_tensor(e, dataset, &result));
  write_node(&e->out, "dataset", "_Retval", NAMES(result),
             TN_ATTRS(tn_type_attr("T", TN_VARIANT), tn_int_attr("index", 0)));
  for (int i = 0; i < e->library.count; i++) {
    TN_TRY(scan_function(e, e->library.functions[i]));
  }

  size_t start = tn_write_begin(&e->out, TN_GRAPH_LIBRARY);
  tn_library_encode(&e->library, &e->out);
  tn_write_end(&e->out, start);
  start = tn_write_begin(&e->out, TN_GRAPH_VERSIONS);
  tn_write_varint(&e->out, TN_VERSION_PRODUCER, TN_GRAPH_VERSION);
  tn_write_end(&e->out, start);
  return tn_bytes_check(&e->out);
}

/* It recurses through the stages. */
static tn_status *write_input(void *context) {
  exporter *e = context;
  return write_graph(e, tn_input(e->c, 0));
}

static tn_status *to_graph_run(tn_call *c) {
  tn_dataset *dataset;
  tn_tensor *text;
  TN_TRY(tn_dataset_of(tn_input(c, 0), &dataset));
  TN_TRY(tn_output(c, 0, TN_STRING, &tn_scalar_shape, &text));
  const tn_attr *allows_state = tn_attr_find(tn_call_attrs(c), "allow_stateful");
  int64_t policy = tn_attr_int(tn_call_attrs(c), "external_state_policy");
  exporter e = {.c = c,
                .refuses_state = allows_state ? !allows_state->integer : policy == POLICY_FAIL};
  tn_status *err = tn_call_on_large_stack(write_input, &e);
  if (!err) err = tn_string_set(text->data, tn_bytes_str(&e.out));
  tn_library_free(&e.library);
  tn_map_free(&e.names);
  tn_bytes_free(&e.out);
  tn_arena_free(&e.arena);
  return err;
}

const tn_op tn_dataset_export_ops[] = {
    {.name = "DatasetToGraph",
     .flags = TN_NO_GRADIENT,
     .shape = tn_infer_scalars,
     .run = to_graph_run},
    {.name = "DatasetToGraphV2",
     .flags = TN_NO_GRADIENT,
     .shape = tn_infer_scalars,
     .run = to_graph_run},
    {0},
};
