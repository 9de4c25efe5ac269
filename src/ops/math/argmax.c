/* ArgMax and ArgMin. The first of equal elements wins, and a NaN never does. */
#include <math.h>

#include "base/integer.h"
#include "ops/math/common.h"

#define LOOPS "ops/math/argmax.inc"
#include "tensor/each_loop_type.inc"

enum { LONG_ROW = 32 };

/* The position of the best element, or 0 if none is better than `start`. */
typedef int64_t search_loop(const void *input, int64_t length, int64_t stride, const void *start);

typedef struct search {
  search_loop *loops[TN_LOOP_TYPES];
  double worst;
} search;

/* In a row of floats, vector routines find the block that holds the extreme. Only that block is
 * searched element by element, unless there is a NaN. `sign` is -1 for the smallest. */
static int64_t search_floats(tn_float_reduction *extreme, float sign, search_loop *plain,
                             const float *x, int64_t length, const void *start) {
  enum { BLOCK = 64 };
  int64_t best_block = 0;
  float best = -INFINITY;
  for (int64_t at = 0; at < length; at += BLOCK) {
    const float value = sign * extreme(x + at, tn_min(BLOCK, length - at));
    if (isnan(value)) return plain(x, length, 1, start);
    best_block = value > best ? at : best_block;
    best = value > best ? value : best;
  }
  if (best <= sign * *(const float *)start) return 0;
  int64_t found = best_block;
  while (found + 1 < length && sign * x[found] != best) found++;
  return found;
}

static int64_t find_largest_float(const void *input, int64_t length, int64_t stride,
                                  const void *start) {
  if (stride != 1 || length < LONG_ROW) return find_largest_f32(input, length, stride, start);
  return search_floats(tn_elementwise()->largest, 1, find_largest_f32, input, length, start);
}

static int64_t find_smallest_float(const void *input, int64_t length, int64_t stride,
                                   const void *start) {
  if (stride != 1 || length < LONG_ROW) return find_smallest_f32(input, length, stride, start);
  return search_floats(tn_elementwise()->smallest, -1, find_smallest_f32, input, length, start);
}

static const search largest = {
    {TN_INTEGER_LOOPS(find_largest), [TN_F32] = find_largest_float, [TN_F64] = find_largest_f64},
    -INFINITY};
static const search smallest = {
    {TN_INTEGER_LOOPS(find_smallest), [TN_F32] = find_smallest_float, [TN_F64] = find_smallest_f64},
    INFINITY};

static tn_status *search_shape(tn_infer *c) {
  TN_TRY(tn_infer_check_rank(c, 1, 0, 0));
  tn_shape shape = *tn_infer_input(c, 0);
  if (shape.rank == TN_UNKNOWN_RANK) return NULL;
  if (shape.rank <= 1) return tn_infer_set(c, 0, &tn_scalar_shape);
  const tn_tensor *dimension = tn_infer_constant(c, 1);
  if (dimension) {
    int axis;
    TN_TRY(tn_resolve_axis(tn_tensor_int(dimension, 0), shape.rank, &axis));
    tn_shape_remove(&shape, axis);
  } else {
    TN_TRY(tn_shape_of_unknown_dims(shape.rank - 1, &shape));
  }
  return tn_infer_set(c, 0, &shape);
}

typedef struct search_job {
  search_loop *loop;
  const tn_tensor *input; /* [outer, length, inner] */
  int64_t length, inner;
  const void *start;
  tn_tensor *positions;
} search_job;

static void search_range(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const search_job *job = context;
  int64_t outer = begin / job->inner, column = begin % job->inner;
  for (int64_t at = begin; at < end; at++) {
    const void *first = tn_tensor_at(job->input, outer * job->length * job->inner + column);
    tn_tensor_set_int(job->positions, at, job->loop(first, job->length, job->inner, job->start));
    if (++column == job->inner) {
      column = 0;
      outer++;
    }
  }
}

static tn_status *search_run(tn_call *c) {
  const tn_tensor *x = tn_input(c, 0);
  int64_t dimension;
  int axis;
  TN_TRY(tn_input_int(c, 1, "the axis", &dimension));
  TN_TRY(tn_resolve_axis(dimension, x->shape.rank, &axis));
  if (x->shape.dims[axis] == 0) {
    return tn_invalid("axis %d of shape %s has no element to choose", axis,
                      tn_shape_text(&x->shape).text);
  }
  const search *kind = tn_variant(c);
  search_job job = {.loop = kind->loops[tn_loop_type_of(x->dtype)],
                    .length = x->shape.dims[axis],
                    .inner = tn_shape_product(&x->shape, axis + 1, x->shape.rank)};
  tn_shape shape = x->shape;
  tn_shape_remove(&shape, axis);
  TN_TRY(tn_output(c, 0, *(const tn_dtype *)tn_state(c), &shape, &job.positions));
  if (x->count == 0) return NULL;

  tn_tensor *start;
  TN_TRY(tn_converted(c, x, tn_working_dtype(x->dtype), &job.input));
  TN_TRY(tn_temporary_number(c, job.input->dtype, tn_finite_limit(x->dtype, kind->worst), &start));
  job.start = start->data;
  tn_parallel_for(c->threads, job.positions->count, tn_grain_for(3 + 0.5 * (double)job.length),
                  search_range, &job);
  return NULL;
}

static tn_status *search_prepare(tn_kernel *kernel) {
  tn_dtype *output_type = kernel->state;
  *output_type = tn_attr_type(kernel->attrs, "output_type");
  return NULL;
}

#define SEARCH_OP(op_name, kind)                                                    \
  .name = (op_name), .types = TN_REALS | TN_TYPE(TN_BOOL), .variant = (kind),       \
  .shape = search_shape, .state_size = sizeof(tn_dtype), .prepare = search_prepare, \
  .run = search_run

const tn_op tn_argmax_ops[] = {
    {SEARCH_OP("ArgMax", &largest), TN_FLAT},
    {SEARCH_OP("ArgMin", &smallest), TN_FLAT},
    {0},
};
