/* Picking slices of a tensor by index. The first `batch_dims` axes are common to the tensor and the
 * indices, and 0 <= batch_dims <= axis. */
#ifndef TENON_TENSOR_GATHER_H
#define TENON_TENSOR_GATHER_H

#include "tensor/tensor.h"

/* Checks that the arguments fit together, and gives the result's shape:
 * params[:axis] + indices[batch_dims:] + params[axis + 1:]. */
tn_status *tn_gather_shape(const tn_shape *params, const tn_shape *indices, int axis,
                           int batch_dims, tn_shape *shape);

/* Fills `out`, which has that shape. `indices` has any integer dtype. Fails on an index outside
 * the axis, unless `out` is empty. */
tn_status *tn_gather(int threads, const tn_tensor *params, const tn_tensor *indices, int axis,
                     int batch_dims, tn_tensor *out);

#endif
