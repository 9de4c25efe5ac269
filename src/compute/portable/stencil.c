#include "compute/portable/vec.h"

#include "compute/stencil.inc"
