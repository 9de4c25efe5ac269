#ifndef TENON_BASE_CLOCK_H
#define TENON_BASE_CLOCK_H

#include <stdint.h>
#include <time.h>

static inline int64_t tn_clock_ns(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

/* Nanoseconds on a clock that never goes back. */
static inline int64_t tn_now_ns(void) {
  return tn_clock_ns(CLOCK_MONOTONIC);
}

#endif
