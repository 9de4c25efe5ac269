#include "ops/registry.h"

const tn_op *const tn_array_family[] = {NULL};
