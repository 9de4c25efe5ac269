#include "ops/registry.h"

const tn_op *const tn_string_family[] = {NULL};
