#include "base/alloc.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { HUGE_PAGE_BYTES = 2 << 20 };

static atomic_int_fast64_t countdown;

static bool must_fail(size_t bytes) {
  if (bytes > PTRDIFF_MAX) return true;
  if (atomic_load_explicit(&countdown, memory_order_relaxed) <= 0) return false;
  return atomic_fetch_sub(&countdown, 1) == 1;
}

int64_t tn_alloc_fail_at(int64_t nth) {
  return atomic_exchange(&countdown, nth);
}

void *tn_alloc(size_t bytes) {
  return must_fail(bytes) ? NULL : malloc(bytes ? bytes : 1);
}

void *tn_zalloc(size_t bytes) {
  return must_fail(bytes) ? NULL : calloc(1, bytes ? bytes : 1);
}

void *tn_zalloc_array(size_t count, size_t item_bytes) {
  size_t bytes;
  return __builtin_mul_overflow(count, item_bytes, &bytes) ? NULL : tn_zalloc(bytes);
}

void *tn_alloc_aligned(size_t bytes) {
  void *memory;
  if (must_fail(bytes)) return NULL;
  /* Huge pages spare a large tensor its page faults when it is filled, and TLB misses after. */
  bool is_huge = bytes >= HUGE_PAGE_BYTES;
  if (posix_memalign(&memory, is_huge ? HUGE_PAGE_BYTES : TN_ALIGNMENT, bytes ? bytes : 1)) {
    return NULL;
  }
  if (is_huge) (void)madvise(memory, bytes - bytes % HUGE_PAGE_BYTES, MADV_HUGEPAGE);
  return memory;
}

void *tn_realloc(void *memory, size_t bytes) {
  return must_fail(bytes) ? NULL : realloc(memory, bytes ? bytes : 1);
}

char *tn_strdup(const char *text) {
  size_t size = strlen(text) + 1;
  char *copy = tn_alloc(size);
  return copy ? memcpy(copy, text, size) : NULL;
}

void tn_free(void *memory) {
  free(memory);
}

bool tn_reserve(void *items, size_t *capacity, size_t needed, size_t item_bytes) {
  if (needed <= *capacity) return true;
  size_t wanted = needed > *capacity * 2 ? needed : *capacity * 2;
  size_t bytes;
  if (__builtin_mul_overflow(wanted, item_bytes, &bytes)) return false;

  void *array;
  memcpy(&array, items, sizeof array);
  array = tn_realloc(array, bytes);
  if (!array) return false;
  memcpy(items, &array, sizeof array);
  *capacity = wanted;
  return true;
}
