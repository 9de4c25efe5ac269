#include "tensor/gather.h"

#include <inttypes.h>

#include "base/integer.h"
#include "base/pool.h"

/* The tensor is seen as [groups, limit, slice], and the result as [groups, picks, slice]. */
typedef struct gather_job {
  const tn_tensor *indices;
  const char *from;
  char *to;
  int64_t groups_per_batch;
  int64_t picks;
  int64_t limit;
  size_t slice_bytes;
} gather_job;

tn_status *tn_gather_shape(const tn_shape *params, const tn_shape *indices, int axis,
                           int batch_dims, tn_shape *shape) {
  if (axis < 0 || axis >= params->rank) {
    return tn_invalid("cannot gather along axis %d of a tensor of shape %s", axis,
                      tn_shape_text(params).text);
  }
  if (batch_dims < 0 || batch_dims > axis || batch_dims > indices->rank) {
    return tn_invalid(
        "batch_dims is %d, but may exceed neither the axis, %d, nor the indices' "
        "rank, %d",
        batch_dims, axis, indices->rank);
  }
  for (int i = 0; i < batch_dims; i++) {
    if (params->dims[i] != indices->dims[i]) {
      return tn_invalid("params %s and indices %s must agree in their first %d dimensions",
                        tn_shape_text(params).text, tn_shape_text(indices).text, batch_dims);
    }
  }
  shape->rank = 0;
  TN_TRY(tn_shape_extend(shape, params, 0, axis));
  TN_TRY(tn_shape_extend(shape, indices, batch_dims, indices->rank));
  return tn_shape_extend(shape, params, axis + 1, params->rank);
}

static inline int64_t index_at(const tn_tensor *indices, int64_t position) {
  if (indices->dtype == TN_INT32) return ((const int32_t *)indices->data)[position];
  if (indices->dtype == TN_INT64) return ((const int64_t *)indices->data)[position];
  return tn_tensor_int(indices, position);
}

static tn_status *check_indices(const tn_tensor *indices, int64_t limit) {
  for (int64_t i = 0; i < indices->count; i++) {
    int64_t index = index_at(indices, i);
    if (index < 0 || index >= limit) {
      return tn_invalid("element %" PRId64 " of the indices is %" PRId64 ", outside [0, %" PRId64
                        ")",
                        i, index, limit);
    }
  }
  return NULL;
}

/* Inlined for each common size, which turns the memcpy into a load and a store. */
static inline __attribute__((always_inline)) void pick_slices(const tn_tensor *indices,
                                                              int64_t first, int64_t count,
                                                              char *restrict to, const char *from,
                                                              size_t bytes) {
  for (int64_t i = 0; i < count; i++) {
    memcpy(to + (size_t)i * bytes, from + (size_t)index_at(indices, first + i) * bytes, bytes);
  }
}

static void gather_plain(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const gather_job *job = context;
  size_t bytes = job->slice_bytes;
  while (begin < end) {
    int64_t group = begin / job->picks;
    int64_t pick = begin % job->picks;
    int64_t count = tn_min(job->picks - pick, end - begin);
    int64_t first = group / job->groups_per_batch * job->picks + pick;
    const char *from = job->from + (size_t)(group * job->limit) * bytes;
    char *to = job->to + (size_t)begin * bytes;
    if (bytes == 4) {
      pick_slices(job->indices, first, count, to, from, 4);
    } else if (bytes == 8) {
      pick_slices(job->indices, first, count, to, from, 8);
    } else {
      pick_slices(job->indices, first, count, to, from, bytes);
    }
    begin += count;
  }
}

static tn_status *gather_assigning(const gather_job *job, tn_dtype dtype, int64_t slice,
                                   int64_t slice_count) {
  for (int64_t i = 0; i < slice_count; i++) {
    int64_t group = i / job->picks;
    int64_t position = group / job->groups_per_batch * job->picks + i % job->picks;
    int64_t source = group * job->limit + index_at(job->indices, position);
    TN_TRY(tn_copy_elements(dtype, job->to + (size_t)i * job->slice_bytes,
                            job->from + (size_t)source * job->slice_bytes, slice));
  }
  return NULL;
}

tn_status *tn_gather(int threads, const tn_tensor *params, const tn_tensor *indices, int axis,
                     int batch_dims, tn_tensor *out) {
  if (out->count == 0) return NULL;
  const tn_shape *shape = &params->shape;
  TN_TRY(check_indices(indices, shape->dims[axis]));

  int64_t slice = tn_shape_product(shape, axis + 1, shape->rank);
  gather_job job = {
      .indices = indices,
      .from = params->data,
      .to = out->data,
      .groups_per_batch = tn_shape_product(shape, batch_dims, axis),
      .picks = tn_shape_product(&indices->shape, batch_dims, indices->shape.rank),
      .limit = shape->dims[axis],
      .slice_bytes = (size_t)slice * tn_dtype_size(params->dtype),
  };
  int64_t slice_count = out->count / slice;
  if (!tn_dtype_is_plain(params->dtype)) {
    return gather_assigning(&job, params->dtype, slice, slice_count);
  }
  int64_t grain = tn_grain_for(2 + 0.1 * (double)job.slice_bytes);
  tn_parallel_for(threads, slice_count, grain, gather_plain, &job);
  return NULL;
}
