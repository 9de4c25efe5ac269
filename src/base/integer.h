/* Small integer helpers. */
#ifndef TENON_BASE_INTEGER_H
#define TENON_BASE_INTEGER_H

#include <stdint.h>

static inline int64_t tn_min(int64_t a, int64_t b) {
  return a < b ? a : b;
}

static inline int64_t tn_max(int64_t a, int64_t b) {
  return a > b ? a : b;
}

/* For a >= 0 and b > 0. */
static inline int64_t tn_divide_up(int64_t a, int64_t b) {
  return a / b + (a % b != 0);
}

static inline int64_t tn_round_up(int64_t a, int64_t multiple) {
  return tn_divide_up(a, multiple) * multiple;
}

#endif
