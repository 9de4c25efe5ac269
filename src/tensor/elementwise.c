#include "tensor/elementwise.h"

#include "base/alloc.h"
#include "base/integer.h"
#include "tensor/broadcast.h"
#include "tensor/convert.h"

/* Converted elements. A smaller tile spends more time finding its loops than running them. */
typedef struct tile {
  _Alignas(TN_ALIGNMENT) char bytes[4096];
} tile;

static const struct {
  tn_dtype dtype;
  tn_loop_type wider;
} loop_types[TN_LOOP_TYPES + 1] = {
    [TN_U8] = {TN_UINT8, TN_I32},
    [TN_I32] = {TN_INT32, TN_I64},
    [TN_I64] = {TN_INT64, TN_LOOP_TYPES},
    [TN_U64] = {TN_UINT64, TN_LOOP_TYPES},
    [TN_F32] = {TN_FLOAT, TN_F64},
    [TN_F64] = {TN_DOUBLE, TN_LOOP_TYPES},
    [TN_C64] = {TN_COMPLEX64, TN_C128},
    [TN_C128] = {TN_COMPLEX128, TN_LOOP_TYPES},
    [TN_LOOP_TYPES] = {TN_NO_DTYPE, TN_LOOP_TYPES},
};

tn_loop_type tn_loop_type_of(tn_dtype dtype) {
  switch (dtype) {
    case TN_BOOL:
    case TN_UINT8:
    case TN_QUINT8:
      return TN_U8;
    case TN_INT8:
    case TN_INT16:
    case TN_UINT16:
    case TN_INT32:
    case TN_QINT8:
    case TN_QINT16:
    case TN_QUINT16:
    case TN_QINT32:
      return TN_I32;
    case TN_UINT32:
    case TN_INT64:
      return TN_I64;
    case TN_UINT64:
      return TN_U64;
    case TN_HALF:
    case TN_BFLOAT16:
    case TN_FLOAT:
      return TN_F32;
    case TN_DOUBLE:
      return TN_F64;
    case TN_COMPLEX64:
      return TN_C64;
    case TN_COMPLEX128:
      return TN_C128;
    default:
      return TN_LOOP_TYPES;
  }
}

/* The dtype in which a loop of `type` is given elements of `dtype`. */
static tn_dtype dtype_for_loop(tn_loop_type type, tn_dtype dtype) {
  return type == TN_U8 ? dtype : loop_types[type].dtype;
}

tn_dtype tn_working_dtype(tn_dtype dtype) {
  return dtype_for_loop(tn_loop_type_of(dtype), dtype);
}

static tn_loop_type unary_type(const tn_unary *function, tn_dtype dtype) {
  tn_loop_type type = tn_loop_type_of(dtype);
  while (type != TN_LOOP_TYPES && !function->loops[type]) {
    if (type == TN_F32 && function->tuned) break;
    if ((type == TN_F64 && function->of_real) || (type == TN_C128 && function->of_complex)) break;
    type = loop_types[type].wider;
  }
  return type;
}

static tn_loop_type binary_type(const tn_binary *function, tn_dtype dtype) {
  tn_loop_type type = tn_loop_type_of(dtype);
  while (type != TN_LOOP_TYPES && !function->loops[type]) {
    if (type == TN_F32 && function->tuned) break;
    if ((type == TN_F64 && function->of_real) || (type == TN_C128 && function->of_complex)) break;
    type = loop_types[type].wider;
  }
  return type;
}

bool tn_binary_serves(const tn_binary *function, tn_dtype dtype) {
  return binary_type(function, dtype) != TN_LOOP_TYPES;
}

/* The member of this CPU's table that TN_TUNED named. */
static const void *tuned_member(size_t tuned) {
  return (const char *)tn_elementwise() + tuned - 1;
}

static tn_float_binary *tuned_binary(const tn_binary *function) {
  return *(tn_float_binary *const *)tuned_member(function->tuned);
}

static void run_unary(const tn_unary *function, tn_loop_type type, const void *input, void *output,
                      int64_t count) {
  if (type == TN_F32 && function->tuned) {
    tn_float_unary *routine = *(tn_float_unary *const *)tuned_member(function->tuned);
    routine(input, output, count);
  } else if (function->loops[type]) {
    function->loops[type](input, output, count);
  } else if (type == TN_F64) {
    const double *x = input;
    double *y = output;
    for (int64_t i = 0; i < count; i++) y[i] = function->of_real(x[i]);
  } else {
    const double _Complex *x = input;
    double _Complex *y = output;
    for (int64_t i = 0; i < count; i++) y[i] = function->of_complex(x[i]);
  }
}

static void run_binary(const tn_binary *function, tn_loop_type type, const void *left,
                       const void *right, void *output, int64_t count) {
  if (type == TN_F32 && function->tuned) {
    tuned_binary(function)(left, 1, right, 1, output, count);
  } else if (function->loops[type]) {
    function->loops[type](left, right, output, count);
  } else if (type == TN_F64) {
    const double *a = left, *b = right;
    double *y = output;
    for (int64_t i = 0; i < count; i++) y[i] = function->of_real(a[i], b[i]);
  } else {
    const double _Complex *a = left, *b = right;
    double _Complex *y = output;
    for (int64_t i = 0; i < count; i++) y[i] = function->of_complex(a[i], b[i]);
  }
}

void tn_unary_apply(const tn_unary *function, tn_dtype dtype, const void *input, void *output,
                    int64_t count) {
  const tn_loop_type type = unary_type(function, dtype);
  const tn_dtype working = dtype_for_loop(type, dtype);
  if (working == dtype) {
    run_unary(function, type, input, output, count);
    return;
  }
  const size_t size = tn_dtype_size(dtype);
  const int64_t step = (int64_t)(sizeof(tile) / tn_dtype_size(working));
  tile x;
  for (int64_t at = 0; at < count; at += step) {
    const int64_t length = tn_min(step, count - at);
    tn_convert(dtype, (const char *)input + at * size, working, x.bytes, length);
    if (function->is_predicate) {
      run_unary(function, type, x.bytes, (bool *)output + at, length);
    } else {
      run_unary(function, type, x.bytes, x.bytes, length);
      tn_convert(working, x.bytes, dtype, (char *)output + at * size, length);
    }
  }
}

void tn_binary_apply(const tn_binary *function, tn_dtype dtype, const void *left, const void *right,
                     void *output, int64_t count) {
  const tn_loop_type type = binary_type(function, dtype);
  const tn_dtype working = dtype_for_loop(type, dtype);
  if (working == dtype) {
    run_binary(function, type, left, right, output, count);
    return;
  }
  const size_t size = tn_dtype_size(dtype);
  const int64_t step = (int64_t)(sizeof(tile) / tn_dtype_size(working));
  tile a, b;
  for (int64_t at = 0; at < count; at += step) {
    const int64_t length = tn_min(step, count - at);
    tn_convert(dtype, (const char *)left + at * size, working, a.bytes, length);
    tn_convert(dtype, (const char *)right + at * size, working, b.bytes, length);
    if (function->is_predicate) {
      run_binary(function, type, a.bytes, b.bytes, (bool *)output + at, length);
    } else {
      run_binary(function, type, a.bytes, b.bytes, a.bytes, length);
      tn_convert(working, a.bytes, dtype, (char *)output + at * size, length);
    }
  }
}

typedef struct unary_job {
  const tn_unary *function;
  const tn_tensor *input;
  tn_tensor *output;
} unary_job;

static void unary_task(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const unary_job *job = context;
  tn_unary_apply(job->function, job->input->dtype, tn_tensor_at(job->input, begin),
                 tn_tensor_at(job->output, begin), end - begin);
}

void tn_map_unary(int threads, const tn_unary *function, const tn_tensor *input,
                  tn_tensor *output) {
  tn_share_elements(threads, input->count, function->nanoseconds, unary_task,
                    &(unary_job){function, input, output});
}

typedef struct binary_job {
  const tn_binary *function;
  tn_dtype dtype;
  tn_float_binary *tuned; /* If one applies. */
} binary_job;

static void binary_task(void *context, const tn_runs *runs) {
  const binary_job *job = context;
  const void *a = runs->operands[0], *b = runs->operands[1];
  if (job->tuned) {
    job->tuned(a, runs->steps[0], b, runs->steps[1], runs->output, runs->count);
  } else {
    tn_binary_apply(job->function, job->dtype, a, b, runs->output, runs->count);
  }
}

void tn_map_binary(int threads, const tn_binary *function, const tn_tensor *left,
                   const tn_tensor *right, tn_tensor *output) {
  binary_job job = {function, left->dtype, NULL};
  if (job.dtype == TN_FLOAT && function->tuned) job.tuned = tuned_binary(function);

  /* Small operands of equal shapes, or with a scalar, need no driver. */
  enum { SMALL = 4096 };
  const int64_t count = output->count;
  const bool all_left = left->count == count, all_right = right->count == count;
  const bool has_scalar = left->count == 1 || right->count == 1;
  if (count <= SMALL && function->nanoseconds == 0 &&
      ((all_left && all_right) || (job.tuned && has_scalar))) {
    binary_task(&job,
                &(tn_runs){{left->data, right->data}, {all_left, all_right}, output->data, count});
    return;
  }
  const tn_broadcast broadcast = {
      .operands = {left, right},
      .output = output,
      .task = binary_task,
      .context = &job,
      .takes_scalars = job.tuned != NULL,
      .nanoseconds = function->nanoseconds,
  };
  tn_broadcast_run(threads, &broadcast);
}
