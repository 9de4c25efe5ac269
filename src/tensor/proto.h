/* TensorShapeProto and TensorProto. Encoders append the message's fields. */
#ifndef TENON_TENSOR_PROTO_H
#define TENON_TENSOR_PROTO_H

#include "base/str.h"
#include "tensor/tensor.h"

tn_status *tn_shape_decode(tn_str proto, tn_shape *shape);
void tn_shape_encode(const tn_shape *shape, tn_bytes *out);

/* Reads the dtype and the shape alone. */
tn_status *tn_tensor_describe(tn_str proto, tn_dtype *dtype, tn_shape *shape);

/* Where there are too few values, the last is repeated; where there are none, zero. */
tn_status *tn_tensor_decode(tn_str proto, tn_tensor **out);
tn_status *tn_tensor_encode(const tn_tensor *tensor, tn_bytes *out);

/* The same, but even a single number is raw content. */
tn_status *tn_tensor_encode_raw(const tn_tensor *tensor, tn_bytes *out);

/* The same, but strings are raw content too. */
tn_status *tn_tensor_encode_content(const tn_tensor *tensor, tn_bytes *out);

#endif
