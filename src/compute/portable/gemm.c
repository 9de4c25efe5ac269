#include "compute/portable/vec.h"

#include "compute/gemm.inc"
