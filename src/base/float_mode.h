/* Kernels take subnormal floats for zero, as the reference's do; arithmetic on them is also many
 * times slower. The mode belongs to a thread, so a caller's own is put back before it resumes. */
#ifndef TENON_BASE_FLOAT_MODE_H
#define TENON_BASE_FLOAT_MODE_H

/* The control bits that say how subnormals are treated. */
typedef unsigned tn_float_mode;

#ifdef __x86_64__
enum { TN_FLUSH_SUBNORMALS = 0x8040 }; /* In MXCSR: as results, and as operands. */

static inline tn_float_mode tn_float_mode_get(void) {
  return __builtin_ia32_stmxcsr() & TN_FLUSH_SUBNORMALS;
}

static inline void tn_float_mode_set(tn_float_mode mode) {
  __builtin_ia32_ldmxcsr((__builtin_ia32_stmxcsr() & ~(unsigned)TN_FLUSH_SUBNORMALS) | mode);
}
#else
enum { TN_FLUSH_SUBNORMALS = 0 }; /* Other processors keep them. */

static inline tn_float_mode tn_float_mode_get(void) {
  return 0;
}

static inline void tn_float_mode_set(tn_float_mode mode) {
  (void)mode;
}
#endif

/* Returns the mode to give to tn_flush_end. Only the outermost pair changes anything. */
static inline tn_float_mode tn_flush_begin(void) {
  const tn_float_mode outer = tn_float_mode_get();
  if (outer != TN_FLUSH_SUBNORMALS) tn_float_mode_set(TN_FLUSH_SUBNORMALS);
  return outer;
}

static inline void tn_flush_end(tn_float_mode outer) {
  if (outer != TN_FLUSH_SUBNORMALS) tn_float_mode_set(outer);
}

#endif
