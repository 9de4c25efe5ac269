#include "ops/registry.h"

const tn_op *const tn_container_family[] = {NULL};
