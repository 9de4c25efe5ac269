#include "ops/registry.h"

const tn_op *const tn_math_family[] = {NULL};
