/* Max and average pooling in two dimensions, and their gradient ops. */
#include <float.h>
#include <inttypes.h>
#include <math.h>

#include "base/scope.h"
#include "compute/stencil.h"
#include "kernel/op.h"
#include "kernel/window.h"
#include "ops/common/operands.h"
#include "ops/common/shapes.h"
#include "ops/common/temporaries.h"
#include "ops/nn/form.h"
#include "tensor/arithmetic.h"
#include "tensor/reduce.h"

typedef struct pool_window {
  tn_window placement;
  int64_t sizes[4];
} pool_window;

typedef struct pool {
  tn_form form;
  tn_sweep rows;
  tn_sweep columns;
  int64_t batch;
  int64_t channels;
  int64_t outputs; /* Pixels in each pooled image. */
  tn_shape image;  /* These two have the channels last. */
  tn_shape pooled;
} pool;

/* The part of one window that is inside its image. */
typedef struct box {
  int64_t corner; /* A pixel's number in the batch. */
  int64_t width;
  int64_t image_width;
  int64_t count;
} box;

static box box_of(const pool *p, int64_t output) {
  int64_t line = output / p->columns.output;
  tn_taps rows = tn_sweep_taps(&p->rows, line % p->rows.output);
  tn_taps columns = tn_sweep_taps(&p->columns, output % p->columns.output);
  int64_t top = line / p->rows.output * p->rows.input + rows.origin + rows.begin;
  int64_t width = columns.end - columns.begin;
  return (box){top * p->columns.input + columns.origin + columns.begin, width, p->columns.input,
               width * (rows.end - rows.begin)};
}

static int64_t box_pixel(const box *b, int64_t tap) {
  return b->corner + tap / b->width * b->image_width + tap % b->width;
}

typedef struct pool_job {
  const pool *pool;
  void *large; /* Shaped as the image. */
  void *small; /* Shaped as the pooled image. */
  tn_dtype dtype;
  const void *image; /* Whose maxima decide the routes. */
  bool gathers;      /* Routes lead from `large` to `small`, and not back. */
} pool_job;

enum { BAND = 64 }; /* Channels. */

#define LOOPS "ops/nn/pool.inc"
#include "tensor/each_loop_type.inc"

/* Geometry */

/* The V2 ops take the window's sizes and strides as inputs: `given` points to those, or is NULL. */
static tn_status *read_window(tn_attrs attrs, const tn_tensor *const *given, pool_window *window) {
  TN_TRY(tn_window_read(attrs, 2, &window->placement));
  const tn_attr *sizes = tn_attr_list(attrs, "ksize");
  if (given ? given[0]->count != 4 || given[1]->count != 4 : sizes->count != 4) {
    return tn_invalid("ksize and strides need 4 values each, one per axis");
  }
  for (int axis = 0; axis < 4; axis++) {
    window->sizes[axis] = given ? tn_tensor_int(given[0], axis) : sizes->integers[axis];
    if (given) window->placement.strides[axis] = tn_tensor_int(given[1], axis);
    if (window->sizes[axis] < 0 || window->sizes[axis] > INT32_MAX ||
        window->placement.strides[axis] < 1) {
      return tn_invalid("ksize and strides must be positive 32-bit numbers, but are not on axis %d",
                        axis);
    }
  }
  return NULL;
}

static tn_status *check_window(const pool_window *window) {
  const tn_window *placement = &window->placement;
  for (int axis = 0; axis < 4; axis++) {
    if (window->sizes[axis] == 0) {
      return tn_invalid("ksize must be positive, but is 0 on axis %d", axis);
    }
  }
  if (window->sizes[0] != 1 || placement->strides[0] != 1) {
    return tn_error(TN_UNIMPLEMENTED,
                    "pooling cannot span the batch; set ksize and strides to 1 there");
  }
  return NULL;
}

static tn_status *prepare_window(tn_kernel *kernel) {
  TN_TRY(read_window(kernel->attrs, NULL, kernel->state));
  return check_window(kernel->state);
}

static tn_status *window_of_call(const tn_call *c, pool_window *window) {
  if (c->kernel->op->prepare) {
    *window = *(const pool_window *)tn_state(c);
    return NULL;
  }
  const tn_tensor *given[] = {tn_input(c, c->input_count - 2), tn_input(c, c->input_count - 1)};
  TN_TRY(read_window(tn_call_attrs(c), given, window));
  return check_window(window);
}

static int64_t channel_span(const pool_window *window) {
  return window->sizes[tn_window_channel_axis(&window->placement)];
}

static tn_status *check_image_rank(const tn_shape *image) {
  if (image->rank == 4) return NULL;
  return tn_invalid("pooling needs an input of rank 4, but got shape %s",
                    tn_shape_text(image).text);
}

static double row_cost(const pool *p) {
  double taps = (double)tn_min(p->rows.taps, p->rows.input) *
                (double)tn_min(p->columns.taps, p->columns.input);
  return (double)p->columns.output * (10 + taps * (1 + 0.06 * (double)p->channels));
}

static tn_status *measure(const tn_call *c, tn_dtype dtype, const tn_shape *image, pool *p) {
  pool_window window;
  TN_TRY(window_of_call(c, &window));
  TN_TRY(check_image_rank(image));
  if (channel_span(&window) != 1) {
    return tn_error(TN_UNIMPLEMENTED, "only MaxPool can span channels; set ksize to 1 there");
  }
  const tn_window *placement = &window.placement;
  tn_sweep *sweeps[] = {&p->rows, &p->columns};
  for (int i = 0; i < 2; i++) {
    int axis = tn_window_axis(placement, i);
    TN_TRY(tn_window_sweep(placement, i, image->dims[axis], window.sizes[axis], sweeps[i]));
    if (tn_max(placement->before[axis], placement->after[axis]) > window.sizes[axis]) {
      return tn_invalid("the padding of axis %d is wider than the window", axis);
    }
  }
  p->form = tn_form_of(dtype, placement->channels_first);
  p->image = tn_form_working_shape(p->form, image);
  p->batch = p->image.dims[0];
  p->channels = p->image.dims[3];
  p->pooled = *TN_SHAPE(p->batch, p->rows.output, p->columns.output, p->channels);
  p->outputs = tn_shape_product(&p->pooled, 1, 3);
  return tn_scope_check_work(row_cost(p) * (double)p->rows.output * (double)p->batch / c->threads);
}

static tn_status *find_pooled_shape(tn_infer *c, const tn_tensor *const *given, bool spans_channels,
                                    tn_shape *shape) {
  pool_window window;
  TN_TRY(tn_infer_ranked(c, 0, 4, shape));
  TN_TRY(read_window(c->attrs, given, &window));
  tn_window *placement = &window.placement;
  for (int i = 0; i < 2; i++) {
    int axis = tn_window_axis(placement, i);
    TN_TRY(
        tn_window_infer(placement, i, shape->dims[axis], window.sizes[axis], &shape->dims[axis]));
  }
  if (spans_channels) {
    int axis = tn_window_channel_axis(placement);
    tn_window across = {.padding = placement->padding,
                        .strides = {1, placement->strides[axis]},
                        .dilations = {1, 1}};
    TN_TRY(tn_window_infer(&across, 0, shape->dims[axis], window.sizes[axis], &shape->dims[axis]));
  }
  return NULL;
}

static tn_status *infer_pooled(tn_infer *c, const tn_tensor *const *given, bool spans_channels) {
  tn_shape shape;
  TN_TRY(find_pooled_shape(c, given, spans_channels, &shape));
  return tn_infer_set(c, 0, &shape);
}

/* Running */

static void share_images(int threads, tn_range_task *task, pool_job *job) {
  const pool *p = job->pool;
  if (p->outputs == 0 || p->channels == 0) return;
  tn_parallel_for(threads, p->batch, tn_grain_for(4 * row_cost(p) * (double)p->rows.output), task,
                  job);
}

typedef struct stencil_job {
  tn_stencil_routine *routine;
  tn_stencil stencil;
} stencil_job;

static void stencil_task(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const stencil_job *job = context;
  job->routine(&job->stencil, begin, end);
}

/* Pools input 0 by `routine` if it works as floats, and otherwise by `task`. */
static tn_status *run_forward(tn_call *c, tn_stencil_routine *routine, tn_range_task *task) {
  const tn_tensor *image = tn_input(c, 0);
  pool p;
  TN_TRY(measure(c, image->dtype, &image->shape, &p));
  if (p.form.working != TN_FLOAT) p.form.working = image->dtype;
  tn_tensor *pooled;
  TN_TRY(tn_form_enter(c, p.form, image, &image));
  TN_TRY(tn_temporary(c, image->dtype, &p.pooled, &pooled));
  if (image->dtype != TN_FLOAT) {
    share_images(
        c->threads, task,
        &(pool_job){
            .pool = &p, .large = image->data, .small = pooled->data, .dtype = image->dtype});
  } else if (pooled->count > 0) {
    stencil_job job = {routine,
                       {.rows = p.rows,
                        .columns = p.columns,
                        .channels = p.channels,
                        .input = image->data,
                        .output = pooled->data}};
    tn_parallel_for(c->threads, p.batch * p.rows.output, tn_grain_for(row_cost(&p)), stencil_task,
                    &job);
  }
  return tn_form_leave(c, p.form, pooled, 0);
}

/* The variant of _MaxPoolReluGrad, which is the ReluGrad of a MaxPoolGrad of the same floats. */
static const bool through_relu = true;

typedef struct adjoint_job {
  tn_adjoint_routine *routine;
  tn_stencil_adjoint adjoint;
} adjoint_job;

static void adjoint_task(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const adjoint_job *job = context;
  job->routine(&job->adjoint, begin, end);
}

/* Whether the routines for floats serve a gradient. They count a window's taps in 32 bits. */
static bool can_spread(const pool *p, const tn_tensor *dy) {
  return dy->dtype == TN_FLOAT && dy->count > 0 && p->rows.input > 0 && p->columns.input > 0 &&
         p->rows.taps * p->columns.taps <= INT32_MAX;
}

/* A window is read before it is written, so the gradient can take the image's place. */
static bool can_overwrite(const tn_call *c, const pool *p, const float *image) {
  return image == tn_input(c, 0)->data && tn_input_is_reusable(c, 0) && tn_sweep_tiles(&p->rows) &&
         tn_sweep_tiles(&p->columns);
}

/* `image` is optional. */
static tn_status *run_spread(tn_call *c, const pool *p, tn_adjoint_routine *routine,
                             const float *image, const tn_tensor *dy) {
  tn_tensor *dx;
  TN_TRY(can_overwrite(c, p, image) ? tn_temporary_view(c, tn_input(c, 0), &p->image, &dx)
                                    : tn_temporary(c, TN_FLOAT, &p->image, &dx));
  adjoint_job job = {routine,
                     {p->rows, p->columns, p->channels, image, NULL, dy->data, dx->data,
                      c->kernel->op->variant == &through_relu}};
  tn_parallel_for(c->threads, p->batch, tn_grain_for(2 * row_cost(p) * (double)p->rows.output),
                  adjoint_task, &job);
  return tn_form_leave(c, p->form, dx, 0);
}

/* Checks that an input has a shape, given with the channels last, and brings it into form. */
static tn_status *enter_shaped(tn_call *c, const pool *p, int index, const tn_shape *shape,
                               const tn_tensor **working) {
  tn_shape given = tn_form_given_shape(p->form, shape);
  TN_TRY(tn_check_like(tn_input(c, index), &given, "the gradient"));
  return tn_form_enter(c, p->form, tn_input(c, index), working);
}

/* Max pooling */

static tn_status *max_pool_shape(tn_infer *c) {
  return infer_pooled(c, NULL, true);
}

static tn_status *max_pool_v2_shape(tn_infer *c) {
  const tn_tensor *given[2];
  for (int i = 0; i < 2; i++) {
    TN_TRY(tn_infer_like(c, c->input_count - 2 + i, TN_SHAPE(4), NULL));
    given[i] = tn_infer_constant(c, c->input_count - 2 + i);
  }
  return given[0] && given[1] ? infer_pooled(c, given, true) : tn_infer_check_rank(c, 0, 4, 4);
}

static void raise_doubles(const double *x, double *y, int64_t count) {
  for (int64_t i = 0; i < count; i++) y[i] = x[i] > y[i] ? x[i] : y[i];
}

/* For doubles, whose NaN it passes over as the routine for floats does, and for integers. */
static void maximize_any(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const pool_job *job = context;
  const pool *p = job->pool;
  int64_t pixel_bytes = p->channels * (int64_t)tn_dtype_size(job->dtype);
  for (int64_t output = begin * p->outputs; output < end * p->outputs; output++) {
    box b = box_of(p, output);
    void *y = (char *)job->small + output * pixel_bytes;
    tn_fill_number(job->dtype, job->dtype == TN_DOUBLE ? -DBL_MAX : -INFINITY, y, p->channels);
    for (int64_t tap = 0; tap < b.count; tap++) {
      const void *x = (const char *)job->large + box_pixel(&b, tap) * pixel_bytes;
      if (job->dtype == TN_DOUBLE) {
        raise_doubles(x, y, p->channels);
      } else {
        tn_binary_apply(&tn_maximum, job->dtype, y, x, y, p->channels);
      }
    }
  }
}

/* Takes the maximum of each group of adjacent channels. */
static tn_status *max_pool_channels(tn_call *c, const pool_window *window) {
  const tn_tensor *image = tn_input(c, 0);
  TN_TRY(check_image_rank(&image->shape));
  int axis = tn_window_channel_axis(&window->placement);
  int64_t span = window->sizes[axis];
  bool spans_pixels = window->sizes[tn_window_axis(&window->placement, 0)] != 1 ||
                      window->sizes[tn_window_axis(&window->placement, 1)] != 1;
  if (spans_pixels || window->placement.strides[axis] != span ||
      image->shape.dims[axis] % span != 0) {
    return tn_error(TN_UNIMPLEMENTED,
                    "a window that spans channels must be one pixel wide, equal its stride, and "
                    "divide the %" PRId64 " channels evenly",
                    image->shape.dims[axis]);
  }
  tn_shape shape = image->shape;
  shape.dims[axis] /= span;
  tn_tensor *pooled;
  tn_tensor *groups;
  TN_TRY(tn_output(c, 0, image->dtype, &shape, &pooled));
  TN_TRY(tn_shape_insert(&shape, axis + 1, span));
  TN_TRY(tn_temporary_view(c, image, &shape, &groups));
  return tn_reduce(c->threads, c->run->recycler, &tn_max_reducer, groups, 1U << (axis + 1), pooled);
}

static tn_status *max_pool_run(tn_call *c) {
  pool_window window;
  TN_TRY(window_of_call(c, &window));
  if (channel_span(&window) != 1) return max_pool_channels(c, &window);
  return run_forward(c, tn_stencils()->max_pool, maximize_any);
}

/* Inputs 0 and 1 are an image and its pooled form. Input 2 is carried along the routes from the
 * maxima to the pooled image if the op `gathers`, and otherwise the other way. */
static tn_status *run_routes(tn_call *c, bool gathers) {
  const tn_tensor *image = tn_input(c, 0);
  pool p;
  TN_TRY(measure(c, image->dtype, &image->shape, &p));
  tn_shape pooled = tn_form_given_shape(p.form, &p.pooled);
  TN_TRY(tn_check_like(tn_input(c, 1), &pooled, "orig_output"));
  const tn_tensor *from;
  tn_tensor *to;
  TN_TRY(enter_shaped(c, &p, 2, gathers ? &p.image : &p.pooled, &from));
  TN_TRY(tn_form_enter(c, p.form, image, &image));
  if (!gathers && can_spread(&p, from)) {
    return run_spread(c, &p, tn_stencils()->spread_max_pool, image->data, from);
  }
  TN_TRY(tn_temporary_zeros(c, p.form.working, gathers ? &p.pooled : &p.image, &to));
  pool_job job = {&p,
                  gathers ? from->data : to->data,
                  gathers ? to->data : from->data,
                  image->dtype,
                  image->data,
                  gathers};
  share_images(c->threads, image->dtype == TN_FLOAT ? route_f32 : route_f64, &job);
  const tn_tensor *result = to;
  if (c->kernel->op->variant == &through_relu) {
    TN_TRY(tn_apply(c, "ReluGrad", TN_TENSORS(result, image), TN_NO_ATTRS, &result));
  }
  return tn_form_leave(c, p.form, result, 0);
}

static tn_status *scatter_shape(tn_infer *c) {
  tn_shape shape;
  TN_TRY(tn_infer_ranked(c, 0, 4, &shape));
  return tn_infer_set(c, 0, &shape);
}

static tn_status *scatter_run(tn_call *c) {
  return run_routes(c, false);
}

static tn_status *gather_shape(tn_infer *c) {
  tn_shape image = *tn_infer_input(c, 0);
  TN_TRY(tn_shape_merge(&image, tn_infer_input(c, 2)));
  return c->input_count > 3 ? max_pool_v2_shape(c) : max_pool_shape(c);
}

static tn_status *gather_run(tn_call *c) {
  return run_routes(c, true);
}

/* Carries the arriving gradient along the routes, by one of two versions of an op. */
static tn_value emit_routes(tn_grad *g, const char *op, const char *op_v2, tn_value pooled) {
  int count = tn_grad_input_count(g);
  tn_value inputs[5] = {tn_grad_input(g, 0), pooled, tn_grad_upstream(g, 0)};
  if (tn_attr_find(tn_grad_attrs(g), "ksize")) {
    return tn_emit(g, op, (tn_values){inputs, 3}, tn_grad_attrs(g));
  }
  inputs[3] = tn_grad_input(g, count - 2);
  inputs[4] = tn_grad_input(g, count - 1);
  return tn_emit(g, op_v2, (tn_values){inputs, 5}, tn_grad_attrs(g));
}

static tn_status *max_pool_grad(tn_grad *g) {
  return tn_grad_set(g, 0, emit_routes(g, "MaxPoolGrad", "MaxPoolGradV2", tn_grad_output(g, 0)));
}

/* A small change to the image changes no route. */
static tn_status *routes_grad(tn_grad *g, const char *op, const char *op_v2) {
  for (int i = 0; i < 2; i++) TN_TRY(tn_grad_set(g, i, tn_emit_zeros_like(g, tn_grad_input(g, i))));
  return tn_grad_set(g, 2, emit_routes(g, op, op_v2, tn_grad_input(g, 1)));
}

static tn_status *scatter_grad(tn_grad *g) {
  if (tn_str_is(tn_attr_string(tn_grad_attrs(g), "padding"), "EXPLICIT")) {
    return tn_error(TN_UNIMPLEMENTED,
                    "MaxPoolGrad has no gradient with EXPLICIT padding; use PadV2 instead");
  }
  return routes_grad(g, "MaxPoolGradGrad", "MaxPoolGradGradV2");
}

static tn_status *gather_grad(tn_grad *g) {
  return routes_grad(g, "MaxPoolGrad", "MaxPoolGradV2");
}

/* Max pooling that tells where each maximum was, as an index into its image or into the batch. */

static tn_status *argmax_shape(tn_infer *c) {
  tn_shape shape;
  TN_TRY(find_pooled_shape(c, NULL, true, &shape));
  return tn_infer_set_all(c, &shape);
}

/* What the indices of an output leave out of its place in the batch. */
static int64_t index_origin(const pool *p, bool includes_batch, int64_t output) {
  return includes_batch ? 0
                        : output / (p->outputs * p->channels) * tn_shape_product(&p->image, 1, 4);
}

static tn_status *argmax_run(tn_call *c) {
  const tn_tensor *image = tn_input(c, 0);
  const tn_tensor *working;
  pool p;
  tn_tensor *pooled;
  tn_tensor *indices;
  pool_job job = {.pool = &p};
  TN_TRY(measure(c, image->dtype, &image->shape, &p));
  TN_TRY(tn_form_enter(c, p.form, image, &working));
  TN_TRY(tn_output(c, 0, image->dtype, &p.pooled, &pooled));
  TN_TRY(tn_output(c, 1, tn_attr_type(tn_call_attrs(c), "Targmax"), &p.pooled, &indices));
  TN_TRY(tn_scratch(c, pooled->count, sizeof(int64_t), &job.small));
  job.image = working->data;
  share_images(c->threads, working->dtype == TN_FLOAT ? locate_f32 : locate_f64, &job);

  bool includes_batch = tn_attr_bool(tn_call_attrs(c), "include_batch_in_index");
  const int64_t *places = job.small;
  for (int64_t i = 0; i < pooled->count; i++) {
    memcpy(tn_tensor_at(pooled, i), tn_tensor_at(image, places[i]), tn_dtype_size(image->dtype));
    tn_tensor_set_int(indices, i, places[i] - index_origin(&p, includes_batch, i));
  }
  return NULL;
}

static tn_status *argmax_grad(tn_grad *g) {
  tn_values inputs = TN_VALUES(tn_grad_input(g, 0), tn_grad_upstream(g, 0), tn_grad_output(g, 1));
  return tn_grad_set(g, 0, tn_emit(g, "MaxPoolGradWithArgmax", inputs, tn_grad_attrs(g)));
}

static tn_status *unpool_run(tn_call *c) {
  const tn_tensor *indices = tn_input(c, 2);
  const tn_tensor *dy;
  tn_tensor *dx;
  pool p;
  TN_TRY(measure(c, tn_input(c, 0)->dtype, &tn_input(c, 0)->shape, &p));
  TN_TRY(enter_shaped(c, &p, 1, &p.pooled, &dy));
  TN_TRY(tn_check_like(indices, &p.pooled, "argmax"));
  TN_TRY(tn_temporary_zeros(c, p.form.working, &p.image, &dx));
  bool includes_batch = tn_attr_bool(tn_call_attrs(c), "include_batch_in_index");
  int64_t limit = includes_batch ? dx->count : tn_shape_product(&p.image, 1, 4);
  for (int64_t i = 0; i < dy->count; i++) {
    int64_t place = tn_tensor_int(indices, i);
    if (place < 0 || place >= limit) {
      return tn_invalid("argmax holds %" PRId64 ", which is not in [0, %" PRId64 ")", place, limit);
    }
    place += index_origin(&p, includes_batch, i);
    tn_tensor_set_real(dx, place, tn_tensor_real(dx, place) + tn_tensor_real(dy, i));
  }
  return tn_form_leave(c, p.form, dx, 0);
}

/* Average pooling */

static tn_status *average_pool_shape(tn_infer *c) {
  return infer_pooled(c, NULL, false);
}

static void average_doubles(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const pool_job *job = context;
  int64_t channels = job->pool->channels;
  for (int64_t output = begin * job->pool->outputs; output < end * job->pool->outputs; output++) {
    box b = box_of(job->pool, output);
    double *y = (double *)job->small + output * channels;
    for (int64_t i = 0; i < channels; i++) y[i] = 0;
    for (int64_t tap = 0; tap < b.count; tap++) {
      const double *x = (const double *)job->large + box_pixel(&b, tap) * channels;
      for (int64_t i = 0; i < channels; i++) y[i] += x[i];
    }
    for (int64_t i = 0; i < channels; i++) y[i] /= (double)b.count;
  }
}

static tn_status *average_pool_run(tn_call *c) {
  return run_forward(c, tn_stencils()->average_pool, average_doubles);
}

static tn_status *average_pool_grad(tn_grad *g) {
  tn_value shape = tn_emit_shape(g, tn_grad_input(g, 0));
  return tn_grad_set(
      g, 0, tn_emit(g, "AvgPoolGrad", TN_VALUES(shape, tn_grad_upstream(g, 0)), tn_grad_attrs(g)));
}

static tn_status *spread_shape(tn_infer *c) {
  tn_shape shape;
  TN_TRY(tn_infer_spelled_shape(c, 0, &shape));
  TN_TRY(tn_shape_require_rank(&shape, 4));
  return tn_infer_set(c, 0, &shape);
}

static tn_status *spread_run(tn_call *c) {
  tn_shape image;
  pool p;
  const tn_tensor *dy;
  tn_tensor *dx;
  TN_TRY(tn_input_shape(c, 0, "orig_input_shape", &image));
  TN_TRY(measure(c, tn_input(c, 1)->dtype, &image, &p));
  TN_TRY(enter_shaped(c, &p, 1, &p.pooled, &dy));
  if (can_spread(&p, dy)) return run_spread(c, &p, tn_stencils()->spread_average_pool, NULL, dy);
  TN_TRY(tn_temporary_zeros(c, p.form.working, &p.image, &dx));
  pool_job job = {.pool = &p, .large = dx->data, .small = dy->data};
  share_images(c->threads, dx->dtype == TN_FLOAT ? spread_f32 : spread_f64, &job);
  return tn_form_leave(c, p.form, dx, 0);
}

static tn_status *spread_grad(tn_grad *g) {
  return tn_grad_set(g, 1,
                     tn_emit(g, "AvgPool", TN_VALUES(tn_grad_upstream(g, 0)), tn_grad_attrs(g)));
}

const tn_op tn_pool_ops[] = {
    {.name = "MaxPool",
     .types = TN_REALS,
     .flags = TN_PURE,
     .shape = max_pool_shape,
     .state_size = sizeof(pool_window),
     .prepare = prepare_window,
     .run = max_pool_run,
     .grad = max_pool_grad,
     .grad_keeps = TN_KEEP_INPUTS | TN_KEEP_OUTPUT(0)},
    {.name = "MaxPoolV2",
     .types = TN_REALS,
     .flags = TN_PURE,
     .shape = max_pool_v2_shape,
     .run = max_pool_run,
     .grad = max_pool_grad,
     .grad_keeps = TN_KEEP_INPUTS | TN_KEEP_OUTPUT(0)},
    {.name = "MaxPoolGrad",
     .flags = TN_PURE,
     .shape = scatter_shape,
     .state_size = sizeof(pool_window),
     .prepare = prepare_window,
     .run = scatter_run,
     .grad = scatter_grad,
     .grad_keeps = TN_KEEP_INPUTS},
    {.name = "_MaxPoolReluGrad",
     .flags = TN_PURE,
     .state_size = sizeof(pool_window),
     .prepare = prepare_window,
     .run = scatter_run,
     .variant = &through_relu},
    {.name = "MaxPoolGradV2",
     .flags = TN_PURE,
     .shape = scatter_shape,
     .run = scatter_run,
     .grad = scatter_grad,
     .grad_keeps = TN_KEEP_INPUTS},
    {.name = "MaxPoolGradGrad",
     .flags = TN_PURE,
     .shape = gather_shape,
     .state_size = sizeof(pool_window),
     .prepare = prepare_window,
     .run = gather_run,
     .grad = gather_grad,
     .grad_keeps = TN_KEEP_INPUTS},
    {.name = "MaxPoolGradGradV2",
     .flags = TN_PURE,
     .shape = gather_shape,
     .run = gather_run,
     .grad = gather_grad,
     .grad_keeps = TN_KEEP_INPUTS},
    {.name = "MaxPoolWithArgmax",
     .flags = TN_PURE,
     .shape = argmax_shape,
     .state_size = sizeof(pool_window),
     .prepare = prepare_window,
     .run = argmax_run,
     .grad = argmax_grad,
     .grad_keeps = TN_KEEP_INPUT(0) | TN_KEEP_OUTPUT(1)},
    {.name = "MaxPoolGradWithArgmax",
     .flags = TN_PURE,
     .shape = scatter_shape,
     .state_size = sizeof(pool_window),
     .prepare = prepare_window,
     .run = unpool_run},
    {.name = "AvgPool",
     .flags = TN_PURE,
     .shape = average_pool_shape,
     .state_size = sizeof(pool_window),
     .prepare = prepare_window,
     .run = average_pool_run,
     .grad = average_pool_grad},
    {.name = "AvgPoolGrad",
     .flags = TN_PURE,
     .shape = spread_shape,
     .state_size = sizeof(pool_window),
     .prepare = prepare_window,
     .run = spread_run,
     .grad = spread_grad},
    {0},
};
