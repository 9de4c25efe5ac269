/* Shelves: named state that keeps tensors from run to run under numbers. Thread-safe. */
#ifndef TENON_OPS_STATE_SHELF_H
#define TENON_OPS_STATE_SHELF_H

#include "kernel/op.h"

typedef struct tn_shelf tn_shelf;

/* For a `prepare` whose state is a pointer to the shelf, and the `release` that goes with it. */
tn_status *tn_shelf_prepare(tn_kernel *kernel, tn_str container, tn_str name);
void tn_shelf_release(void *state);

/* These use the shelf of the call's kernel. Numbers count up from 0. */
tn_status *tn_shelf_put(const tn_call *c, const tn_tensor *tensor, int64_t *number);

/* Gives a temporary, and takes the tensor off the shelf if asked to. */
tn_status *tn_shelf_get(tn_call *c, int64_t number, bool removes, const tn_tensor **tensor);

#endif
