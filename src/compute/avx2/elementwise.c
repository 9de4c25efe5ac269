/* Interleaves the long dependent chains of vector maths, which gains 10 to 15% on Zen 3. */
#ifndef __clang__
#pragma GCC optimize("schedule-insns", "sched-pressure")
#endif

#include "compute/avx2/vec.h"

#include "compute/elementwise.inc"
