#include "compute/portable/vec.h"

#include "compute/elementwise.inc"
