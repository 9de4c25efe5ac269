#include "compute/portable/vec.h"

#include "compute/quantize.inc"
