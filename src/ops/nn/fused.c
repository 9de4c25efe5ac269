#include "ops/nn/fused.h"

#include "base/integer.h"
#include "compute/elementwise.h"
#include "compute/rows.h"
#include "kernel/op.h"
#include "kernel/recipe.h"

/* Whether `part` spells the last dimensions of `whole`, perhaps after ones that change no rank. */
static bool is_suffix(const tn_shape *part, const tn_shape *whole) {
  if (part->rank > whole->rank) return false;
  int axis = 0;
  while (axis < part->rank && part->dims[axis] == 1) axis++;
  for (; axis < part->rank; axis++) {
    if (part->dims[axis] != whole->dims[whole->rank - part->rank + axis]) return false;
  }
  return true;
}

/* _Elementwise */

/* One of these is set; if neither is, the step is an activation. */
typedef struct routine {
  const char *op_name;
  tn_float_unary *unary;
  tn_float_binary *binary;
} routine;

static void negate(const float *x, float *y, int64_t count) {
  tn_elementwise()->multiply(x, 1, &(float){-1}, 0, y, count);
}

static void square(const float *x, float *y, int64_t count) {
  tn_elementwise()->multiply(x, 1, x, 1, y, count);
}

/* The result has no name if there is no such routine. */
static routine find_routine(const char *op_name) {
  const tn_elementwise_routines *r = tn_elementwise();
  const routine routines[] = {
      {"AddV2", NULL, r->add},       {"Add", NULL, r->add},
      {"Sub", NULL, r->subtract},    {"Mul", NULL, r->multiply},
      {"RealDiv", NULL, r->divide},  {"SquaredDifference", NULL, r->squared_difference},
      {"Minimum", NULL, r->minimum}, {"Maximum", NULL, r->maximum},
      {"Neg", negate, NULL},         {"Square", square, NULL},
      {"Exp", r->exp, NULL},         {"Log", r->log, NULL},
      {"Sqrt", r->sqrt, NULL},       {"Rsqrt", r->rsqrt, NULL},
      {"Tanh", r->tanh, NULL},       {"Sigmoid", r->sigmoid, NULL},
      {"Erf", r->erf, NULL},         {"Erfc", r->erfc, NULL},
      {"Relu", r->relu, NULL},       {"Relu6", r->relu6, NULL},
      {"Elu", r->elu, NULL},         {"Softplus", r->softplus, NULL},
      {"LeakyRelu", NULL, NULL},     {"_Activate", NULL, NULL},
  };
  for (int i = 0; i < TN_COUNT(routines); i++) {
    if (tn_same(routines[i].op_name, op_name)) return routines[i];
  }
  return (routine){0};
}

bool tn_is_elementwise_step(const char *op_name) {
  return find_routine(op_name).op_name != NULL;
}

typedef struct chain {
  tn_recipe recipe;
  routine routines[TN_MOST_RECIPE_STEPS];
  tn_activation activations[TN_MOST_RECIPE_STEPS];
} chain;

static tn_status *chain_prepare(tn_kernel *kernel) {
  chain *self = kernel->state;
  TN_TRY(tn_recipe_prepare(kernel, &self->recipe));
  for (int i = 0; i < self->recipe.step_count; i++) {
    const tn_kernel *step = &self->recipe.steps[i].kernel;
    self->routines[i] = find_routine(step->op->name);
    self->activations[i] =
        (tn_activation){(tn_activation_kind)tn_attr_int(step->attrs, "activation"),
                        tn_attr_float(step->attrs, "alpha")};
    if (tn_same(step->op->name, "LeakyRelu")) self->activations[i].kind = TN_ACTIVATION_LEAKY_RELU;
  }
  return NULL;
}

enum { TILE = 512 }; /* Floats; a tile of every step fits in the first-level cache. */

/* How an input covers the result. */
typedef enum coverage { WHOLE, EACH_ROW, SCALAR } coverage;

/* The result is cut into rows, and each row into tiles. */
typedef struct chain_job {
  const chain *chain;
  int input_count;
  const float *inputs[TN_MOST_RECIPE_INPUTS];
  coverage coverages[TN_MOST_RECIPE_VALUES]; /* Those of the steps are WHOLE. */
  const tn_tensor *like;                     /* An input of the result's shape. */
  int64_t row_length;
  int64_t tiles_per_row;
  float *result;
} chain_job;

static void run_tile(const chain_job *job, int64_t first, int64_t column, int64_t count) {
  _Alignas(64) float tiles[TN_MOST_RECIPE_STEPS - 1][TILE];
  const float *values[TN_MOST_RECIPE_VALUES];
  for (int i = 0; i < job->input_count; i++) {
    const int64_t offsets[] = {[WHOLE] = first, [EACH_ROW] = column, [SCALAR] = 0};
    values[i] = job->inputs[i] + offsets[job->coverages[i]];
  }
  const tn_recipe *recipe = &job->chain->recipe;
  for (int i = 0; i < recipe->step_count; i++) {
    const routine *function = &job->chain->routines[i];
    int a = recipe->steps[i].operands[0];
    int b = recipe->steps[i].operands[1];
    float *y = i == recipe->step_count - 1 ? job->result + first : tiles[i];
    if (function->binary) {
      function->binary(values[a], job->coverages[a] != SCALAR, values[b],
                       job->coverages[b] != SCALAR, y, count);
    } else if (function->unary) {
      function->unary(values[a], y, count);
    } else {
      tn_elementwise()->activate(job->chain->activations[i], values[a], y, count);
    }
    values[job->input_count + i] = y;
  }
}

static void chain_task(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const chain_job *job = context;
  for (int64_t tile = begin; tile < end; tile++) {
    int64_t column = tile % job->tiles_per_row * TILE;
    int64_t first = tile / job->tiles_per_row * job->row_length + column;
    int64_t count = tn_min(tn_min(job->row_length - column, job->like->count - first), TILE);
    if (count > 0) run_tile(job, first, column, count);
  }
}

static const tn_tensor *widest_input(const tn_call *c) {
  const tn_tensor *widest = tn_input(c, 0);
  for (int i = 1; i < c->input_count; i++) {
    const tn_tensor *input = tn_input(c, i);
    bool is_as_large = input->count == widest->count;
    if (input->count > widest->count || (is_as_large && input->shape.rank > widest->shape.rank))
      widest = input;
  }
  return widest;
}

/* False if an input is broadcast in another way, or if tiles would repeat a small step's work. */
static bool lay_out(const tn_call *c, chain_job *job) {
  job->like = widest_input(c);
  job->row_length = job->like->count;
  for (int i = 0; i < c->input_count; i++) {
    const tn_tensor *input = tn_input(c, i);
    if (input->count == 0 || !is_suffix(&input->shape, &job->like->shape)) return false;
    job->inputs[i] = input->data;
    job->coverages[i] = input->count == job->like->count ? WHOLE
                        : input->count == 1              ? SCALAR
                                                         : EACH_ROW;
    if (job->coverages[i] != EACH_ROW) continue;
    if (job->row_length != job->like->count && job->row_length != input->count) return false;
    job->row_length = input->count;
  }
  for (int i = 0; i < job->chain->recipe.step_count; i++) {
    const tn_recipe_step *step = &job->chain->recipe.steps[i];
    int last = step->operands[step->operand_count - 1];
    if (job->coverages[step->operands[0]] != WHOLE && job->coverages[last] != WHOLE) return false;
  }
  return true;
}

/* Joins short rows into ones of about a tile, repeating the inputs that cover each. */
static tn_status *join_rows(tn_call *c, chain_job *job) {
  int64_t length = job->row_length;
  int64_t repeats = tn_min(TILE, job->like->count) / length;
  if (repeats < 2) return NULL;
  for (int i = 0; i < job->input_count; i++) {
    if (job->coverages[i] != EACH_ROW) continue;
    float *joined;
    TN_TRY(tn_scratch(c, repeats * length, sizeof *joined, &joined));
    for (int64_t k = 0; k < repeats; k++)
      memcpy(joined + k * length, job->inputs[i], (size_t)length * sizeof *joined);
    job->inputs[i] = joined;
  }
  job->row_length *= repeats;
  return NULL;
}

static tn_status *chain_run(tn_call *c) {
  chain_job job = {.chain = tn_state(c), .input_count = c->input_count};
  if (!lay_out(c, &job)) return tn_recipe_run(c, &job.chain->recipe);
  TN_TRY(join_rows(c, &job));
  for (int i = 0; i < c->input_count; i++) {
    const tn_tensor *input = tn_input(c, i);
    if (tn_input_is_reusable(c, i) && tn_shape_equal(&input->shape, &job.like->shape))
      job.like = input;
  }
  tn_tensor *result;
  TN_TRY(tn_output_reusing(c, 0, job.like, &result));
  job.result = result->data;
  job.tiles_per_row = tn_divide_up(job.row_length, TILE);
  int64_t tiles = tn_divide_up(result->count, job.row_length) * job.tiles_per_row;
  tn_parallel_for(c->threads, tiles, tn_grain_for(0.12 * TILE * job.chain->recipe.step_count),
                  chain_task, &job);
  return NULL;
}

/* _LayerNorm */

typedef struct layer_norm {
  tn_recipe recipe;
  int64_t axis;
  float epsilon;
  int scale;
  int shift;
} layer_norm;

static tn_status *layer_norm_prepare(tn_kernel *kernel) {
  layer_norm *self = kernel->state;
  self->axis = tn_attr_int(kernel->attrs, "axis");
  self->epsilon = tn_attr_float(kernel->attrs, "epsilon");
  self->scale = (int)tn_attr_int(kernel->attrs, "scale");
  self->shift = (int)tn_attr_int(kernel->attrs, "shift");
  return tn_recipe_prepare(kernel, &self->recipe);
}

typedef struct norm_job {
  tn_affine map;
  float epsilon;
  const float *x;
  float *y;
  int64_t columns;
} norm_job;

static void norm_task(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const norm_job *job = context;
  int64_t first = begin * job->columns;
  tn_rows()->normalize(job->map, job->epsilon, job->x + first, job->y + first, end - begin,
                       job->columns);
}

/* False if the input is there, but is not one row of x. */
static bool read_row(const tn_call *c, int index, const float **row) {
  if (index == TN_NO_OPERAND) return true;
  const tn_tensor *input = tn_input(c, index);
  const tn_shape *x = &tn_input(c, 0)->shape;
  *row = input->data;
  return input->count == x->dims[x->rank - 1] && is_suffix(&input->shape, x);
}

static tn_status *layer_norm_run(tn_call *c) {
  const layer_norm *self = tn_state(c);
  const tn_tensor *x = tn_input(c, 0);
  int last = x->shape.rank - 1;
  norm_job job = {.epsilon = self->epsilon, .x = x->data};
  bool is_by_rows = last >= 0 && x->count > 0 && (self->axis == -1 || self->axis == last);
  if (!is_by_rows || !read_row(c, self->scale, &job.map.scale) ||
      !read_row(c, self->shift, &job.map.shift)) {
    return tn_recipe_run(c, &self->recipe);
  }
  tn_tensor *y;
  TN_TRY(tn_output_reusing(c, 0, x, &y));
  job.y = y->data;
  job.columns = x->shape.dims[last];
  tn_parallel_for(c->threads, x->count / job.columns, tn_grain_for(30 + 0.3 * (double)job.columns),
                  norm_task, &job);
  return NULL;
}

/* _WrapIndices */

static bool has_negative(const tn_tensor *indices) {
  int64_t signs = 0;
  if (indices->dtype == TN_INT32) {
    for (int64_t i = 0; i < indices->count; i++) signs |= ((const int32_t *)indices->data)[i];
  } else {
    for (int64_t i = 0; i < indices->count; i++) signs |= ((const int64_t *)indices->data)[i];
  }
  return signs < 0;
}

/* There is seldom anything to do. */
static tn_status *wrap_indices_run(tn_call *c) {
  const tn_tensor *indices = tn_input(c, 0);
  const tn_tensor *size = tn_input(c, 1);
  if (size->shape.rank > 0 || has_negative(indices)) {
    tn_tensor *zero;
    const tn_tensor *is_negative;
    const tn_tensor *sum;
    TN_TRY(tn_temporary(c, indices->dtype, &tn_scalar_shape, &zero));
    tn_tensor_set_int(zero, 0, 0);
    TN_TRY(tn_apply(c, "Less", TN_TENSORS(indices, zero), TN_NO_ATTRS, &is_negative));
    TN_TRY(tn_apply(c, "AddV2", TN_TENSORS(indices, size), TN_NO_ATTRS, &sum));
    TN_TRY(tn_apply(c, "SelectV2", TN_TENSORS(is_negative, sum, indices), TN_NO_ATTRS, &indices));
  }
  return tn_output_share(c, 0, indices);
}

const tn_op tn_fused_nn_ops[] = {
    {.name = "_Elementwise",
     .flags = TN_PURE,
     .state_size = sizeof(chain),
     .prepare = chain_prepare,
     .release = tn_recipe_release,
     .run = chain_run},
    {.name = "_LayerNorm",
     .flags = TN_PURE,
     .state_size = sizeof(layer_norm),
     .prepare = layer_norm_prepare,
     .release = tn_recipe_release,
     .run = layer_norm_run},
    {.name = "_WrapIndices", .flags = TN_PURE, .run = wrap_indices_run},
    {0},
};
