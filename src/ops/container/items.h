/* Sequences of tensors, and their conversion to and from one tensor: what lists, arrays, stacks and
 * optionals share. */
#ifndef TENON_OPS_CONTAINER_ITEMS_H
#define TENON_OPS_CONTAINER_ITEMS_H

#include "kernel/op.h"

/* Zeroed is empty and ready. It owns its tensors; NULL is an item that was never set. */
typedef struct tn_items {
  tn_tensor **at;
  int64_t count;
  size_t capacity;
} tn_items;

tn_status *tn_items_resize(tn_items *items, int64_t count);
void tn_items_free(tn_items *items);

/* Shares `item`, which may be NULL, growing the sequence to reach `index` if need be. */
tn_status *tn_items_put(tn_items *items, int64_t index, const tn_tensor *item);

/* Shares all of another sequence's items. */
tn_status *tn_items_extend(tn_items *items, const tn_items *more);

/* Gives the caller the last item. */
tn_tensor *tn_items_pop(tn_items *items);

/* For each item: ZerosLike, and AddN where an unset item counts as zeros. The results start empty,
 * and the addends are equally long. */
tn_status *tn_items_zeros_like(tn_call *c, const tn_items *items, tn_items *zeros);
tn_status *tn_items_add(tn_call *c, const tn_items *a, const tn_items *b, tn_items *sums);

/* A shape without its first axis, and with another before it. An unknown rank stays unknown. */
tn_status *tn_shape_of_row(const tn_shape *shape, tn_shape *row);
tn_status *tn_shape_of_rows(int64_t count, const tn_shape *row, tn_shape *shape);

/* Fails unless the item has that dtype, and a shape that fits that partial one. */
tn_status *tn_check_item(const tn_tensor *item, tn_dtype dtype, const tn_shape *shape);

/* Output `index` is the items stacked, each of which must have the complete shape `item_shape`. A
 * NULL item stands for zeros. */
tn_status *tn_output_stacked(tn_call *c, int index, tn_dtype dtype, const tn_shape *item_shape,
                             tn_tensor *const *items, int64_t count);

/* Output 0 is the items joined along their first axis. `lengths` gives their sizes along it, in
 * int64, and the complete shape `row_shape` the rest. A NULL item stands for zeros. */
tn_status *tn_output_concatenated(tn_call *c, tn_dtype dtype, const tn_shape *row_shape,
                                  tn_tensor *const *items, const tn_tensor *lengths);

/* Takes one part of a tensor that is being cut up, and retains it to keep it. */
typedef tn_status *tn_part_taker(tn_call *c, void *container, int64_t index, const tn_tensor *part);

/* Cuts a tensor, without copying, into rows: row i has index `indices[i]`, or i without them. */
tn_status *tn_take_rows(tn_call *c, const tn_tensor *tensor, const tn_tensor *indices,
                        tn_part_taker *take, void *container);

/* Likewise into runs of rows, of the given lengths. */
tn_status *tn_take_runs(tn_call *c, const tn_tensor *tensor, const tn_tensor *lengths,
                        tn_part_taker *take, void *container);

#endif
