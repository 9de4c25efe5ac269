#include "model.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "common.h"
#include "tenon/tenon.h"

/* Adds a copy of `like` under `key`. */
static port *add_port(ports *list, const char *key, const port *like) {
  list->items = allocated(realloc(list->items, (list->count + 1) * sizeof *list->items));
  port *added = &list->items[list->count++];
  *added = *like;
  added->key = formatted("%s", key);
  return added;
}

void ports_free(ports *list) {
  for (int i = 0; i < list->count; i++) free(list->items[i].key);
  free(list->items);
}

static signature *add_signature(model *m, const char *key) {
  m->signatures = allocated(realloc(m->signatures, (m->signature_count + 1) * sizeof(signature)));
  signature *added = &m->signatures[m->signature_count++];
  *added = (signature){.key = key ? formatted("%s", key) : NULL};
  return added;
}

/* The tensor with the dtype and shape that the graph infers for it. */
static port inferred_port(const model *m, TF_Output tensor) {
  port p = {.tensor = tensor, .dtype = dtype_plain(TF_OperationOutputType(tensor))};
  p.shape.rank = TF_GraphGetTensorNumDims(m->graph, tensor, m->status);
  if (p.shape.rank > MAX_RANK) p.shape.rank = -1;
  if (p.shape.rank > 0)
    TF_GraphGetTensorShape(m->graph, tensor, p.shape.dims, p.shape.rank, m->status);
  check(m->status, NULL);
  return p;
}

static bool has_type(TF_Operation *operation, const char *prefix) {
  return strncmp(TF_OperationOpType(operation), prefix, strlen(prefix)) == 0;
}

/* Whether the graph seems to exist for this operation's first output. Leftover constants and the
 * ops that initialize or save variables also have no consumers. */
static bool is_result(TF_Operation *operation) {
  int count = TF_OperationNumOutputs(operation);
  for (int i = 0; i < count; i++) {
    if (TF_OperationOutputNumConsumers((TF_Output){operation, i})) return false;
  }
  return count && TF_OperationNumInputs(operation) && !has_type(operation, "Assign") &&
         !has_type(operation, "Placeholder") && !strstr(TF_OperationName(operation), "save/") &&
         kind_of(TF_OperationOutputType((TF_Output){operation, 0})) != KIND_OPAQUE;
}

static void infer_signature(model *m) {
  signature *whole = add_signature(m, NULL);
  size_t position = 0;
  for (TF_Operation *operation; (operation = TF_GraphNextOperation(m->graph, &position));) {
    bool is_input = has_type(operation, "Placeholder");
    if (!is_input && !is_result(operation)) continue;
    port p = inferred_port(m, (TF_Output){operation, 0});
    add_port(is_input ? &whole->inputs : &whole->outputs, TF_OperationName(operation), &p);
  }
}

static void add_declared_ports(ports *list, const TenonTensorInfo *infos, int count) {
  for (const TenonTensorInfo *info = infos; count--; info++) {
    port p = {.tensor = info->output, .dtype = dtype_plain(info->dtype)};
    p.shape.rank = info->num_dims > MAX_RANK ? -1 : info->num_dims;
    for (int axis = 0; axis < p.shape.rank; axis++) p.shape.dims[axis] = info->dims[axis];
    add_port(list, info->key, &p);
  }
}

static void read_signatures(model *m) {
  int count;
  const TenonSignature *declared = TenonSessionSignatures(m->session, &count);
  for (int i = 0; i < count; i++) {
    signature *added = add_signature(m, declared[i].key);
    add_declared_ports(&added->inputs, declared[i].inputs, declared[i].num_inputs);
    add_declared_ports(&added->outputs, declared[i].outputs, declared[i].num_outputs);
  }
}

/* Checks the call that gave a buffer, and makes that a string for the caller to free. */
static char *text_of(TF_Buffer *buffer, const TF_Status *status, const char *subject) {
  check(status, subject);
  char *text =
      formatted("%.*s", (int)buffer->length, buffer->length ? (const char *)buffer->data : "");
  TF_DeleteBuffer(buffer);
  return text;
}

/* The model's only set of tags, or else the one for serving. The caller frees it. */
static char *default_tags(TF_Status *status, const char *folder) {
  char *sets = text_of(TenonSavedModelTags(folder, status), status, NULL);
  char *line_end = sets + strcspn(sets, "\n");
  char *tags = *line_end && line_end[1] ? formatted("serve")
                                        : formatted("%.*s", (int)(line_end - sets), sets);
  free(sets);
  return tags;
}

/* The caller frees both pointers. */
typedef struct tag_list {
  char *text;
  const char **items;
  int count;
} tag_list;

static tag_list choose_tags(TF_Status *status, const char *folder, const char *tags) {
  tag_list list = {.text = tags ? formatted("%s", tags) : default_tags(status, folder)};
  list.items = allocated(calloc(strlen(list.text) + 1, sizeof *list.items));
  char *rest = list.text;
  for (const char *tag; (tag = strsep(&rest, ","));) {
    if (*tag) list.items[list.count++] = tag;
  }
  return list;
}

static void load_saved_model(model *m, const char *folder, const char *tags,
                             TF_SessionOptions *config) {
  tag_list list = choose_tags(m->status, folder, tags);
  m->session = TF_LoadSessionFromSavedModel(config, NULL, folder, list.items, list.count, m->graph,
                                            NULL, m->status);
  check(m->status, NULL);
  free(list.items);
  free(list.text);
  read_signatures(m);
}

/* In the binary form, every node has the control character 0x12 before its op. */
static bool is_text(const file *contents) {
  for (size_t i = 0; i < contents->size; i++) {
    unsigned char byte = contents->data[i];
    if (iscntrl(byte) && !isspace(byte)) return false;
  }
  return true;
}

static void free_contents(void *data, size_t length) {
  (void)length;
  free(data);
}

/* In the binary form. */
static TF_Buffer *read_graph_def(TF_Status *status, const char *path) {
  file contents = read_file(path);
  if (!contents.size) fail("%s is empty", path);
  if (file_starts_with(&contents, "PK\3\4") || file_starts_with(&contents, "\x89HDF")) {
    fail("%s is an archive or a Keras file; unpack it, or in Python call model.export(FOLDER)",
         path);
  }
  if (!is_text(&contents)) {
    TF_Buffer *binary = allocated(TF_NewBuffer());
    *binary = (TF_Buffer){contents.data, contents.size, free_contents};
    return binary;
  }
  TF_Buffer *converted = TenonGraphDefFromText(contents.data, contents.size, status);
  check(status, path);
  free(contents.data);
  return converted;
}

static void load_graph(model *m, const char *path, TF_SessionOptions *config) {
  TF_Buffer *graph_def = read_graph_def(m->status, path);
  TF_ImportGraphDefOptions *import = allocated(TF_NewImportGraphDefOptions());
  TF_GraphImportGraphDef(m->graph, graph_def, import, m->status);
  check(m->status, path);
  TF_DeleteImportGraphDefOptions(import);
  TF_DeleteBuffer(graph_def);
  m->session = TF_NewSession(m->graph, config, m->status);
  check(m->status, path);
}

/* The SavedModel's folder, if the path names that or the main file in it; otherwise NULL. */
static char *saved_model_folder(const char *path) {
  struct stat info;
  if (stat(path, &info) != 0) return NULL;
  if (S_ISDIR(info.st_mode)) return formatted("%s", path);
  const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
  if (strcmp(name, "saved_model.pb") != 0 && strcmp(name, "saved_model.pbtxt") != 0) return NULL;
  return formatted("%.*s.", (int)(name - path), path);
}

model model_load(const char *path, const char *tags) {
  model m = {.status = allocated(TF_NewStatus()), .graph = allocated(TF_NewGraph())};
  TF_SessionOptions *config = allocated(TF_NewSessionOptions());
  char *folder = saved_model_folder(path);
  if (folder) {
    load_saved_model(&m, folder, tags, config);
  } else {
    load_graph(&m, path, config);
  }
  free(folder);
  TF_DeleteSessionOptions(config);
  if (!m.signature_count) infer_signature(&m);
  return m;
}

char *model_missing_ops(const char *path, const char *tags, const char *const *outputs,
                        int output_count) {
  TF_Status *status = allocated(TF_NewStatus());
  char *folder = saved_model_folder(path), *lines;
  if (folder) {
    if (output_count) fail("--output is for a GraphDef; for a SavedModel, use --signature");
    tag_list list = choose_tags(status, folder, tags);
    lines =
        text_of(TenonSavedModelMissingOps(folder, list.items, list.count, status), status, NULL);
    free(list.items);
    free(list.text);
  } else {
    TF_Buffer *graph_def = read_graph_def(status, path);
    lines =
        text_of(TenonGraphDefMissingOps(graph_def, outputs, output_count, status), status, path);
    TF_DeleteBuffer(graph_def);
  }
  free(folder);
  TF_DeleteStatus(status);
  return lines;
}

void model_free(model *m) {
  for (int i = 0; i < m->signature_count; i++) {
    free(m->signatures[i].key);
    ports_free(&m->signatures[i].inputs);
    ports_free(&m->signatures[i].outputs);
  }
  free(m->signatures);
  TF_DeleteSession(m->session, m->status);
  TF_DeleteGraph(m->graph);
  TF_DeleteStatus(m->status);
}

const signature *model_signature(const model *m, const char *key) {
  if (!m->signatures->key) {
    if (key) fail("the model has no signatures; name tensors with --output");
    return m->signatures;
  }
  int count;
  const TenonSignature *found = TenonSessionFindSignature(m->session, key, m->status);
  check(m->status, "--signature");
  return &m->signatures[found - TenonSessionSignatures(m->session, &count)];
}

/* The tensor "operation:index" or "operation"; it has no operation if there is none. */
static TF_Output find_tensor(TF_Graph *graph, const char *name) {
  size_t length = strcspn(name, ":");
  char *operation_name = allocated(strndup(name, length)), *end = "";
  TF_Operation *operation = TF_GraphOperationByName(graph, operation_name);
  free(operation_name);
  long index = name[length] ? strtol(name + length + 1, &end, 10) : 0;
  bool exists = operation && !*end && index >= 0 && index < TF_OperationNumOutputs(operation);
  return exists ? (TF_Output){operation, (int)index} : (TF_Output){0};
}

static port find_port(const model *m, const ports *known, const char *role, const char *name) {
  for (int i = 0; i < known->count; i++) {
    if (strcmp(known->items[i].key, name) == 0) return known->items[i];
  }
  TF_Output tensor = find_tensor(m->graph, name);
  if (tensor.oper) return inferred_port(m, tensor);
  char *keys = NULL;
  for (int i = 0; i < known->count; i++) append(&keys, ", ", known->items[i].key);
  fail("the model has no %s '%s'; its %ss are: %s", role, name, role, keys ? keys : "none");
}

const port *model_choose(const model *m, const ports *known, const char *role, const char *name,
                         ports *chosen) {
  port found = find_port(m, known, role, name);
  if (!found.tensor.oper) fail("the %s '%s' names a tensor that the graph lacks", role, name);
  if (kind_of(found.dtype) == KIND_OPAQUE) {
    fail("the %s '%s' has the dtype %s, which no file holds", role, name, dtype_name(found.dtype));
  }
  return add_port(chosen, name, &found);
}
