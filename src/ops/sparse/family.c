#include "ops/registry.h"

const tn_op *const tn_sparse_family[] = {NULL};
