#include "ops/registry.h"

const tn_op *const tn_lookup_family[] = {NULL};
