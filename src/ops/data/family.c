#include "ops/registry.h"

extern const tn_op tn_cursor_ops[];
extern const tn_op tn_map_and_batch_ops[];
extern const tn_op tn_map_dataset_ops[];
extern const tn_op tn_range_dataset_ops[];

const tn_op *const tn_data_family[] = {
    tn_cursor_ops, tn_map_and_batch_ops, tn_map_dataset_ops, tn_range_dataset_ops, NULL,
};
