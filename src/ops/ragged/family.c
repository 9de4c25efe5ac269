#include "ops/registry.h"

extern const tn_op tn_ragged_convert_ops[];
extern const tn_op tn_ragged_row_ops[];
extern const tn_op tn_ragged_variant_ops[];

const tn_op *const tn_ragged_family[] = {
    tn_ragged_convert_ops,
    tn_ragged_row_ops,
    tn_ragged_variant_ops,
    NULL,
};
