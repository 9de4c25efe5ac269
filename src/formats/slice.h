/* Rectangular parts of a saved tensor, as partitioned variables have. */
#ifndef TENON_FORMATS_SLICE_H
#define TENON_FORMATS_SLICE_H

#include "base/str.h"
#include "tensor/tensor.h"

/* It always lies within the tensor that it was made for. */
typedef struct tn_slice {
  tn_shape shape;
  int64_t start[TN_MAX_RANK];
  /* Axes given as "all of it" and not by numbers: files key the two spellings differently. */
  bool is_open[TN_MAX_RANK];
} tn_slice;

tn_slice tn_slice_whole(const tn_shape *shape);

/* Reads the dimensions of a tensor and then a slice of it: "4 5 0,2:-" is two rows of four. */
tn_status *tn_slice_parse(tn_str text, tn_shape *whole, tn_slice *slice);

/* TensorSliceProto. Decoding fails if it is malformed or does not lie within `whole`. */
bool tn_slice_decode(tn_str proto, const tn_shape *whole, tn_slice *slice);
void tn_slice_encode(const tn_slice *slice, tn_bytes *out);

/* Appends the key that a checkpoint holds the slice's elements under. It starts with a NUL. */
void tn_slice_key(tn_str name, const tn_slice *slice, tn_bytes *out);

/* These take two slices of one tensor. */
bool tn_slice_equal(const tn_slice *a, const tn_slice *b);
int64_t tn_slice_overlap(const tn_slice *a, const tn_slice *b); /* In elements. */

/* Marks the elements that the slices have in common, among one mark for each of `to_slice`'s. Gives
 * false if one of them was marked already. */
bool tn_slice_mark_overlap(const tn_slice *from_slice, const tn_slice *to_slice, bool *marks);

/* Copies the elements that the slices have in common, between tensors of the slices' shapes. */
tn_status *tn_slice_copy_overlap(const tn_slice *from_slice, const tn_tensor *from,
                                 const tn_slice *to_slice, tn_tensor *to);

#endif
