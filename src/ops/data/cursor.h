/* The resource behind an iterator's handle: the current pass over a dataset, which threads take
 * turns at, and which can be replaced. */
#ifndef TENON_OPS_DATA_CURSOR_H
#define TENON_OPS_DATA_CURSOR_H

#include "ops/data/dataset.h"

typedef struct tn_cursor tn_cursor;

extern const tn_class tn_cursor_class;

/* An uninitialized cursor for the elements that the kernel's attrs declare: a new one, or the one
 * that its host has under the kernel's shared or own name. The caller releases it. */
tn_status *tn_cursor_new(const tn_kernel *kernel, tn_cursor **out);
tn_status *tn_cursor_obtain(const tn_kernel *kernel, tn_cursor **out);

/* Begins a pass over a dataset; NULL only ends the present one. */
tn_status *tn_cursor_start(tn_call *c, tn_cursor *cursor, tn_dataset *dataset);

/* Begins a pass over what a function without arguments returns, unless one was begun before. */
tn_status *tn_cursor_start_once(tn_call *c, tn_cursor *cursor, const tn_lambda *factory);

/* As tn_iterator_next. The element must be one that the running op's attrs declare. */
tn_status *tn_cursor_next(tn_call *c, tn_cursor *cursor, tn_element element);

#endif
