#include "compute/portable/vec.h"

#include "compute/numeric.inc"
