#include "ops/registry.h"

const tn_op *const tn_random_family[] = {NULL};
