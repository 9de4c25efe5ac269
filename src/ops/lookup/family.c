#include "ops/registry.h"

extern const tn_op tn_dense_table_ops[];
extern const tn_op tn_table_access_ops[];
extern const tn_op tn_table_create_ops[];
extern const tn_op tn_vocabulary_ops[];

const tn_op *const tn_lookup_family[] = {
    tn_dense_table_ops, tn_table_access_ops, tn_table_create_ops, tn_vocabulary_ops, NULL,
};
