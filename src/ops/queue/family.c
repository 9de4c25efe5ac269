#include "ops/registry.h"

extern const tn_op tn_queue_create_ops[];
extern const tn_op tn_queue_transfer_ops[];

const tn_op *const tn_queue_family[] = {
    tn_queue_create_ops,
    tn_queue_transfer_ops,
    NULL,
};
