#include "compute/portable/vec.h"

#include "compute/rows.inc"
