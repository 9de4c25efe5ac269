/* The linker sends calls of tn_cpu_isa here, so that tests go through every level. */
#include "base/cpu.h"

tn_isa __wrap_tn_cpu_isa(void); /* NOLINT(bugprone-reserved-identifier) */

tn_isa __wrap_tn_cpu_isa(void) { /* NOLINT(bugprone-reserved-identifier) */
  return TN_ISA_AVX512;
}
