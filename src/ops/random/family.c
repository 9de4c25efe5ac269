#include "ops/registry.h"

extern const tn_op tn_draw_ops[];

const tn_op *const tn_random_family[] = {
    tn_draw_ops,
    NULL,
};
