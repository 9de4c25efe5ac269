#include "plan/passes.h"

tn_ir_pass *const tn_fusion_passes[] = {NULL};
