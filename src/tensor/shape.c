#include "tensor/shape.h"

#include <inttypes.h>
#include <stdio.h>

const tn_shape tn_scalar_shape = {.rank = 0};
const tn_shape tn_unknown_shape = {.rank = TN_UNKNOWN_RANK};

static tn_status *check_rank(int64_t rank) {
  if (rank >= 0 && rank <= TN_MAX_RANK) return NULL;
  return tn_invalid("a shape of rank %" PRId64 " is outside the limit of 0 to %d", rank,
                    TN_MAX_RANK);
}

tn_status *tn_shape_from_dims(const int64_t *dims, int64_t rank, tn_shape *shape) {
  TN_TRY(check_rank(rank));
  shape->rank = (int)rank;
  for (int i = 0; i < rank; i++) shape->dims[i] = dims[i];
  return NULL;
}

tn_status *tn_shape_of_unknown_dims(int64_t rank, tn_shape *shape) {
  TN_TRY(check_rank(rank));
  shape->rank = (int)rank;
  for (int i = 0; i < rank; i++) shape->dims[i] = TN_UNKNOWN_DIM;
  return NULL;
}

tn_status *tn_shape_append(tn_shape *shape, int64_t dim) {
  return tn_shape_insert(shape, shape->rank, dim);
}

tn_status *tn_shape_insert(tn_shape *shape, int axis, int64_t dim) {
  if (shape->rank == TN_UNKNOWN_RANK) return NULL;
  TN_TRY(check_rank(shape->rank + 1));
  for (int i = shape->rank++; i > axis; i--) shape->dims[i] = shape->dims[i - 1];
  shape->dims[axis] = dim;
  return NULL;
}

tn_status *tn_shape_extend(tn_shape *shape, const tn_shape *from, int begin, int end) {
  for (int i = begin; i < end; i++) TN_TRY(tn_shape_append(shape, from->dims[i]));
  return NULL;
}

void tn_shape_remove(tn_shape *shape, int axis) {
  shape->rank--;
  for (int i = axis; i < shape->rank; i++) shape->dims[i] = shape->dims[i + 1];
}

bool tn_shape_equal(const tn_shape *a, const tn_shape *b) {
  if (a->rank != b->rank) return false;
  for (int i = 0; i < a->rank; i++) {
    if (a->dims[i] != b->dims[i]) return false;
  }
  return true;
}

bool tn_shape_is_known(const tn_shape *shape) {
  for (int i = 0; i < shape->rank; i++) {
    if (shape->dims[i] < 0) return false;
  }
  return shape->rank >= 0;
}

bool tn_shape_compatible(const tn_shape *a, const tn_shape *b) {
  if (a->rank < 0 || b->rank < 0) return true;
  if (a->rank != b->rank) return false;
  for (int i = 0; i < a->rank; i++) {
    if (a->dims[i] >= 0 && b->dims[i] >= 0 && a->dims[i] != b->dims[i]) return false;
  }
  return true;
}

tn_status *tn_shape_count(const tn_shape *shape, int64_t *count) {
  if (shape->rank < 0) return tn_invalid("a tensor needs a shape of known rank");
  int64_t product = 1;
  bool is_empty = false;
  for (int i = 0; i < shape->rank; i++) {
    int64_t dim = shape->dims[i];
    if (dim < 0) return tn_invalid("shape %s has a negative dimension", tn_shape_text(shape).text);
    if (dim == 0) {
      is_empty = true;
    } else if (__builtin_mul_overflow(product, dim, &product)) {
      return tn_invalid("shape %s has too many elements", tn_shape_text(shape).text);
    }
  }
  *count = is_empty ? 0 : product;
  return NULL;
}

int64_t tn_shape_product(const tn_shape *shape, int begin, int end) {
  int64_t product = 1;
  if (shape->rank < 0) return TN_UNKNOWN_DIM;
  for (int i = begin; i < end; i++) {
    if (shape->dims[i] < 0 || __builtin_mul_overflow(product, shape->dims[i], &product)) {
      return TN_UNKNOWN_DIM;
    }
  }
  return product;
}

tn_status *tn_dim_merge(int64_t *dim, int64_t other) {
  if (*dim < 0) *dim = other;
  if (other < 0 || *dim == other) return NULL;
  return tn_invalid("dimensions %" PRId64 " and %" PRId64 " must be equal", *dim, other);
}

tn_status *tn_shape_merge(tn_shape *shape, const tn_shape *other) {
  if (!tn_shape_compatible(shape, other)) {
    return tn_invalid("shapes %s and %s must be equal", tn_shape_text(shape).text,
                      tn_shape_text(other).text);
  }
  if (shape->rank < 0) *shape = *other;
  for (int i = 0; i < other->rank; i++) {
    if (shape->dims[i] < 0) shape->dims[i] = other->dims[i];
  }
  return NULL;
}

void tn_shape_relax(tn_shape *shape, const tn_shape *other) {
  if (shape->rank != other->rank) shape->rank = TN_UNKNOWN_RANK;
  for (int i = 0; i < shape->rank; i++) {
    if (shape->dims[i] != other->dims[i]) shape->dims[i] = TN_UNKNOWN_DIM;
  }
}

tn_status *tn_shape_broadcast(const tn_shape *a, const tn_shape *b, tn_shape *result) {
  if (a->rank < 0 || b->rank < 0) {
    *result = tn_unknown_shape;
    return NULL;
  }
  const tn_shape *shorter = a->rank < b->rank ? a : b;
  tn_shape joint = a->rank < b->rank ? *b : *a;
  for (int i = 0; i < shorter->rank; i++) {
    int64_t *dim = &joint.dims[joint.rank - shorter->rank + i];
    int64_t other = shorter->dims[i];
    if (other == 1 || other == *dim) continue;
    if (*dim == 1 || (*dim < 0 && other > 1)) {
      *dim = other;
    } else if (*dim < 0 || other < 0) {
      *dim = *dim > 1 ? *dim : TN_UNKNOWN_DIM;
    } else {
      return tn_invalid("shapes %s and %s cannot be broadcast together", tn_shape_text(a).text,
                        tn_shape_text(b).text);
    }
  }
  *result = joint;
  return NULL;
}

tn_status *tn_resolve_axis(int64_t axis, int rank, int *resolved) {
  if (axis < -rank || axis >= rank) {
    return tn_invalid("axis %" PRId64 " is outside the range [%d, %d)", axis, -rank, rank);
  }
  *resolved = (int)(axis < 0 ? axis + rank : axis);
  return NULL;
}

tn_shape_string tn_shape_text(const tn_shape *shape) {
  if (shape->rank < 0) return (tn_shape_string){"<unknown>"};
  tn_shape_string string = {"["};
  size_t length = 1;
  for (int i = 0; i < shape->rank; i++) {
    if (i > 0) string.text[length++] = ',';
    if (shape->dims[i] == TN_UNKNOWN_DIM) {
      string.text[length++] = '?';
    } else {
      length += (size_t)snprintf(string.text + length, sizeof string.text - length, "%" PRId64,
                                 shape->dims[i]);
    }
  }
  string.text[length] = ']';
  return string;
}
