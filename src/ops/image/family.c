#include "ops/registry.h"

const tn_op *const tn_image_family[] = {NULL};
