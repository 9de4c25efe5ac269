#include "compute/avx2/vec.h"

#include "compute/fft.inc"
