#include "compute/portable/vec.h"

#include "compute/fft.inc"
