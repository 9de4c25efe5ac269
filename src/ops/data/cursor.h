/* The resource behind an iterator's handle: the current pass over a dataset, which threads take
 * turns at, and which can be replaced. */
#ifndef TENON_OPS_DATA_CURSOR_H
#define TENON_OPS_DATA_CURSOR_H

#include "ops/data/dataset.h"

typedef struct tn_cursor tn_cursor;

extern const tn_class tn_cursor_class;

/* An uninitialized cursor for the elements that the kernel's attrs declare: a new one, or the one
 * that its host has under the kernel's shared or own name. The caller releases it. */
tn_status *tn_cursor_new(const tn_kernel *kernel, bool lasts_with_its_handle, tn_cursor **out);
tn_status *tn_cursor_obtain(const tn_kernel *kernel, tn_cursor **out);

/* Fails if the attrs declare other elements than the cursor's. An empty list declares nothing. */
tn_status *tn_cursor_check(const tn_cursor *cursor, tn_attrs attrs);

/* A string by which the host finds the cursor for as long as that lasts; it is borrowed. The caller
 * releases the cursor that it finds. */
tn_status *tn_cursor_string_handle(tn_host *host, tn_cursor *cursor, tn_str *handle);
tn_status *tn_cursor_find(tn_host *host, tn_str handle, tn_cursor **out);

/* Both end the present pass, once any thread that is reading it has its answer. The first begins
 * another; after the second, every use of the cursor fails, unless it lasts with its handle, in
 * which case nothing happens. */
tn_status *tn_cursor_start(tn_call *c, tn_cursor *cursor, tn_dataset *dataset);
tn_status *tn_cursor_delete(tn_cursor *cursor);

/* Begins a pass over what a function without arguments returns, unless one was begun before. */
tn_status *tn_cursor_start_once(tn_call *c, tn_cursor *cursor, const tn_lambda *factory);

/* As tn_iterator_next. The element must be one that the running op's attrs declare. */
tn_status *tn_cursor_next(tn_call *c, tn_cursor *cursor, tn_element element);

#endif
