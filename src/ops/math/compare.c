/* Comparisons. */
#include "base/integer.h"
#include "ops/math/common.h"
#include "tensor/broadcast.h"

#define LOOPS "ops/math/compare.inc"
#include "tensor/each_loop_type.inc"

#define EQUATABLE                                                                                \
  (TN_NUMBERS | TN_TYPE(TN_BOOL) | TN_TYPE(TN_STRING) | TN_TYPE(TN_QINT8) | TN_TYPE(TN_QUINT8) | \
   TN_TYPE(TN_QINT16) | TN_TYPE(TN_QUINT16) | TN_TYPE(TN_QINT32))

static const tn_binary equal = {.loops = {TN_NUMBER_LOOPS(equal)}, .is_predicate = true};
static const tn_binary not_equal = {.loops = {TN_NUMBER_LOOPS(not_equal)}, .is_predicate = true};
static const tn_binary less = {.loops = {TN_REAL_LOOPS(less)}, .is_predicate = true};
static const tn_binary less_equal = {.loops = {TN_REAL_LOOPS(less_equal)}, .is_predicate = true};

/* Without incompatible_shape_error, shapes that do not broadcast give a scalar. */
static tn_status *equality_shape(tn_infer *c) {
  const tn_shape *a = tn_infer_input(c, 0), *b = tn_infer_input(c, 1);
  if (tn_attr_bool(c->attrs, "incompatible_shape_error")) return tn_infer_broadcast(c);
  for (int back = (int)tn_min(a->rank, b->rank); back > 0; back--) {
    const int64_t first = a->dims[a->rank - back], second = b->dims[b->rank - back];
    if (first == second || first == 1 || second == 1) continue;
    const bool might_fit = first == TN_UNKNOWN_DIM || second == TN_UNKNOWN_DIM;
    return tn_infer_set(c, 0, might_fit ? &tn_unknown_shape : &tn_scalar_shape);
  }
  return tn_infer_broadcast(c);
}

static bool can_broadcast(const tn_shape *a, const tn_shape *b) {
  for (int back = 1; back <= a->rank && back <= b->rank; back++) {
    const int64_t first = a->dims[a->rank - back], second = b->dims[b->rank - back];
    if (first != second && first != 1 && second != 1) return false;
  }
  return true;
}

static void compare_strings(void *context, const tn_runs *runs) {
  const bool if_different = *(const bool *)context;
  const tn_string *a = runs->operands[0], *b = runs->operands[1];
  bool *y = runs->output;
  for (int64_t i = 0; i < runs->count; i++) {
    y[i] = tn_str_equal(tn_string_get(&a[i]), tn_string_get(&b[i])) != if_different;
  }
}

static tn_status *equality_run(tn_call *c) {
  const tn_tensor *a = tn_input(c, 0), *b = tn_input(c, 1);
  bool if_different = tn_variant(c) == &not_equal;
  if (!can_broadcast(&a->shape, &b->shape) &&
      !tn_attr_bool(tn_call_attrs(c), "incompatible_shape_error")) {
    return tn_output_int(c, 0, TN_BOOL, if_different);
  }
  if (a->dtype != TN_STRING) return tn_binary_run(c);

  tn_broadcast job = {
      .operands = {a, b}, .task = compare_strings, .context = &if_different, .nanoseconds = 10};
  TN_TRY(tn_output_broadcast(c, TN_BOOL, a, b, &job.output));
  tn_broadcast_run(c->threads, &job);
  return NULL;
}

/* a > b is b < a. */
static tn_status *swapped_run(tn_call *c) {
  return tn_output_binary(c, tn_variant(c), tn_input(c, 1), tn_input(c, 0));
}

static tn_status *approximate_equal_run(tn_call *c) {
  TN_TRY(tn_check_same_shapes(c));
  const tn_tensor *a = tn_input(c, 0), *b = tn_input(c, 1);
  tn_tensor *distance, *tolerance;
  TN_TRY(tn_temporary(c, a->dtype, &a->shape, &distance));
  TN_TRY(
      tn_temporary_number(c, a->dtype, tn_attr_float(tn_call_attrs(c), "tolerance"), &tolerance));
  tn_map_binary(c->threads, &tn_subtract, a, b, distance);
  tn_map_unary(c->threads, &tn_absolute, distance, distance);
  return tn_output_binary(c, &less_equal, distance, tolerance);
}

const tn_op tn_compare_ops[] = {
    {.name = "Equal",
     .types = EQUATABLE,
     .variant = &equal,
     .shape = equality_shape,
     .run = equality_run,
     TN_FLAT},
    {.name = "NotEqual",
     .types = EQUATABLE,
     .variant = &not_equal,
     .shape = equality_shape,
     .run = equality_run,
     TN_FLAT},
    {TN_BINARY_OP("Less", TN_REALS, &less, tn_binary_run), TN_FLAT},
    {TN_BINARY_OP("LessEqual", TN_REALS, &less_equal, tn_binary_run), TN_FLAT},
    {TN_BINARY_OP("Greater", TN_REALS, &less, swapped_run), TN_FLAT},
    {TN_BINARY_OP("GreaterEqual", TN_REALS, &less_equal, swapped_run), TN_FLAT},
    {.name = "ApproximateEqual",
     .types = TN_FLOATS,
     .shape = tn_infer_merged,
     .run = approximate_equal_run,
     TN_FLAT},
    {0},
};
