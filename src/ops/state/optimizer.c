/* One step of an optimizer. The inputs are variables, and then a gradient among scalars. In a
 * sparse op, the gradient holds some rows only, and the next input says which. */
#include "compute/optimizer.h"

#include <inttypes.h>

#include "base/integer.h"
#include "ops/dense/deferred.h"
#include "ops/state/access.h"
#include "tensor/convert.h"

_Static_assert((int)TN_STEP_MAX_VARIABLES <= (int)TN_MAX_UPDATED, "a step locks all its variables");
_Static_assert((int)TN_STEP_MAX_VARIABLES <= (int)TN_MOST_SINK_ARRAYS, "and may fetch them all");

enum { TILE_BYTES = 2048 };

typedef struct optimizer {
  tn_step_rule rule;
  int variable_count;
  int gradient_input;
  /* Optional: for each scalar, '+' if it must be positive, '0' if it must not be negative, and '-'
   * if it must not be positive. */
  const char *signs;
} optimizer;

static const optimizer descent = {TN_STEP_DESCENT, 1, 2, NULL};
static const optimizer momentum = {TN_STEP_MOMENTUM, 2, 3, NULL};
static const optimizer keras_momentum = {TN_STEP_KERAS_MOMENTUM, 2, 3, NULL};
static const optimizer adagrad = {TN_STEP_ADAGRAD, 2, 3, NULL};
static const optimizer adagrad_v2 = {TN_STEP_ADAGRAD, 2, 4, NULL};
static const optimizer adadelta = {TN_STEP_ADADELTA, 3, 6, NULL};
static const optimizer rms_prop = {TN_STEP_RMS_PROP, 3, 7, NULL};
static const optimizer centered_rms_prop = {TN_STEP_CENTERED_RMS_PROP, 4, 8, NULL};
static const optimizer adam = {TN_STEP_ADAM, 3, 9, NULL};
static const optimizer amsgrad = {TN_STEP_AMSGRAD, 4, 10, NULL};
static const optimizer adamax = {TN_STEP_ADAMAX, 3, 8, NULL};
static const optimizer add_sign = {TN_STEP_ADD_SIGN, 2, 6, NULL};
static const optimizer power_sign = {TN_STEP_POWER_SIGN, 2, 6, NULL};
static const optimizer proximal_descent = {TN_STEP_PROXIMAL_DESCENT, 1, 4, NULL};
static const optimizer proximal_adagrad = {TN_STEP_PROXIMAL_ADAGRAD, 2, 5, "+00"};
static const optimizer dual_averaging = {TN_STEP_DUAL_AVERAGING, 3, 3, NULL};
static const optimizer ftrl = {TN_STEP_FTRL, 3, 3, "+00-"};
static const optimizer ftrl_v2 = {TN_STEP_FTRL, 3, 3, "+000-"};

extern const tn_op tn_optimizer_ops[];

static const optimizer *optimizer_of(const char *op_name) {
  const tn_op *op = tn_optimizer_ops;
  while (!tn_same(op->name, op_name)) op++;
  return op->variant;
}

static bool is_sparse(tn_attrs attrs) {
  return tn_attr_find(attrs, "Tindices") != NULL;
}

static bool is_scalar_input(const optimizer *method, bool sparse, int input) {
  return input >= method->variable_count && input != method->gradient_input &&
         !(sparse && input == method->gradient_input + 1);
}

/* Shapes */

/* What a sparse gradient and its indices tell of the variable. */
static tn_status *infer_from_rows(const tn_infer *c, int gradient_input, tn_shape *shape) {
  *shape = *tn_infer_input(c, gradient_input);
  tn_shape indices;
  TN_TRY(tn_infer_check_rank(c, gradient_input, 1, TN_MAX_RANK));
  TN_TRY(tn_infer_ranked(c, gradient_input + 1, 1, &indices));
  if (shape->rank == TN_UNKNOWN_RANK) return NULL;
  TN_TRY(tn_dim_merge(&indices.dims[0], shape->dims[0]));
  shape->dims[0] = TN_UNKNOWN_DIM;
  return NULL;
}

static tn_status *step_shape(tn_infer *c) {
  const optimizer *method = optimizer_of(c->op_name);
  bool sparse = is_sparse(c->attrs);
  tn_shape shape = tn_unknown_shape;
  /* On handles, the reference leaves the gradient for the kernel to check. */
  if (tn_infer_input_dtype(c, 0) != TN_RESOURCE) {
    shape = *tn_infer_input(c, method->gradient_input);
    if (sparse) TN_TRY(infer_from_rows(c, method->gradient_input, &shape));
  }
  for (int i = 0; i < c->input_count; i++) {
    if (i < method->variable_count) TN_TRY(tn_shape_merge(&shape, tn_infer_variable(c, i)));
    if (is_scalar_input(method, sparse, i)) TN_TRY(tn_infer_check_rank(c, i, 0, 0));
  }
  return tn_infer_set_ref(c, &shape);
}

/* Checks */

typedef struct step_state {
  tn_step_options options;
  bool is_sparse;
} step_state;

static tn_status *step_prepare(tn_kernel *kernel) {
  *(step_state *)kernel->state = (step_state){
      .options.is_nesterov = tn_attr_bool(kernel->attrs, "use_nesterov"),
      .options.updates_slots = tn_attr_bool(kernel->attrs, "update_slots"),
      .options.scales_by_rate = tn_attr_bool(kernel->attrs, "multiply_linear_by_lr"),
      .options.has_shrinkage = kernel->op->variant == &ftrl_v2,
      .is_sparse = is_sparse(kernel->attrs),
  };
  return NULL;
}

static tn_status *check_sign(int input, double value, char sign) {
  if (sign == '+' ? value > 0 : sign == '0' ? value >= 0 : value <= 0) return NULL;
  const char *wanted = sign == '+' ? "above" : sign == '0' ? "at least" : "at most";
  return tn_invalid("the coefficient at input %d is %g; it must be %s 0", input, value, wanted);
}

static tn_status *collect_scalars(tn_call *c, tn_dtype working, char *scalars) {
  const optimizer *method = tn_variant(c);
  const step_state *state = tn_state(c);
  size_t count = 0;
  for (int i = method->variable_count; i < c->input_count; i++) {
    if (!is_scalar_input(method, state->is_sparse, i)) continue;
    const tn_tensor *scalar;
    TN_TRY(tn_input_ranked(c, i, 0, "an optimizer's coefficient", &scalar));
    /* The reference's dense FTRL takes any values. */
    if (method->signs && (state->is_sparse || method->rule != TN_STEP_FTRL)) {
      /* A rate that divides nothing may be zero. */
      const char *signs = count == 0 && state->options.scales_by_rate ? "0" : method->signs;
      TN_TRY(check_sign(i, tn_tensor_real(scalar, 0), signs[count]));
    }
    tn_convert(scalar->dtype, scalar->data, working, scalars + count++ * tn_dtype_size(working), 1);
  }
  return NULL;
}

static tn_status *check_variables(tn_tensor *const *values, int count, const tn_shape *wanted) {
  for (int i = 0; i < count; i++) {
    if (tn_shape_equal(&values[i]->shape, wanted)) continue;
    return tn_invalid("the variable at input %d has shape %s, but the gradient is for shape %s", i,
                      tn_shape_text(&values[i]->shape).text, tn_shape_text(wanted).text);
  }
  return NULL;
}

/* Gives the shape of the variables that a sparse gradient suits. */
static tn_status *check_rows(const tn_tensor *variable, const tn_tensor *gradient,
                             const tn_tensor *indices, tn_shape *wanted) {
  if (variable->shape.rank == 0) return tn_invalid("the variable is a scalar, which has no rows");
  if (gradient->shape.rank == 0 || gradient->shape.dims[0] != indices->count) {
    return tn_invalid("a gradient of shape %s does not have a row for each of %" PRId64 " indices",
                      tn_shape_text(&gradient->shape).text, indices->count);
  }
  *wanted = gradient->shape;
  wanted->dims[0] = variable->shape.dims[0];
  return tn_check_row_indices(indices, variable->shape.dims[0]);
}

/* Steps */

typedef struct step_job {
  tn_step_loop *loop;
  tn_dtype working; /* What the loop takes. */
  tn_tensor *const *variables;
  int variable_count;
  const tn_tensor *gradient;
  double _Complex scalars[TN_STEP_MAX_SCALARS]; /* Room for those of any working dtype. */
  tn_step_options options;

  /* Of a sparse step. */
  const tn_tensor *indices;
  int64_t width;
  int64_t parts;
} step_job;

static void step_in_tiles(const step_job *job, int64_t at, int64_t gradient_at, int64_t count) {
  tn_dtype dtype = job->gradient->dtype;
  double _Complex tiles[TN_STEP_MAX_VARIABLES + 1][TILE_BYTES / sizeof(double _Complex)];
  void *gradient = tiles[TN_STEP_MAX_VARIABLES];
  tn_step_operands step = {
      {tiles[0], tiles[1], tiles[2], tiles[3]}, gradient, job->scalars, job->options};
  int64_t tile = TILE_BYTES / (int64_t)tn_dtype_size(job->working);
  for (int64_t done = 0; done < count; done += tile) {
    int64_t size = tn_min(tile, count - done);
    tn_convert(dtype, tn_tensor_at(job->gradient, gradient_at + done), job->working, gradient,
               size);
    for (int i = 0; i < job->variable_count; i++) {
      tn_convert(dtype, tn_tensor_at(job->variables[i], at + done), job->working, tiles[i], size);
    }
    job->loop(&step, size);
    for (int i = 0; i < job->variable_count; i++) {
      tn_convert(job->working, tiles[i], dtype, tn_tensor_at(job->variables[i], at + done), size);
    }
  }
}

/* Updates `count` elements of each variable, from `at` on, if they have the working dtype. */
static void step_directly(const step_job *job, int64_t at, const void *gradient, int64_t count) {
  tn_step_operands step = {{NULL}, gradient, job->scalars, job->options};
  for (int i = 0; i < job->variable_count; i++) {
    step.variables[i] = tn_tensor_at(job->variables[i], at);
  }
  job->loop(&step, count);
}

static void step_span(const step_job *job, int64_t at, int64_t gradient_at, int64_t count) {
  if (job->working == job->gradient->dtype) {
    step_directly(job, at, tn_tensor_at(job->gradient, gradient_at), count);
  } else {
    step_in_tiles(job, at, gradient_at, count);
  }
}

static void step_range(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  step_span(context, begin, begin, end - begin);
}

/* Each row belongs to one part, so a row that is named twice is updated twice, in order. */
static void step_parts(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const step_job *job = context;
  for (int64_t i = 0; i < job->indices->count; i++) {
    int64_t row = tn_tensor_int(job->indices, i);
    int64_t part = row % job->parts;
    if (part >= begin && part < end) step_span(job, row * job->width, i * job->width, job->width);
  }
}

static void choose_loop(step_job *job, tn_step_rule rule) {
  const tn_dtype dtype = job->variables[0]->dtype;
  if (tn_dtype_in(dtype, TN_COMPLEXES)) {
    job->working = TN_COMPLEX128;
    job->loop = tn_complex_steps.of_rule[rule];
  } else if (dtype == TN_DOUBLE) {
    job->working = TN_DOUBLE;
    job->loop = tn_double_steps.of_rule[rule];
  } else {
    job->working = TN_FLOAT;
    job->loop = tn_float_steps()->of_rule[rule];
  }
}

static void step_by_results(const void *job, const float *results, int64_t first, int64_t count) {
  step_directly(job, first, results, count);
}

static tn_status *step_by_product(tn_call *c, const step_job *job, int gradient_input) {
  const tn_deferred_product *gradient;
  TN_TRY(tn_input_object(c, gradient_input, &tn_deferred_product_class, &gradient));
  TN_TRY(check_variables(job->variables, job->variable_count, &gradient->shape));
  tn_sink sink = {step_by_results, job, .array_count = job->variable_count};
  for (int i = 0; i < job->variable_count; i++) sink.arrays[i] = job->variables[i]->data;
  tn_multiplication product = gradient->job;
  product.sink = &sink;
  tn_count_operations(c, job->variables[0]->count, product.depth);
  return tn_multiply_alone(c, product);
}

static tn_status *take_step(tn_call *c, tn_tensor *const *values) {
  const optimizer *method = tn_variant(c);
  const step_state *state = tn_state(c);
  const tn_tensor *gradient = tn_input(c, method->gradient_input);
  step_job job = {
      .variables = values,
      .variable_count = method->variable_count,
      .gradient = gradient,
      .options = state->options,
  };
  choose_loop(&job, method->rule);
  TN_TRY(collect_scalars(c, job.working, (char *)job.scalars));
  if (gradient->dtype == TN_VARIANT) return step_by_product(c, &job, method->gradient_input);
  tn_shape wanted = gradient->shape;
  if (state->is_sparse) {
    TN_TRY(tn_input_ranked(c, method->gradient_input + 1, 1, "indices", &job.indices));
    TN_TRY(check_rows(values[0], gradient, job.indices, &wanted));
  }
  TN_TRY(check_variables(values, method->variable_count, &wanted));
  if (gradient->count == 0) return NULL;

  int64_t grain = tn_grain_for(0.25 * method->variable_count);
  if (state->is_sparse) {
    job.width = gradient->count / job.indices->count;
    job.parts = tn_min(c->threads, 1 + gradient->count / grain);
    tn_parallel_for(c->threads, job.parts, 1, step_parts, &job);
  } else {
    tn_parallel_for(c->threads, gradient->count, grain, step_range, &job);
  }
  return NULL;
}

static tn_status *step_run(tn_call *c) {
  const optimizer *method = tn_variant(c);
  tn_dtype dtype = tn_input(c, method->gradient_input)->dtype;
  if (dtype == TN_VARIANT) dtype = TN_FLOAT; /* See ops/dense/deferred.h. */
  TN_TRY(tn_step_input_variables(c, method->variable_count, dtype, take_step));
  return tn_pass_ref_on(c);
}

#define ANY_FLOATS (TN_FLOATS | TN_COMPLEXES)

#define STEP_OP(op_name, method, dtypes)                                                     \
  {                                                                                          \
    .name = (op_name), .types = (dtypes), .flags = TN_WRITES_VARIABLE, .variant = &(method), \
    .shape = step_shape, .state_size = sizeof(step_state), .prepare = step_prepare,          \
    .run = step_run                                                                          \
  }

/* The op on refs, and the one on handles. */
#define STEP_OPS(op_name, method, dtypes) \
  STEP_OP(op_name, method, dtypes), STEP_OP("Resource" op_name, method, dtypes)

const tn_op tn_optimizer_ops[] = {
    STEP_OPS("ApplyGradientDescent", descent, ANY_FLOATS),
    STEP_OPS("ApplyMomentum", momentum, ANY_FLOATS),
    STEP_OPS("SparseApplyMomentum", momentum, ANY_FLOATS),
    STEP_OPS("ApplyAdagrad", adagrad, ANY_FLOATS),
    STEP_OPS("SparseApplyAdagrad", adagrad, ANY_FLOATS),
    STEP_OPS("ApplyAdagradV2", adagrad_v2, ANY_FLOATS),
    STEP_OPS("SparseApplyAdagradV2", adagrad_v2, ANY_FLOATS),
    STEP_OPS("ApplyAdadelta", adadelta, ANY_FLOATS),
    STEP_OPS("SparseApplyAdadelta", adadelta, ANY_FLOATS),
    STEP_OPS("ApplyRMSProp", rms_prop, ANY_FLOATS),
    STEP_OPS("SparseApplyRMSProp", rms_prop, ANY_FLOATS),
    STEP_OPS("ApplyCenteredRMSProp", centered_rms_prop, ANY_FLOATS),
    STEP_OPS("SparseApplyCenteredRMSProp", centered_rms_prop, ANY_FLOATS),
    STEP_OPS("ApplyAdam", adam, ANY_FLOATS),
    STEP_OPS("ApplyAdaMax", adamax, TN_FLOATS),
    STEP_OPS("ApplyAddSign", add_sign, TN_FLOATS),
    STEP_OPS("ApplyPowerSign", power_sign, TN_FLOATS),
    STEP_OPS("ApplyProximalGradientDescent", proximal_descent, TN_FLOATS),
    STEP_OPS("SparseApplyProximalGradientDescent", proximal_descent, TN_FLOATS),
    STEP_OPS("ApplyProximalAdagrad", proximal_adagrad, TN_FLOATS),
    STEP_OPS("SparseApplyProximalAdagrad", proximal_adagrad, TN_FLOATS),
    STEP_OPS("ApplyAdagradDA", dual_averaging, TN_FLOATS),
    STEP_OPS("SparseApplyAdagradDA", dual_averaging, TN_FLOATS),
    STEP_OPS("ApplyFtrl", ftrl, TN_FLOATS),
    STEP_OPS("SparseApplyFtrl", ftrl, TN_FLOATS),
    STEP_OPS("ApplyFtrlV2", ftrl_v2, TN_FLOATS),
    STEP_OPS("SparseApplyFtrlV2", ftrl_v2, TN_FLOATS),
    STEP_OP("ResourceApplyKerasMomentum", keras_momentum, ANY_FLOATS),
    STEP_OP("ResourceSparseApplyKerasMomentum", keras_momentum, ANY_FLOATS),
    STEP_OP("ResourceApplyAdamWithAmsgrad", amsgrad, TN_FLOATS),
    {0},
};
