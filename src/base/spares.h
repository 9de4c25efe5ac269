/* A few idle objects that threads take and put back without a lock. Zeroed is empty and ready. */
#ifndef TENON_BASE_SPARES_H
#define TENON_BASE_SPARES_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

enum { TN_SPARE_COUNT = 32 };

typedef struct tn_spares {
  _Atomic(void *) places[TN_SPARE_COUNT];
} tn_spares;

/* NULL if there is none. */
static inline void *tn_spares_take(tn_spares *spares) {
  for (int i = 0; i < TN_SPARE_COUNT; i++) {
    if (!atomic_load_explicit(&spares->places[i], memory_order_relaxed)) continue;
    void *object = atomic_exchange_explicit(&spares->places[i], NULL, memory_order_acquire);
    if (object) return object;
  }
  return NULL;
}

/* False if there is no room, and the caller must free the object. */
static inline bool tn_spares_put(tn_spares *spares, void *object) {
  for (int i = 0; i < TN_SPARE_COUNT; i++) {
    void *vacant = NULL;
    if (atomic_compare_exchange_strong(&spares->places[i], &vacant, object)) return true;
  }
  return false;
}

#endif
