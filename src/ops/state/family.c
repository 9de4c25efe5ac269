#include "ops/registry.h"

const tn_op *const tn_state_family[] = {NULL};
