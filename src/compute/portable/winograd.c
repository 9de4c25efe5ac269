#include "compute/portable/vec.h"

#include "compute/winograd.inc"
