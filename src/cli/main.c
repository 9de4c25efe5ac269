/* The tenon command: shows what a model takes and gives, checks it, runs it and times it. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "audit.h"
#include "bench.h"
#include "common.h"
#include "input.h"
#include "model.h"
#include "npy.h"
#include "options.h"
#include "print.h"

/* One side of a run: the tensors that are fed or fetched, and their values. */
typedef struct binding {
  ports ports;
  TF_Output *tensors;
  TF_Tensor **values;
} binding;

static binding new_binding(int count) {
  return (binding){.tensors = allocated(calloc(count + 1, sizeof(TF_Output))),
                   .values = allocated(calloc(count + 1, sizeof(TF_Tensor *)))};
}

static void binding_free(binding *b) {
  for (int i = 0; i < b->ports.count; i++) TF_DeleteTensor(b->values[i]);
  ports_free(&b->ports);
  free(b->tensors);
  free(b->values);
}

static bool binds(const binding *b, int count, TF_Output tensor) {
  for (int i = 0; i < count; i++) {
    if (b->tensors[i].oper == tensor.oper && b->tensors[i].index == tensor.index) return true;
  }
  return false;
}

/* Splits NAME=FILE in place and returns the name. A bare FILE goes to the only input. */
static const char *split_argument(const ports *inputs, char *argument, const char **path) {
  char *equals = strchr(argument, '=');
  *path = equals ? equals + 1 : argument;
  if (equals) {
    *equals = '\0';
    return argument;
  }
  if (inputs->count == 1) return inputs->items->key;
  fail("the model has %d inputs, so write NAME=%s; `tenon show` lists them", inputs->count, *path);
}

static binding read_inputs(const model *m, const signature *s, const options *o) {
  binding feeds = new_binding(o->inputs.count + s->inputs.count);
  for (int i = 0; i < o->inputs.count; i++) {
    const char *path, *name = split_argument(&s->inputs, o->inputs.items[i], &path);
    const port *input = model_choose(m, &s->inputs, "input", name, &feeds.ports);
    if (binds(&feeds, i, input->tensor)) fail("the input '%s' is given twice", name);
    feeds.tensors[i] = input->tensor;
    feeds.values[i] = input_read(input, path, o->range);
  }
  return feeds;
}

static binding choose_outputs(const model *m, const signature *s, words names) {
  int count = names.count ? names.count : s->outputs.count;
  if (!count) fail("the model has no evident outputs; name a tensor with --output");
  binding fetches = new_binding(count);
  for (int i = 0; i < count; i++) {
    const char *name = names.count ? names.items[i] : s->outputs.items[i].key;
    fetches.tensors[i] = model_choose(m, &s->outputs, "output", name, &fetches.ports)->tensor;
  }
  return fetches;
}

static void run_init(const model *m, const char *name) {
  const TF_Operation *target = TF_GraphOperationByName(m->graph, name);
  if (!target) fail("--init: the model has no operation '%s'", name);
  TF_SessionRun(m->session, NULL, NULL, NULL, 0, NULL, NULL, 0, &target, 1, NULL, m->status);
  check(m->status, name);
}

/* Only a run shows which inputs the outputs need, so the missing ones are named if it fails. */
static void check_run(const model *m, const signature *s, const binding *feeds) {
  if (TF_GetCode(m->status) == TF_OK) return;
  char *missing = NULL;
  for (int i = 0; i < s->inputs.count; i++) {
    const port *input = &s->inputs.items[i];
    if (!binds(feeds, feeds->ports.count, input->tensor)) append(&missing, ", ", input->key);
  }
  if (missing) fail("%s\nNo NAME=FILE was given for: %s", TF_Message(m->status), missing);
  check(m->status, NULL);
}

/* Percent signs and slashes in the key are escaped as in a URL, so that each key has its file. */
static void save_output(const char *folder, const char *key, TF_Tensor *value) {
  if (mkdir(folder, 0777) != 0 && errno != EEXIST)
    fail("cannot create %s: %s", folder, strerror(errno));
  char *path = formatted("%s/", folder);
  for (; *key; key++)
    append(&path, "", *key == '/' ? "%2F" : *key == '%' ? "%25" : (char[]){*key, '\0'});
  append(&path, "", ".npy");
  npy_write(value, path);
  free(path);
}

static void run(const model *m, const options *o) {
  const signature *s = model_signature(m, o->signature);
  labels names = o->labels ? labels_read(o->labels) : (labels){0};
  binding feeds = read_inputs(m, s, o), fetches = choose_outputs(m, s, o->outputs);
  for (int i = 0; i < o->inits.count; i++) run_init(m, o->inits.items[i]);
  TF_SessionRun(m->session, NULL, feeds.tensors, feeds.values, feeds.ports.count, fetches.tensors,
                fetches.values, fetches.ports.count, NULL, 0, NULL, m->status);
  check_run(m, s, &feeds);
  for (int i = 0; i < fetches.ports.count; i++) {
    const char *key = fetches.ports.items[i].key;
    if (o->save) save_output(o->save, key, fetches.values[i]);
    if (o->top) {
      print_top(key, fetches.values[i], o->top, &names);
    } else if (!o->save) {
      print_tensor(key, fetches.values[i]);
    }
  }
  binding_free(&feeds);
  binding_free(&fetches);
  labels_free(&names);
}

static void make_up_missing(const model *m, const signature *s, long batch, binding *feeds) {
  for (const port *input = s->inputs.items; input < s->inputs.items + s->inputs.count; input++) {
    int count = feeds->ports.count;
    if (binds(feeds, count, input->tensor)) continue;
    const port *chosen = model_choose(m, &s->inputs, "input", input->key, &feeds->ports);
    feeds->tensors[count] = chosen->tensor;
    feeds->values[count] = bench_input(chosen, batch);
  }
}

/* Only without files are the inputs made up: with them, the rest may be meant to have defaults. */
static void time_model(const model *m, const options *o) {
  const signature *s = model_signature(m, o->signature);
  binding feeds = read_inputs(m, s, o), fetches = choose_outputs(m, s, o->outputs);
  if (o->inputs.count == 0) make_up_missing(m, s, o->batch, &feeds);
  for (int i = 0; i < o->inits.count; i++) run_init(m, o->inits.items[i]);
  TenonCall *call = TenonNewCall(m->session, feeds.tensors, feeds.ports.count, fetches.tensors,
                                 fetches.ports.count, NULL, 0, m->status);
  check(m->status, NULL);
  TenonCallRun(call, feeds.values, fetches.values, m->status);
  check_run(m, s, &feeds);
  bench(call, feeds.values, fetches.values, o);
  TenonDeleteCall(call);
  binding_free(&feeds);
  binding_free(&fetches);
}

static int load_and_use(const options *o) {
  model m = model_load(o->model, o->tags);
  if (o->command == RUN) {
    run(&m, o);
  } else if (o->command == BENCH) {
    time_model(&m, o);
  } else {
    for (int i = 0; i < m.signature_count; i++) print_signature(&m.signatures[i]);
  }
  model_free(&m);
  return EXIT_SUCCESS;
}

int main(int argc, char **argv) {
  options o = options_parse(argc, argv);
  int status = o.command == CHECK ? audit_model(&o) : load_and_use(&o);
  if (fflush(stdout) != 0 || ferror(stdout)) fail("cannot write the results: %s", strerror(errno));
  options_free(&o);
  return status;
}
