#include "ops/registry.h"

extern const tn_op tn_set_ops[];
extern const tn_op tn_to_dense_ops[];

const tn_op *const tn_sparse_family[] = {
    tn_set_ops,
    tn_to_dense_ops,
    NULL,
};
