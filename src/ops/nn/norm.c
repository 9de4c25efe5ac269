/* Sums of squares: L2Loss, and local response normalization. */
#include <math.h>

#include "base/integer.h"
#include "compute/elementwise.h"
#include "kernel/op.h"
#include "ops/nn/form.h"
#include "tensor/arithmetic.h"
#include "tensor/reduce.h"

static tn_status *l2_loss_run(tn_call *c) {
  tn_form form = tn_form_of(tn_input(c, 0)->dtype, false);
  const tn_tensor *x;
  tn_tensor *squares;
  tn_tensor *loss;
  TN_TRY(tn_form_enter(c, form, tn_input(c, 0), &x));
  TN_TRY(tn_form_overwrite(c, 0, x, &squares));
  TN_TRY(tn_temporary(c, form.working, &tn_scalar_shape, &loss));
  tn_map_binary(c->threads, &tn_multiply, x, x, squares);
  TN_TRY(tn_reduce(c->threads, c->run->recycler, &tn_sum_reducer, squares,
                   (1U << x->shape.rank) - 1, loss));
  tn_tensor_set_real(loss, 0, tn_tensor_real(loss, 0) / 2);
  return tn_form_leave(c, form, loss, 0);
}

static tn_status *l2_loss_grad(tn_grad *g) {
  return tn_grad_set(g, 0, tn_emit2(g, "Mul", tn_grad_input(g, 0), tn_grad_upstream(g, 0)));
}

/* y = x * norm^-beta, where norm = bias + alpha * (the sum of x^2 over nearby channels). */
typedef struct lrn_job {
  int64_t radius;
  float bias, alpha, beta;
  int64_t channels;
  const float *x;
  const float *dy, *y; /* For the gradient op. */
  float *result;
  float *scratch; /* Two pixels for each worker. */
} lrn_job;

/* Adds to each sum the terms within the radius of its channel. */
static void add_neighbours(const lrn_job *job, const float *terms, float *sums) {
  tn_float_binary *add = tn_elementwise()->add;
  for (int64_t shift = -job->radius; shift <= job->radius; shift++) {
    int64_t first = tn_max(-shift, 0);
    add(sums + first, 1, terms + first + shift, 1, sums + first,
        job->channels - tn_max(shift, -shift));
  }
}

static void find_norms(const lrn_job *job, const float *x, float *terms, float *norms) {
#pragma omp simd
  for (int64_t i = 0; i < job->channels; i++) {
    terms[i] = job->alpha * x[i] * x[i];
    norms[i] = job->bias;
  }
  add_neighbours(job, terms, norms);
}

/* result = values * norms^-beta, which overwrites the norms. */
static void divide_by_power(const lrn_job *job, const float *values, float *norms, float *result) {
  const tn_elementwise_routines *arrays = tn_elementwise();
  if (job->beta == 1) {
    arrays->divide(values, 1, norms, 1, result, job->channels);
    return;
  }
  float exponent = -job->beta;
  arrays->log(norms, norms, job->channels);
  arrays->multiply(norms, 1, &exponent, 0, norms, job->channels);
  arrays->exp(norms, norms, job->channels);
  arrays->multiply(values, 1, norms, 1, result, job->channels);
}

static void lrn_task(void *context, int64_t begin, int64_t end, int worker) {
  const lrn_job *job = context;
  int64_t channels = job->channels;
  float *terms = job->scratch + channels * 2 * worker;
  float *norms = terms + channels;
  for (int64_t at = begin * channels; at < end * channels; at += channels) {
    const float *x = job->x + at;
    float *result = job->result + at;
    find_norms(job, x, terms, norms);
    if (!job->dy) {
      divide_by_power(job, x, norms, result);
      continue;
    }
    for (int64_t i = 0; i < channels; i++) terms[i] = job->dy[at + i] * job->y[at + i] / norms[i];
    divide_by_power(job, job->dy + at, norms, result);
    memset(norms, 0, (size_t)channels * sizeof *norms);
    add_neighbours(job, terms, norms);
    for (int64_t i = 0; i < channels; i++)
      result[i] -= 2 * job->alpha * job->beta * x[i] * norms[i];
  }
}

static tn_status *lrn_shape(tn_infer *c) {
  tn_shape shape;
  TN_TRY(tn_infer_ranked(c, 0, 4, &shape));
  for (int i = 1; i < c->input_count; i++) TN_TRY(tn_shape_merge(&shape, tn_infer_input(c, i)));
  return tn_infer_set(c, 0, &shape);
}

/* LRN(x), and LRNGrad(dy, x, y). */
static tn_status *lrn_run(tn_call *c) {
  tn_attrs attrs = tn_call_attrs(c);
  const tn_tensor *first;
  TN_TRY(tn_input_ranked(c, 0, 4, "input", &first));
  tn_form form = tn_form_of(first->dtype, false);
  const float *inputs[3] = {NULL};
  for (int i = 0; i < c->input_count; i++) {
    const tn_tensor *working;
    TN_TRY(tn_expect_shape(tn_input(c, i), &first->shape, "each image"));
    TN_TRY(tn_form_enter(c, form, tn_input(c, i), &working));
    inputs[i] = working->data;
  }
  int64_t radius = tn_attr_int(attrs, "depth_radius");
  if (radius < 0 || radius > INT32_MAX)
    return tn_invalid("depth_radius must be a 32-bit number, and not negative");
  tn_tensor *result;
  TN_TRY(tn_temporary(c, TN_FLOAT, &first->shape, &result));
  if (result->count == 0) return tn_form_leave(c, form, result, 0);

  bool is_gradient = c->input_count > 1;
  lrn_job job = {
      .radius = tn_min(radius, first->shape.dims[3] - 1),
      .bias = tn_attr_float(attrs, "bias"),
      .alpha = tn_attr_float(attrs, "alpha"),
      .beta = tn_attr_float(attrs, "beta"),
      .channels = first->shape.dims[3],
      .x = inputs[is_gradient ? 1 : 0],
      .dy = is_gradient ? inputs[0] : NULL,
      .y = inputs[2],
      .result = result->data,
  };
  TN_TRY(tn_scratch(c, job.channels * c->threads, 2 * sizeof(float), &job.scratch));
  tn_parallel_for(c->threads, result->count / job.channels,
                  tn_grain_for(100 + 2 * (double)job.channels), lrn_task, &job);
  return tn_form_leave(c, form, result, 0);
}

static tn_status *lrn_grad(tn_grad *g) {
  tn_value inputs[] = {tn_grad_upstream(g, 0), tn_grad_input(g, 0), tn_grad_output(g, 0)};
  return tn_grad_set(g, 0, tn_emit(g, "LRNGrad", (tn_values){inputs, 3}, tn_grad_attrs(g)));
}

const tn_op tn_norm_ops[] = {
    {.name = "L2Loss",
     .flags = TN_PURE,
     .shape = tn_infer_scalars,
     .run = l2_loss_run,
     .grad = l2_loss_grad,
     .grad_keeps = TN_KEEP_INPUT(0)},
    {.name = "LRN",
     .flags = TN_PURE,
     .shape = lrn_shape,
     .run = lrn_run,
     .grad = lrn_grad,
     .grad_keeps = TN_KEEP_INPUT(0) | TN_KEEP_OUTPUT(0)},
    {.name = "LRNGrad", .flags = TN_PURE, .shape = lrn_shape, .run = lrn_run},
    {0},
};
