/* Which instruction set this process computes with. */
#ifndef TENON_BASE_CPU_H
#define TENON_BASE_CPU_H

typedef enum tn_isa {
  TN_ISA_PORTABLE,
  TN_ISA_AVX2,   /* With FMA, F16C and SSE 4.2. */
  TN_ISA_AVX512, /* F, VL, BW and DQ. */
} tn_isa;

/* The best level that the CPU has, lowered by TENON_ISA=portable|avx2|avx512. Decided once. */
tn_isa tn_cpu_isa(void);

const char *tn_isa_name(tn_isa isa);

#endif
