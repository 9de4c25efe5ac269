/* One step of an optimizer. The inputs are variables, and then a gradient among scalars. */
#include <tgmath.h>

#include "base/integer.h"
#include "ops/state/access.h"
#include "tensor/convert.h"
#include "tensor/elementwise.h"

enum { MAX_SCALARS = 6, TILE = 512 };

typedef struct step_options {
  bool is_nesterov;
  bool updates_slots;
} step_options;

typedef struct step_operands {
  void *variables[TN_MAX_UPDATED];
  const void *gradient;
  const void *scalars; /* In the order of the inputs; those that the op lacks are zero. */
  step_options options;
} step_operands;

typedef void step_loop(const step_operands *step, int64_t count);

#define LOOPS "ops/state/optimizer_steps.inc"
#include "tensor/each_loop_type.inc"

typedef struct optimizer {
  int variable_count;
  int gradient_input;
  step_loop *loops[TN_LOOP_TYPES];
} optimizer;

#define STEP_LOOPS(name) \
  { TN_FLOAT_LOOPS(name), TN_COMPLEX_LOOPS(name) }

static const optimizer descent = {1, 2, STEP_LOOPS(descent)};
static const optimizer momentum = {2, 3, STEP_LOOPS(momentum)};
static const optimizer keras_momentum = {2, 3, STEP_LOOPS(keras_momentum)};
static const optimizer adagrad = {2, 3, STEP_LOOPS(adagrad)};
static const optimizer adagrad_v2 = {2, 4, STEP_LOOPS(adagrad)};
static const optimizer rms_prop = {3, 7, STEP_LOOPS(rms_prop)};
static const optimizer adam = {3, 9, STEP_LOOPS(adam)};

extern const tn_op tn_optimizer_ops[];

static const optimizer *optimizer_of(const char *op_name) {
  const tn_op *op = tn_optimizer_ops;
  while (!tn_same(op->name, op_name)) op++;
  return op->variant;
}

static tn_status *step_shape(tn_infer *c) {
  const optimizer *method = optimizer_of(c->op_name);
  tn_shape shape = *tn_infer_input(c, method->gradient_input);
  for (int i = 0; i < c->input_count; i++) {
    if (i < method->variable_count) {
      TN_TRY(tn_shape_merge(&shape, tn_infer_variable(c, i)));
    } else if (i != method->gradient_input) {
      TN_TRY(tn_infer_check_rank(c, i, 0, 0));
    }
  }
  return tn_infer_set_ref(c, &shape);
}

static tn_status *step_prepare(tn_kernel *kernel) {
  step_options *options = kernel->state;
  options->is_nesterov = tn_attr_bool(kernel->attrs, "use_nesterov");
  options->updates_slots = tn_attr_bool(kernel->attrs, "update_slots");
  return NULL;
}

typedef struct step_job {
  step_loop *loop;
  tn_tensor *const *variables;
  int variable_count;
  const tn_tensor *gradient;
  double _Complex scalars[MAX_SCALARS]; /* Room for those of any working dtype. */
  step_options options;
} step_job;

static void step_range(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const step_job *job = context;
  step_operands step = {{NULL}, tn_tensor_at(job->gradient, begin), job->scalars, job->options};
  for (int i = 0; i < job->variable_count; i++) {
    step.variables[i] = tn_tensor_at(job->variables[i], begin);
  }
  job->loop(&step, end - begin);
}

static void step_range_of_halves(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const step_job *job = context;
  tn_dtype dtype = job->gradient->dtype;
  float gradient[TILE];
  float tiles[TN_MAX_UPDATED][TILE];
  step_operands step = {{tiles[0], tiles[1], tiles[2]}, gradient, job->scalars, job->options};
  for (int64_t first = begin; first < end; first += TILE) {
    int64_t count = tn_min(TILE, end - first);
    tn_convert(dtype, tn_tensor_at(job->gradient, first), TN_FLOAT, gradient, count);
    for (int i = 0; i < job->variable_count; i++) {
      tn_convert(dtype, tn_tensor_at(job->variables[i], first), TN_FLOAT, tiles[i], count);
    }
    job->loop(&step, count);
    for (int i = 0; i < job->variable_count; i++) {
      tn_convert(TN_FLOAT, tiles[i], dtype, tn_tensor_at(job->variables[i], first), count);
    }
  }
}

static tn_status *collect_scalars(tn_call *c, const optimizer *method, tn_dtype working,
                                  char *next) {
  for (int i = method->variable_count; i < c->input_count; i++) {
    if (i == method->gradient_input) continue;
    const tn_tensor *scalar;
    TN_TRY(tn_input_ranked(c, i, 0, "an optimizer's coefficient", &scalar));
    tn_convert(scalar->dtype, scalar->data, working, next, 1);
    next += tn_dtype_size(working);
  }
  return NULL;
}

static tn_status *take_step(tn_call *c, tn_tensor *const *values) {
  const optimizer *method = tn_variant(c);
  const tn_tensor *gradient = tn_input(c, method->gradient_input);
  for (int i = 0; i < method->variable_count; i++) {
    if (tn_shape_equal(&values[i]->shape, &gradient->shape)) continue;
    return tn_invalid("the variable at input %d has shape %s, but the gradient has shape %s", i,
                      tn_shape_text(&values[i]->shape).text, tn_shape_text(&gradient->shape).text);
  }
  step_job job = {
      .loop = method->loops[tn_loop_type_of(gradient->dtype)],
      .variables = values,
      .variable_count = method->variable_count,
      .gradient = gradient,
      .options = *(const step_options *)tn_state(c),
  };
  tn_dtype working = tn_working_dtype(gradient->dtype);
  TN_TRY(collect_scalars(c, method, working, (char *)job.scalars));
  tn_parallel_for(c->threads, gradient->count, tn_grain_for(0.4 * method->variable_count),
                  working == gradient->dtype ? step_range : step_range_of_halves, &job);
  return NULL;
}

static tn_status *step_run(tn_call *c) {
  const optimizer *method = tn_variant(c);
  tn_dtype dtype = tn_input(c, method->gradient_input)->dtype;
  tn_status *err = tn_update_input_variables(c, method->variable_count, dtype, take_step);
  /* The reference's code for a missing variable, in these ops alone. */
  if (err) return err->code == TN_NOT_FOUND ? tn_recode(err, TN_INTERNAL) : err;
  return tn_pass_ref_on(c);
}

#define OPTIMIZER_OP(op_name, method)                                                  \
  {                                                                                    \
    .name = (op_name), .types = TN_FLOATS | TN_COMPLEXES, .flags = TN_WRITES_VARIABLE, \
    .variant = &(method), .shape = step_shape, .state_size = sizeof(step_options),     \
    .prepare = step_prepare, .run = step_run                                           \
  }

const tn_op tn_optimizer_ops[] = {
    OPTIMIZER_OP("ApplyGradientDescent", descent),
    OPTIMIZER_OP("ApplyMomentum", momentum),
    OPTIMIZER_OP("ApplyAdagrad", adagrad),
    OPTIMIZER_OP("ApplyAdagradV2", adagrad_v2),
    OPTIMIZER_OP("ApplyRMSProp", rms_prop),
    OPTIMIZER_OP("ApplyAdam", adam),
    OPTIMIZER_OP("ResourceApplyGradientDescent", descent),
    OPTIMIZER_OP("ResourceApplyMomentum", momentum),
    OPTIMIZER_OP("ResourceApplyKerasMomentum", keras_momentum),
    OPTIMIZER_OP("ResourceApplyAdagrad", adagrad),
    OPTIMIZER_OP("ResourceApplyAdagradV2", adagrad_v2),
    OPTIMIZER_OP("ResourceApplyRMSProp", rms_prop),
    OPTIMIZER_OP("ResourceApplyAdam", adam),
    {0},
};
