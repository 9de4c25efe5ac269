#include "compute/avx2/vec.h"

#include "compute/quantize.inc"
