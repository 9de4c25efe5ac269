/* What the slicing ops select, apart from how it is copied. */
#ifndef TENON_OPS_ARRAY_SLICE_H
#define TENON_OPS_ARRAY_SLICE_H

#include "kernel/call.h"

/* Evenly spaced elements of a tensor: along each of its axes, a start, a step and a count. */
typedef struct tn_selection {
  tn_shape extent;
  int64_t starts[TN_MAX_RANK];
  int64_t steps[TN_MAX_RANK];
} tn_selection;

/* Returns the position of the first element selected, and gives the strides from it. */
int64_t tn_selection_locate(const tn_selection *chosen, const tn_shape *shape, int64_t *strides);

/* What a call of Slice selects; and what one of StridedSlice, or of an op that writes through one,
 * selects from a tensor of that shape. They read no element of input 0. */
tn_status *tn_slice_select(const tn_call *c, tn_selection *chosen);
tn_status *tn_strided_slice_select(const tn_call *c, const tn_shape *shape, tn_selection *chosen,
                                   tn_shape *result);

#endif
