#include "ops/array/common.h"

const tn_string tn_zero_element = {.large = {0, 0, NULL}};

static tn_status *too_large(int64_t a, char operation, int64_t b) {
  return tn_invalid("a dimension of %" PRId64 " %c %" PRId64 " is too large", a, operation, b);
}

tn_status *tn_dim_add(int64_t a, int64_t b, int64_t *sum) {
  *sum = TN_UNKNOWN_DIM;
  if (a < 0 || b < 0) return NULL;
  return __builtin_add_overflow(a, b, sum) ? too_large(a, '+', b) : NULL;
}

tn_status *tn_dim_subtract(int64_t a, int64_t b, int64_t *difference) {
  *difference = TN_UNKNOWN_DIM;
  if (a < 0 || b < 0) return NULL;
  if (a < b) return tn_invalid("cannot take %" PRId64 " from a dimension of %" PRId64, b, a);
  *difference = a - b;
  return NULL;
}

tn_status *tn_dim_multiply(int64_t a, int64_t b, int64_t *product) {
  *product = a == 0 || b == 0 ? 0 : TN_UNKNOWN_DIM;
  if (a <= 0 || b <= 0) return NULL;
  return __builtin_mul_overflow(a, b, product) ? too_large(a, '*', b) : NULL;
}

tn_status *tn_dim_divide(int64_t a, int64_t divisor, int64_t *quotient) {
  *quotient = TN_UNKNOWN_DIM;
  if (a < 0 || divisor < 0) return NULL;
  if (divisor == 0 || a % divisor != 0) {
    return tn_invalid("a size of %" PRId64 " is not a multiple of %" PRId64, a, divisor);
  }
  *quotient = a / divisor;
  return NULL;
}

tn_status *tn_shape_require_rank(tn_shape *shape, int64_t rank) {
  if (rank == TN_UNKNOWN_RANK || shape->rank == rank) return NULL;
  if (shape->rank == TN_UNKNOWN_RANK) return tn_shape_of_unknown_dims(rank, shape);
  return tn_invalid("the arguments call for rank %" PRId64 ", but the shape is %s", rank,
                    tn_shape_text(shape).text);
}

tn_status *tn_infer_length(const tn_infer *c, int index, int64_t *length) {
  tn_shape vector;
  TN_TRY(tn_infer_ranked(c, index, 1, &vector));
  *length = vector.dims[0];
  return NULL;
}

tn_status *tn_infer_like(const tn_infer *c, int index, const tn_shape *pattern, tn_shape *shape) {
  tn_shape merged = *pattern;
  TN_TRY(tn_shape_merge(&merged, tn_infer_input(c, index)));
  if (shape) *shape = merged;
  return NULL;
}

tn_status *tn_check_like(const tn_tensor *tensor, const tn_shape *pattern, const char *what) {
  if (tn_shape_compatible(&tensor->shape, pattern)) return NULL;
  return tn_invalid("%s must have shape %s, but has %s", what, tn_shape_text(pattern).text,
                    tn_shape_text(&tensor->shape).text);
}

tn_status *tn_infer_set_rank(tn_infer *c, int index, int64_t rank) {
  tn_shape shape = tn_unknown_shape;
  TN_TRY(tn_shape_require_rank(&shape, rank));
  return tn_infer_set(c, index, &shape);
}

tn_status *tn_infer_two_vectors(tn_infer *c) {
  for (int i = 0; i < 2; i++) {
    TN_TRY(tn_infer_check_rank(c, i, 1, 1));
    TN_TRY(tn_infer_set_rank(c, i, 1));
  }
  return NULL;
}

tn_status *tn_check_not_negative(const tn_tensor *numbers, const char *what) {
  for (int64_t i = 0; i < numbers->count; i++) {
    int64_t number = tn_tensor_int(numbers, i);
    if (number < 0) return tn_invalid("%s may not be negative, but holds %" PRId64, what, number);
  }
  return NULL;
}

tn_status *tn_input_single_int(const tn_call *c, int index, const char *what, int64_t *value) {
  const tn_tensor *input = tn_input(c, index);
  if (input->count != 1) {
    return tn_invalid("%s must be one number, but has shape %s", what,
                      tn_shape_text(&input->shape).text);
  }
  *value = tn_tensor_int(input, 0);
  return NULL;
}

tn_status *tn_input_per_axis(const tn_call *c, int index, int rank, const char *what,
                             const tn_tensor **input) {
  *input = tn_input(c, index);
  if ((*input)->shape.rank == 1 && (*input)->count == rank) return NULL;
  return tn_invalid("%s must be a vector with an element for each of %d axes, but has shape %s",
                    what, rank, tn_shape_text(&(*input)->shape).text);
}

tn_status *tn_output_copy_of(tn_call *c, int index, const tn_tensor *source, tn_tensor **out) {
  TN_TRY(tn_output_reusing(c, index, source, out));
  if ((*out)->data == source->data) return NULL;
  return tn_copy_rows(c->threads, source->dtype, 1, source->count, (*out)->data, 0, source->data,
                      0);
}

tn_value tn_emit_flat(tn_grad *g, tn_value value) {
  const int64_t everything = -1;
  return tn_emit2(g, "Reshape", value, tn_emit_ints(g, &everything, 1));
}

tn_value tn_emit_total(tn_grad *g, tn_value value) {
  return tn_emit2(g, "Sum", tn_emit_flat(g, value), tn_emit_int(g, 0));
}

tn_value tn_emit_element(tn_grad *g, tn_value vector, int64_t index) {
  return tn_emit2(g, "Gather", vector, tn_emit_int(g, index));
}

tn_value tn_emit_prefix(tn_grad *g, tn_value vector, tn_value length) {
  const int64_t start = 0;
  return tn_emit3(g, "Slice", vector, tn_emit_ints(g, &start, 1), tn_emit1(g, "Pack", length));
}

tn_value tn_emit_positions(tn_grad *g, tn_value shape, tn_value *count) {
  *count = tn_emit2(g, "Prod", shape, tn_emit_int(g, 0));
  tn_value positions = tn_emit3(g, "Range", tn_emit_int(g, 0), *count, tn_emit_int(g, 1));
  return tn_emit2(g, "Reshape", positions, shape);
}
