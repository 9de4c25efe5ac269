/* A loaded model, and the named tensors through which it is run. */
#ifndef TENON_CLI_MODEL_H
#define TENON_CLI_MODEL_H

#include "tensorflow/c/c_api.h"
#include "value.h"

/* An input or an output. */
typedef struct port {
  char *key;
  TF_Output tensor; /* Has no operation if the graph lacks what a signature names. */
  TF_DataType dtype;
  shape shape;
} port;

typedef struct ports {
  port *items;
  int count;
} ports;

typedef struct signature {
  char *key; /* NULL for the one that stands for a graph without signatures. */
  ports inputs, outputs;
} signature;

typedef struct model {
  TF_Status *status;
  TF_Graph *graph;
  TF_Session *session;
  signature *signatures;
  int signature_count; /* At least one. */
} model;

/* `tags` has commas between them, and may be NULL. A model without signatures is given one: its
 * placeholders, and the results that nothing uses. */
model model_load(const char *path, const char *tags);
void model_free(model *m);

/* The lines that TenonSavedModelMissingOps describes, for the caller to free. Loads nothing. */
char *model_missing_ops(const char *path, const char *tags, const char *const *outputs,
                        int output_count);

/* The signature with this key; for NULL, the default one or the only one. */
const signature *model_signature(const model *m, const char *key);

/* Adds to `chosen` the port of `known` with this key, or else the graph's tensor of this name.
 * `role` is "input" or "output". */
const port *model_choose(const model *m, const ports *known, const char *role, const char *name,
                         ports *chosen);

void ports_free(ports *list);

#endif
