/* Measures how a library scales. LD_LIBRARY_PATH chooses the libtensorflow.so.2.
 *
 *   scale WORK SIZE
 *     Seconds and peak memory for one kind of work; see `works` below.
 *   scale growth [WORK]
 *     Each kind at its usual size and at ten times that.
 *     Fails if the time or the memory grows far faster than the size.
 *   scale eager OPS
 *     Resident memory after a tenth of the eager ops, and after all.
 *   scale cycles MODEL
 *     Resident memory over 10,000 cycles of loading, running and deleting a SavedModel
 *     whose default signature takes one float tensor.
 *
 * "variables" and "cycles" need Tenon. Files go to the working directory.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "tenon/tenon.h"
#include "tensorflow/c/eager/c_api.h"

#define COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define OP(type, ...) \
  finish(begin(type, (TF_Output[]){__VA_ARGS__}, COUNT(((TF_Output[]){__VA_ARGS__}))))

static TF_Status *status;
static TF_Graph *graph;

static void check(void) {
  if (TF_GetCode(status) == TF_OK) return;
  fprintf(stderr, "%s\n", TF_Message(status));
  exit(EXIT_FAILURE);
}

static double seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static double peak_megabytes(void) {
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  return (double)usage.ru_maxrss / 1024;
}

/* Building and running. Nothing is freed, since each work has a process of its own. */

static TF_Tensor *new_one(void) {
  TF_Tensor *one = TF_AllocateTensor(TF_FLOAT, NULL, 0, sizeof(float));
  *(float *)TF_TensorData(one) = 1;
  return one;
}

static const char *fresh_name(void) {
  static char name[32];
  static long serial;
  snprintf(name, sizeof name, "n%ld", serial++);
  return name;
}

static TF_OperationDescription *begin(const char *type, const TF_Output *inputs, int count) {
  TF_OperationDescription *description = TF_NewOperation(graph, type, fresh_name());
  for (int i = 0; i < count; i++) TF_AddInput(description, inputs[i]);
  return description;
}

static TF_Output finish(TF_OperationDescription *description) {
  TF_Output output = {TF_FinishOperation(description, status), 0};
  check();
  return output;
}

static TF_Output typed(TF_OperationDescription *description, TF_DataType dtype) {
  TF_SetAttrType(description, "dtype", dtype);
  return finish(description);
}

static TF_Output placeholder(void) {
  return typed(begin("Placeholder", NULL, 0), TF_FLOAT);
}

static TF_Output constant(TF_Tensor *value) {
  TF_OperationDescription *description = begin("Const", NULL, 0);
  TF_SetAttrTensor(description, "value", value, status);
  TF_DataType dtype = TF_TensorType(value);
  TF_DeleteTensor(value);
  return typed(description, dtype);
}

static TF_Output whole_number(int64_t value) {
  TF_Tensor *tensor = TF_AllocateTensor(TF_INT64, NULL, 0, sizeof value);
  memcpy(TF_TensorData(tensor), &value, sizeof value);
  return constant(tensor);
}

static TF_Output text(const char *value) {
  TF_Tensor *tensor = TF_AllocateTensor(TF_STRING, NULL, 0, sizeof(TF_TString));
  TF_StringInit(TF_TensorData(tensor));
  TF_StringCopy(TF_TensorData(tensor), value, strlen(value));
  return constant(tensor);
}

static TF_Output add_all(const TF_Output *terms, long count) {
  TF_OperationDescription *description = begin("AddN", NULL, 0);
  TF_AddInputList(description, terms, (int)count);
  return finish(description);
}

static TF_Session *new_session(void) {
  return TF_NewSession(graph, TF_NewSessionOptions(), status);
}

static float run_with_one(TF_Session *session, TF_Output x, TF_Output y) {
  TF_Tensor *one = new_one(), *result = NULL;
  TF_SessionRun(session, NULL, &x, &one, 1, &y, &result, 1, NULL, 0, NULL, status);
  check();
  return *(float *)TF_TensorData(result);
}

static void run_target(TF_Session *session, const TF_Operation *target) {
  TF_SessionRun(session, NULL, NULL, NULL, 0, NULL, NULL, 0, &target, 1, NULL, status);
  check();
}

/* As a model reaches its users. */
static float export_import_and_run(TF_Output x, TF_Output y) {
  TF_Buffer *graph_def = TF_NewBuffer();
  TF_GraphToGraphDef(graph, graph_def, status);
  graph = TF_NewGraph();
  TF_GraphImportGraphDef(graph, graph_def, TF_NewImportGraphDefOptions(), status);
  check();
  x.oper = TF_GraphOperationByName(graph, TF_OperationName(x.oper));
  y.oper = TF_GraphOperationByName(graph, TF_OperationName(y.oper));
  return run_with_one(new_session(), x, y);
}

static float slope_at_one(TF_Output x, TF_Output y) {
  TF_Output slope;
  TF_AddGradients(graph, &y, 1, &x, 1, NULL, status, &slope);
  check();
  return run_with_one(new_session(), x, slope);
}

/* The works. Each gives its size back, as the result of what it ran. */

static TF_Output add_often(TF_Output x, long count) {
  TF_Output sum = x;
  for (long i = 1; i < count; i++) sum = OP("AddV2", sum, x);
  return sum;
}

static float chain(long size) {
  TF_Output x = placeholder(), sum = add_often(x, size);
  return run_with_one(new_session(), x, sum);
}

static float fan(long size) {
  TF_Output x = placeholder(), *terms = calloc((size_t)size, sizeof *terms);
  for (long i = 0; i < size; i++) terms[i] = OP("Mul", OP("Relu", x), constant(new_one()));
  return export_import_and_run(x, add_all(terms, size));
}

static float gradient(long size) {
  TF_Output x = placeholder();
  return slope_at_one(x, add_often(x, size));
}

static float fetches(long size) {
  TF_Output *xs = calloc((size_t)size, sizeof *xs), *ys = calloc((size_t)size, sizeof *ys);
  TF_Tensor **values = calloc(2 * (size_t)size, sizeof(TF_Tensor *)), **results = values + size;
  for (long i = 0; i < size; i++) {
    ys[i] = OP("Square", xs[i] = placeholder());
    values[i] = new_one();
  }
  TF_SessionRun(new_session(), NULL, xs, values, (int)size, ys, results, (int)size, NULL, 0, NULL,
                status);
  check();
  float sum = 0;
  for (long i = 0; i < size; i++) sum += *(float *)TF_TensorData(results[i]);
  return sum;
}

/* Adds a function that gives its argument plus one. */
static TF_Function *new_increment(void) {
  TF_Graph *outer = graph, *body = graph = TF_NewGraph();
  TF_Output x = placeholder(), y = OP("AddV2", x, constant(new_one()));
  TF_Function *function =
      TF_GraphToFunction(body, fresh_name(), 0, -1, NULL, 1, &x, 1, &y, NULL, NULL, NULL, status);
  TF_DeleteGraph(body);
  TF_GraphCopyFunction(graph = outer, function, NULL, status);
  check();
  return function;
}

static float functions(long size) {
  TF_Output x = placeholder(), y = x;
  for (long i = 1; i < size; i++) y = OP(TF_FunctionName(new_increment()), y);
  return export_import_and_run(x, y);
}

static float branches(long size) {
  TF_Output x = placeholder(), y = x;
  for (long i = 1; i < size; i++) {
    const char *name = TF_FunctionName(new_increment());
    TF_OperationDescription *description = begin("If", &x, 1);
    TF_AddInputList(description, &y, 1);
    TF_SetAttrTypeList(description, "Tout", (TF_DataType[]){TF_FLOAT}, 1);
    TF_SetAttrFuncName(description, "then_branch", name, strlen(name));
    TF_SetAttrFuncName(description, "else_branch", name, strlen(name));
    y = finish(description);
  }
  return export_import_and_run(x, y);
}

static TF_Output add_in_loops(TF_Output x, long count) {
  TF_Output y = x;
  for (long i = 1; i < count; i++) {
    TF_Output values[] = {y, OP("AddV2", y, x)}, results[2];
    TF_WhileParams loop = TF_NewWhile(graph, values, 2, status);
    TF_Graph *outer = graph;
    graph = loop.cond_graph;
    loop.cond_output = OP("Less", loop.cond_inputs[0], loop.cond_inputs[1]);
    loop.body_outputs[0] = loop.body_outputs[1] = loop.body_inputs[1];
    loop.name = fresh_name();
    TF_FinishWhile(&loop, status, results);
    check();
    graph = outer;
    y = results[0];
  }
  return y;
}

static float loops(long size) {
  TF_Output x = placeholder();
  return export_import_and_run(x, add_in_loops(x, size));
}

static float loop_gradients(long size) {
  TF_Output x = placeholder();
  return slope_at_one(x, add_in_loops(x, size));
}

static TF_Session *load(const char *folder) {
  TF_SessionOptions *options = TF_NewSessionOptions();
  graph = TF_NewGraph();
  TF_Session *session = TF_LoadSessionFromSavedModel(
      options, NULL, folder, (const char *[]){"serve"}, 1, graph, NULL, status);
  TF_DeleteSessionOptions(options);
  check();
  return session;
}

static float variables(long size) {
  TF_Output x = placeholder(), one = constant(new_one());
  TF_Output *reads = calloc((size_t)size, sizeof *reads);
  TF_OperationDescription *start = begin("NoOp", NULL, 0);
  for (long i = 0; i < size; i++) {
    TF_OperationDescription *description = begin("VarHandleOp", NULL, 0);
    const char *name = fresh_name();
    TF_SetAttrString(description, "shared_name", name, strlen(name));
    TF_SetAttrShape(description, "shape", NULL, 0);
    TF_Output handle = typed(description, TF_FLOAT);
    TF_AddControlInput(start, OP("AssignVariableOp", handle, one).oper);
    reads[i] = OP("Mul", x, typed(begin("ReadVariableOp", &handle, 1), TF_FLOAT));
  }
  TenonTensorInfo input = {"x", .output = x}, output = {"y", .output = add_all(reads, size)};
  TF_Session *session = new_session();
  run_target(session, finish(start).oper);
  TenonSessionSave(session, "scale-model", NULL, 0,
                   &(TenonSignature){NULL, "", 1, &input, 1, &output}, 1, status);
  check();
  session = load("scale-model");
  const TenonSignature *signature = TenonSessionFindSignature(session, NULL, status);
  check();
  return run_with_one(session, signature->inputs[0].output, signature->outputs[0].output);
}

static TF_Output stage(const char *type, const TF_Output *inputs, int count, TF_DataType dtype,
                       int rank) {
  TF_OperationDescription *description = begin(type, inputs, count);
  TF_SetAttrTypeList(description, "output_types", &dtype, 1);
  TF_SetAttrShapeList(description, "output_shapes", (const int64_t *[]){(int64_t[]){-1}}, &rank, 1);
  return finish(description);
}

static float records(long size) {
  TF_Output path = text("scale-records"), gzip = text("GZIP"), all = whole_number(size);
  TF_OperationDescription *description = begin("TensorDataset", NULL, 0);
  TF_AddInputList(description, (TF_Output[]){text("a record that is too long to be inline")}, 1);
  TF_SetAttrShapeList(description, "output_shapes", (const int64_t *[]){NULL}, (int[]){0}, 1);
  TF_Output written =
      stage("RepeatDataset", (TF_Output[]){finish(description), all}, 2, TF_STRING, 0);
  TF_Session *session = new_session();
  run_target(session, OP("DatasetToTFRecord", written, path, gzip).oper);

  TF_Output seed = whole_number(1), read = OP("TFRecordDataset", path, gzip, whole_number(0));
  read = stage("ShuffleDataset", (TF_Output[]){read, all, seed, seed}, 4, TF_STRING, 0);
  read = stage("BatchDataset", (TF_Output[]){read, all}, 2, TF_STRING, 1);
  TF_Output count = OP("Size", stage("DatasetToSingleElement", &read, 1, TF_STRING, 1));
  description = begin("Cast", &count, 1);
  TF_SetAttrType(description, "DstT", TF_FLOAT);
  return run_with_one(session, placeholder(), finish(description));
}

typedef struct work {
  const char *name;
  float (*run)(long size);
  long usual_size; /* About the most that a real model has. */
} work;

static const work works[] = {
    {"chain", chain, 20000},        {"fan", fan, 5000},
    {"gradient", gradient, 5000},   {"fetches", fetches, 5000},
    {"functions", functions, 2000}, {"branches", branches, 1000},
    {"loops", loops, 500},          {"variables", variables, 2000},
    {"records", records, 100000},   {"loop_gradients", loop_gradients, 200},
};

typedef struct cost {
  double seconds, megabytes;
} cost;

static cost measure(const work *w, long size) {
  double start = seconds(), idle = peak_megabytes();
  graph = TF_NewGraph();
  if (w->run(size) != (float)size) {
    fprintf(stderr, "%s gave the wrong result\n", w->name);
    exit(EXIT_FAILURE);
  }
  return (cost){seconds() - start, peak_megabytes() - idle};
}

static cost measure_in_child(const work *w, long size) {
  int ends[2];
  cost found;
  if (fflush(stdout) != 0 || pipe(ends) != 0) exit(EXIT_FAILURE);
  if (fork() == 0) {
    found = measure(w, size);
    _exit(write(ends[1], &found, sizeof found) != sizeof found);
  }
  close(ends[1]);
  if (read(ends[0], &found, sizeof found) != sizeof found) exit(EXIT_FAILURE);
  close(ends[0]);
  wait(NULL);
  return found;
}

/* A single run's time can be doubled by other work on the machine. */
static cost measure_best(const work *w, long size) {
  enum { TRIES = 3 };
  cost best = measure_in_child(w, size);
  for (int i = 1; i < TRIES; i++) {
    const cost found = measure_in_child(w, size);
    if (found.seconds < best.seconds) best = found;
  }
  return best;
}

/* The larger run fits the caches worse, so ten times the size may take somewhat more than ten times
 * as long. What is quadratic takes a hundred. */
static int growth(const char *only) {
  enum { FACTOR = 10, MOST_GROWTH = 25 };
  int outcome = EXIT_SUCCESS;
  for (const work *w = works; w < works + COUNT(works); w++) {
    if (only && strcmp(only, w->name) != 0) continue;
    cost usual = measure_best(w, w->usual_size);
    cost large = measure_best(w, FACTOR * w->usual_size);
    double time = large.seconds / usual.seconds, memory = large.megabytes / usual.megabytes;
    printf("%-14s %6ld: %.3f s, %3.0f MB; ten times that: %.3f s (x%.1f), %3.0f MB (x%.1f)\n",
           w->name, w->usual_size, usual.seconds, usual.megabytes, large.seconds, time,
           large.megabytes, memory);
    if (time > MOST_GROWTH || memory > MOST_GROWTH) outcome = EXIT_FAILURE;
  }
  return outcome;
}

static int eager(long count) {
  TFE_Context *context = TFE_NewContext(TFE_NewContextOptions(), status);
  TFE_TensorHandle *one = TFE_NewTensorHandle(new_one(), status);
  double early = 0;
  for (long i = 0; i < count; i++) {
    TFE_TensorHandle *sum;
    TFE_Op *op = TFE_NewOp(context, "AddV2", status);
    TFE_OpAddInput(op, one, status);
    TFE_OpAddInput(op, one, status);
    TFE_Execute(op, &sum, &(int){1}, status);
    check();
    TFE_DeleteTensorHandle(sum);
    TFE_DeleteOp(op);
    if (i == count / 10) early = peak_megabytes();
  }
  printf("%ld eager ops: %.2f MB after a tenth, %.2f MB after all\n", count, early,
         peak_megabytes());
  return EXIT_SUCCESS;
}

/* Zeros, with 1 for each unknown dimension. */
static TF_Tensor *new_input(const TenonTensorInfo *info) {
  int64_t dims[16];
  size_t bytes = sizeof(float);
  int rank = info->num_dims > 0 ? info->num_dims : 0;
  for (int i = 0; i < rank; i++) bytes *= (size_t)(dims[i] = info->dims[i] < 0 ? 1 : info->dims[i]);
  TF_Tensor *input = TF_AllocateTensor(TF_FLOAT, dims, rank, bytes);
  memset(TF_TensorData(input), 0, bytes);
  return input;
}

static int cycles(const char *folder) {
  enum { CYCLES = 10000 };
  double early = 0;
  for (int i = 0; i < CYCLES; i++) {
    TF_Session *session = load(folder);
    const TenonSignature *signature = TenonSessionFindSignature(session, NULL, status);
    check();
    TF_Tensor *input = new_input(signature->inputs), *output;
    TF_SessionRun(session, NULL, &signature->inputs->output, &input, 1, &signature->outputs->output,
                  &output, 1, NULL, 0, NULL, status);
    check();
    TF_DeleteTensor(input);
    TF_DeleteTensor(output);
    TF_DeleteSession(session, status);
    TF_DeleteGraph(graph);
    if (i == CYCLES / 10) early = peak_megabytes();
  }
  printf("%d cycles: %.2f MB after a tenth, %.2f MB after all\n", CYCLES, early, peak_megabytes());
  return EXIT_SUCCESS;
}

int main(int argc, char **argv) {
  const char *command = argc > 1 ? argv[1] : "";
  long size = argc == 3 ? strtol(argv[2], NULL, 10) : 0;
  status = TF_NewStatus();
  if (strcmp(command, "growth") == 0) return growth(argv[2]);
  if (argc == 3 && strcmp(command, "cycles") == 0) return cycles(argv[2]);
  if (size > 0 && strcmp(command, "eager") == 0) return eager(size);
  for (const work *w = works; size > 0 && w < works + COUNT(works); w++) {
    if (strcmp(command, w->name) != 0) continue;
    double taken = measure(w, size).seconds;
    printf("%s of %ld: %.3f s, %.0f MB\n", w->name, size, taken, peak_megabytes());
    return EXIT_SUCCESS;
  }
  fprintf(stderr, "usage: scale WORK SIZE | growth [WORK] | eager OPS | cycles MODEL\n");
  return EXIT_FAILURE;
}
