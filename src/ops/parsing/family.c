#include "ops/registry.h"

extern const tn_op tn_bytes_ops[];
extern const tn_op tn_csv_ops[];
extern const tn_op tn_example_ops[];

const tn_op *const tn_parsing_family[] = {
    tn_bytes_ops,
    tn_csv_ops,
    tn_example_ops,
    NULL,
};
