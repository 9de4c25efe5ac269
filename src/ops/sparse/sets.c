/* Set operations. Each row along the last axis is a set; the result is a sparse tensor. */
#include <stdlib.h>
#include <strings.h>

#include "base/integer.h"
#include "kernel/op.h"

/* An operation is the parts of the union that it keeps. */
enum { ONLY_IN_A = 1, ONLY_IN_B = 2, IN_BOTH = 4 };

typedef struct member {
  const void *element;
  int64_t number; /* Its value, if it is an integer. */
  int64_t row;
} member;

static int compare_numbers(const void *a, const void *b) {
  int64_t x = ((const member *)a)->number, y = ((const member *)b)->number;
  return (x > y) - (x < y);
}

static int compare_strings(const void *a, const void *b) {
  return tn_str_compare(tn_string_get(((const member *)a)->element),
                        tn_string_get(((const member *)b)->element));
}

static int compare(tn_dtype dtype, const member *a, const member *b) {
  return dtype == TN_STRING ? compare_strings(a, b) : compare_numbers(a, b);
}

static tn_status *set_prepare(tn_kernel *kernel) {
  static const struct {
    const char *name;
    int parts;
  } operations[] = {{"a-b", ONLY_IN_A},
                    {"b-a", ONLY_IN_B},
                    {"intersection", IN_BOTH},
                    {"union", ONLY_IN_A | ONLY_IN_B | IN_BOTH}};
  tn_str name = tn_attr_string(kernel->attrs, "set_operation");
  for (int i = 0; i < TN_COUNT(operations); i++) {
    const char *known = operations[i].name;
    if (name.size != strlen(known) || strncasecmp(name.data, known, name.size) != 0) continue;
    *(int *)kernel->state = operations[i].parts;
    return NULL;
  }
  return tn_invalid("set_operation must be a-b, b-a, intersection or union, not '%.*s'",
                    TN_STR_ARGS(name));
}

/* What two tensors of sets agree on: all but their last dimension. */
static tn_status *rows_shape(const tn_shape *a, const tn_shape *b, tn_shape *rows) {
  *rows = tn_unknown_shape;
  for (int i = 0; i < 2; i++) {
    tn_shape own = i ? *b : *a;
    if (own.rank == TN_UNKNOWN_RANK) continue;
    if (own.rank < 2) return tn_invalid("sets need a rank of at least 2, not %d", own.rank);
    own.rank--;
    TN_TRY(tn_shape_merge(rows, &own));
  }
  return NULL;
}

static tn_status *set_shape(tn_infer *c) {
  tn_shape rows;
  TN_TRY(rows_shape(tn_infer_input(c, 0), tn_infer_input(c, 1), &rows));
  int64_t rank = rows.rank == TN_UNKNOWN_RANK ? TN_UNKNOWN_DIM : rows.rank + 1;
  TN_TRY(tn_infer_set(c, 0, TN_SHAPE(TN_UNKNOWN_DIM, rank)));
  TN_TRY(tn_infer_set(c, 1, TN_SHAPE(TN_UNKNOWN_DIM)));
  return tn_infer_set(c, 2, TN_SHAPE(rank));
}

/* Writes a row's distinct members in order, and returns their end. */
static member *read_set(const tn_tensor *sets, int64_t row, member *members) {
  int64_t length = sets->shape.dims[sets->shape.rank - 1];
  bool has_strings = sets->dtype == TN_STRING;
  for (int64_t i = 0, at = row * length; i < length; i++, at++) {
    members[i] = (member){tn_tensor_at(sets, at), has_strings ? 0 : tn_tensor_int(sets, at), row};
  }
  qsort(members, (size_t)length, sizeof *members, has_strings ? compare_strings : compare_numbers);
  member *end = members;
  for (int64_t i = 0; i < length; i++) {
    if (i == 0 || compare(sets->dtype, end - 1, &members[i]) != 0) *end++ = members[i];
  }
  return end;
}

/* Writes the result for one row, and returns its end. `work` has room for both sets. */
static member *combine(const tn_call *c, int64_t row, member *work, member *result) {
  int wanted = *(const int *)tn_state(c);
  member *a = work, *a_end = read_set(tn_input(c, 0), row, a);
  member *b = a_end, *b_end = read_set(tn_input(c, 1), row, b);
  while (a < a_end || b < b_end) {
    int order = a == a_end ? 1 : -1;
    if (a < a_end && b < b_end) order = compare(tn_input(c, 0)->dtype, a, b);
    int part = order < 0 ? ONLY_IN_A : ONLY_IN_B;
    if (wanted & (order == 0 ? IN_BOTH : part)) *result++ = order <= 0 ? *a : *b;
    a += order <= 0;
    b += order >= 0;
  }
  return result;
}

static tn_status *output_sparse(tn_call *c, const tn_shape *rows, const member *members,
                                int64_t count) {
  tn_tensor *indices, *values, *shape;
  TN_TRY(tn_output(c, 0, TN_INT64, TN_SHAPE(count, rows->rank + 1), &indices));
  TN_TRY(tn_output(c, 1, tn_input(c, 0)->dtype, TN_SHAPE(count), &values));
  TN_TRY(tn_output(c, 2, TN_INT64, TN_SHAPE(rows->rank + 1), &shape));
  int64_t *index = indices->data, column = 0, longest = 0;
  for (int64_t i = 0; i < count; i++, index += rows->rank + 1) {
    TN_TRY(tn_copy_elements(values->dtype, tn_tensor_at(values, i), members[i].element, 1));
    int64_t row = members[i].row;
    column = i > 0 && members[i - 1].row == row ? column + 1 : 0;
    longest = tn_max(longest, column + 1);
    index[rows->rank] = column;
    for (int axis = rows->rank - 1; axis >= 0; axis--) {
      index[axis] = row % rows->dims[axis];
      row /= rows->dims[axis];
    }
  }
  memcpy(shape->data, rows->dims, (size_t)rows->rank * sizeof *rows->dims);
  tn_tensor_set_int(shape, rows->rank, longest);
  return NULL;
}

static tn_status *set_run(tn_call *c) {
  tn_shape rows;
  TN_TRY(rows_shape(&tn_input(c, 0)->shape, &tn_input(c, 1)->shape, &rows));
  int64_t total = tn_input(c, 0)->count + tn_input(c, 1)->count;
  if (total == 0) return output_sparse(c, &rows, NULL, 0);

  int64_t row_count = tn_shape_product(&rows, 0, rows.rank);
  member *work, *members;
  TN_TRY(tn_scratch(c, total / row_count, sizeof *work, &work));
  TN_TRY(tn_scratch(c, total, sizeof *members, &members));
  member *end = members;
  for (int64_t row = 0; row < row_count; row++) end = combine(c, row, work, end);
  return output_sparse(c, &rows, members, end - members);
}

const tn_op tn_set_ops[] = {
    {.name = "DenseToDenseSetOperation",
     .flags = TN_PURE | TN_NO_GRADIENT,
     .shape = set_shape,
     .state_size = sizeof(int),
     .prepare = set_prepare,
     .run = set_run},
    {0},
};
