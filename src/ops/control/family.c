#include "ops/registry.h"

const tn_op *const tn_control_family[] = {NULL};
