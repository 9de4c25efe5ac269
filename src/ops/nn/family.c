#include "ops/registry.h"

const tn_op *const tn_nn_family[] = {NULL};
