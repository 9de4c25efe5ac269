#include "ops/registry.h"

const tn_op *const tn_dense_family[] = {NULL};
