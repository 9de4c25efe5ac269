#include "base/alloc.h"
#include "capi/graph.h"
#include "graph/body.h"
#include "tensorflow/c/c_api_experimental.h"
#include "wire/text.h"

tn_status *tn_give_function(tn_function *function, TF_Function **out) {
  *out = tn_alloc(sizeof **out);
  if (!*out) {
    tn_object_release(function);
    return tn_out_of_memory();
  }
  (*out)->function = function;
  return NULL;
}

void TF_DeleteFunction(TF_Function *func) {
  if (func) tn_object_release(func->function);
  tn_free(func);
}

const char *TF_FunctionName(TF_Function *func) {
  return func ? func->function->signature.name : "";
}

static tn_status *make_function(const tn_body *body, const tn_function_spec *spec,
                                TF_Function **out) {
  TN_TRY(tn_require(spec->name, "the function's name"));
  TN_TRY(tn_require_array(body->arguments, body->argument_count, "inputs"));
  TN_TRY(tn_require_array(body->results, body->result_count, "outputs"));
  TN_TRY(tn_require_array(body->control_results, body->control_result_count, "control outputs"));
  TN_TRY(tn_require_array(spec->nodes, spec->node_count, "operations"));
  tn_function *function;
  TN_TRY(tn_body_to_function(body, spec, &function));
  return tn_give_function(function, out);
}

TF_Function *TF_GraphToFunctionWithControlOutputs(
    const TF_Graph *fn_body, const char *fn_name, unsigned char append_hash_to_fn_name,
    int num_opers, const TF_Operation *const *opers, int ninputs, const TF_Output *inputs,
    int noutputs, const TF_Output *outputs, const char *const *output_names, int ncontrol_outputs,
    const TF_Operation *const *control_outputs, const char *const *control_output_names,
    const TF_FunctionOptions *opts, const char *description, TF_Status *status) {
  static tn_node *const no_nodes[1];
  (void)opts; /* The type has no members. */
  for (int i = 0; control_output_names && i < ncontrol_outputs; i++) {
    if (!tn_report(status, tn_require(control_output_names[i], "a control output's name"))) {
      return NULL;
    }
  }
  tn_graph *graph = tn_lock_graph(fn_body, status);
  if (!graph) return NULL;
  tn_body body = {
      .graph = graph,
      .arguments = (tn_edge *)inputs,
      .argument_count = ninputs,
      .results = (tn_edge *)outputs,
      .result_count = noutputs,
      .control_results = (tn_node **)control_outputs,
      .control_result_count = ncontrol_outputs,
  };
  tn_function_spec spec = {
      .name = fn_name,
      .append_hash = append_hash_to_fn_name,
      .description = description,
      .result_names = output_names,
      .control_result_names = control_output_names,
  };
  if (num_opers != -1) { /* That means all. */
    spec.nodes = num_opers == 0 ? no_nodes : (tn_node *const *)opers;
    spec.node_count = num_opers;
  }
  TF_Function *function = NULL;
  tn_unlock_graph(graph, make_function(&body, &spec, &function), status);
  return function;
}

TF_Function *TF_GraphToFunction(const TF_Graph *fn_body, const char *fn_name,
                                unsigned char append_hash_to_fn_name, int num_opers,
                                const TF_Operation *const *opers, int ninputs,
                                const TF_Output *inputs, int noutputs, const TF_Output *outputs,
                                const char *const *output_names, const TF_FunctionOptions *opts,
                                const char *description, TF_Status *status) {
  return TF_GraphToFunctionWithControlOutputs(
      fn_body, fn_name, append_hash_to_fn_name, num_opers, opers, ninputs, inputs, noutputs,
      outputs, output_names, 0, NULL, NULL, opts, description, status);
}

TF_Function *TF_FunctionImportFunctionDef(const void *proto, size_t proto_len, TF_Status *status) {
  if (!tn_report(status, tn_require_bytes(proto, proto_len))) return NULL;
  tn_function *function;
  TF_Function *result = NULL;
  tn_status *err = tn_wire_validate("FunctionDef", tn_str_at(proto, proto_len));
  if (!err) err = tn_function_new(tn_str_at(proto, proto_len), &function);
  tn_report(status, err ? err : tn_give_function(function, &result));
  return result;
}

void TF_FunctionToFunctionDef(TF_Function *func, TF_Buffer *output_func_def, TF_Status *status) {
  tn_status *err = tn_require(func, "the function");
  tn_report(status, err ? err : tn_buffer_fill_copy(output_func_def, func->function->encoded));
}

/* The old function stays alive with the new one, as callers may hold its name. */
static tn_status *set_attr(TF_Function *func, const char *name, tn_str attr_value) {
  TN_TRY(tn_require(name ? func : NULL, "the function or the name"));
  TN_TRY(tn_wire_validate("AttrValue", attr_value));
  tn_function *changed;
  TN_TRY(tn_function_with_attr(func->function, (tn_attr){.name = name, .encoded = attr_value},
                               &changed));
  changed->predecessor = func->function;
  func->function = changed;
  return NULL;
}

void TF_FunctionSetAttrValueProto(TF_Function *func, const char *attr_name, const void *proto,
                                  size_t proto_len, TF_Status *status) {
  if (!tn_report(status, tn_require_bytes(proto, proto_len))) return;
  tn_report(status, set_attr(func, attr_name, tn_str_at(proto, proto_len)));
}

void TF_FunctionGetAttrValueProto(TF_Function *func, const char *attr_name,
                                  TF_Buffer *output_attr_value, TF_Status *status) {
  if (!tn_report(status, tn_require(attr_name ? func : NULL, "the function or the name"))) return;
  const tn_attr *attr = tn_attr_find(func->function->attrs, attr_name);
  tn_report(status,
            attr ? tn_buffer_fill_copy(output_attr_value, attr->encoded)
                 : tn_invalid("function '%s' has no attr '%s'", TF_FunctionName(func), attr_name));
}

static tn_status *copy_function(tn_library *library, const TF_Function *func,
                                const TF_Function *grad) {
  TN_TRY(tn_require(func, "the function"));
  TN_TRY(tn_library_add(library, func->function));
  if (!grad) return NULL;
  TN_TRY(tn_library_add(library, grad->function));
  return tn_library_set_gradient(library, tn_str_of(func->function->signature.name),
                                 tn_str_of(grad->function->signature.name));
}

void TF_GraphCopyFunction(TF_Graph *g, const TF_Function *func, const TF_Function *grad,
                          TF_Status *status) {
  tn_graph *graph = tn_lock_graph(g, status);
  if (!graph) return;
  int count = graph->library.count;
  tn_status *err = copy_function(&graph->library, func, grad);
  if (err) tn_library_truncate(&graph->library, count);
  tn_unlock_graph(graph, err, status);
}

void TF_GraphRemoveFunction(TF_Graph *graph, const char *func_name, TF_Status *status) {
  tn_graph *g = tn_lock_graph(graph, status);
  if (g) {
    tn_unlock_graph(g, tn_library_remove(&g->library, tn_str_of(func_name ? func_name : "")),
                    status);
  }
}

int TF_GraphNumFunctions(TF_Graph *g) {
  tn_graph *graph = tn_lock_graph(g, NULL);
  if (!graph) return 0;
  int count = graph->library.count;
  tn_unlock_graph(graph, NULL, NULL);
  return count;
}

int TF_GraphGetFunctions(TF_Graph *g, TF_Function **funcs, int max_func, TF_Status *status) {
  tn_graph *graph = tn_lock_graph(g, status);
  if (!graph) return 0;
  int count = 0;
  tn_status *err = tn_require_array(funcs, max_func, "functions");
  for (; !err && count < max_func && count < graph->library.count; count++) {
    err = tn_give_function(tn_object_retain(graph->library.functions[count]), &funcs[count]);
  }
  while (err && count > 0) TF_DeleteFunction(funcs[--count]);
  tn_unlock_graph(graph, err, status);
  return count;
}

/* The caller frees the text with free. */
static char *text_of(const char *message_name, tn_str message, size_t *length) {
  tn_bytes text = {0};
  tn_status *err = tn_wire_to_text(message_name, message, &text);
  if (err || !tn_bytes_extend(&text, 0)) tn_bytes_free(&text);
  tn_status_free(err);
  if (length) *length = text.size;
  return text.data;
}

char *TF_FunctionDebugString(TF_Function *func, size_t *len) {
  return text_of("FunctionDef", func ? func->function->encoded : tn_str_of(""), len);
}

const char *TF_GraphDebugString(TF_Graph *graph, size_t *len) {
  TF_Buffer *graph_def = TF_NewBuffer();
  TF_GraphToGraphDef(graph, graph_def, NULL);
  char *text = text_of("GraphDef", tn_buffer_str(graph_def), len);
  TF_DeleteBuffer(graph_def);
  return text;
}
