#include "bench.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "chain.h"
#include "common.h"
#include "profile.h"

enum { WARM_UPS = 3, LEAST_RUNS = 10, MOST_RUNS = 1000 * 1000, MOST_PROFILED_RUNS = 20 };
static const double usual_seconds = 2;

TF_Tensor *bench_input(const port *input, long batch) {
  enum { MOST_ELEMENTS = 1 << 30 };
  shape dims = input->shape;
  dtype_kind kind = kind_of(input->dtype);
  if (dims.rank < 0 || kind == KIND_OPAQUE) {
    fail("no value can be made up for the input '%s'; give it as %s=FILE", input->key, input->key);
  }
  double count = 1;
  for (int axis = 0; axis < dims.rank; axis++) {
    if (dims.dims[axis] < 0) dims.dims[axis] = axis == 0 ? batch : 1;
    count *= (double)dims.dims[axis];
  }
  if (count > MOST_ELEMENTS)
    fail("the input '%s' would have %.0f elements; use a smaller --batch", input->key, count);
  if (kind == KIND_STRING) return new_tensor(TF_STRING, &dims);

  TF_Tensor *floats = new_tensor(TF_FLOAT, &dims);
  float *values = TF_TensorData(floats);
  unsigned short seed[3] = {0};
  for (int64_t i = 0; i < (int64_t)count; i++)
    values[i] = kind == KIND_FLOAT ? (float)erand48(seed) : 0;
  TF_Tensor *converted = cast(floats, input->dtype, input->key);
  TF_DeleteTensor(floats);
  return converted;
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static int by_value(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void print_latencies(double *seconds, long count) {
  static const struct {
    const char *name;
    double share;
  } ranks[] = {{"min", 0}, {"p50", 0.5}, {"p90", 0.9}, {"p99", 0.99}, {"max", 1}};
  qsort(seconds, (size_t)count, sizeof *seconds, by_value);
  printf("%ld runs, in ms:", count);
  for (size_t i = 0; i < sizeof ranks / sizeof *ranks; i++) {
    printf("  %s %.4g", ranks[i].name, 1e3 * seconds[(long)(ranks[i].share * (double)(count - 1))]);
  }
  putchar('\n');
}

typedef struct subject {
  TenonCall *call;
  TF_Tensor *const *inputs;
  TF_Tensor **outputs;
  TF_Status *status;
} subject;

static double time_run(const subject *s) {
  double start = now();
  TenonCallRun(s->call, s->inputs, s->outputs, s->status);
  double seconds = now() - start;
  check(s->status, NULL);
  return seconds;
}

static long time_runs(const subject *s, long wanted) {
  long most = wanted ? wanted : MOST_RUNS, count = 0;
  double *seconds = allocated(calloc((size_t)most, sizeof *seconds));
  for (double end = now() + usual_seconds; count < most; count++) {
    if (!wanted && count >= LEAST_RUNS && now() > end) break;
    seconds[count] = time_run(s);
  }
  print_latencies(seconds, count);
  free(seconds);
  return count;
}

/* Steps are timed in runs of their own, since that slows small models. */
void bench(TenonCall *call, TF_Tensor *const *inputs, TF_Tensor **outputs, const options *o) {
  subject s = {call, inputs, outputs, allocated(TF_NewStatus())};
  for (int i = 0; i < WARM_UPS; i++) time_run(&s);
  long runs = time_runs(&s, o->runs);

  profile steps = {0};
  TenonCallSetStepVisitor(call, profile_add, &steps);
  for (; steps.runs < runs && steps.runs < MOST_PROFILED_RUNS; steps.runs++) {
    steps.last_run = steps.count;
    time_run(&s);
  }
  TenonCallSetStepVisitor(call, NULL, NULL);
  if (o->trace) profile_write_trace(&steps, o->trace);
  profile_print(&steps, o->top);
  profile_free(&steps);
  TF_DeleteStatus(s.status);
}
