#include "base/alloc.h"

#include <malloc.h>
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

/* Stashes. */

static _Thread_local tn_stash *own_stash;
static atomic_bool stashes_exist; /* Spares other programs the look-up of that variable. */

static tn_stash *current_stash(void) {
  return atomic_load_explicit(&stashes_exist, memory_order_relaxed) ? own_stash : NULL;
}

tn_stash *tn_stash_enter(tn_stash *stash) {
  tn_stash *outer = current_stash();
  if (stash == outer) return outer;
  if (!atomic_load_explicit(&stashes_exist, memory_order_relaxed))
    atomic_store(&stashes_exist, true);
  own_stash = stash;
  return outer;
}

void tn_stash_leave(tn_stash *outer) {
  tn_stash_enter(outer);
}

static size_t class_bytes(int size_class) {
  return (size_t)TN_ALIGNMENT << size_class;
}

static void *pop(tn_stash *stash, int size_class) {
  void *block = stash->idle[size_class];
  if (block) stash->idle[size_class] = *(void **)block;
  return block;
}

void tn_stash_clear(tn_stash *stash) {
  for (int size_class = 0; size_class < TN_STASH_CLASSES; size_class++) {
    for (void *block; (block = pop(stash, size_class));) free(block);
  }
}

/* NULL if the request is not for a stash, or fails. */
static void *take_stashed(size_t bytes) {
  tn_stash *stash = current_stash();
  if (!stash || bytes > class_bytes(TN_STASH_CLASSES - 1)) return NULL;
  int size_class = 0;
  while (class_bytes(size_class) < bytes) size_class++;
  void *block = pop(stash, size_class);
  if (!block) block = aligned_alloc(TN_ALIGNMENT, class_bytes(size_class));
  if (block) stash->lent[size_class]++;
  return block;
}

static bool give_stashed(tn_stash *stash, void *block) {
  if ((uintptr_t)block % TN_ALIGNMENT != 0) return false;
  int size_class = -1;
  for (size_t room = malloc_usable_size(block); room >= TN_ALIGNMENT; room /= 2) size_class++;
  if (size_class < 0 || size_class >= TN_STASH_CLASSES || stash->lent[size_class] == 0)
    return false;
  stash->lent[size_class]--;
  *(void **)block = stash->idle[size_class];
  stash->idle[size_class] = block;
  return true;
}

/* The allocator. */

void *tn_alloc(size_t bytes) {
  if (must_fail(bytes)) return NULL;
  void *stashed = take_stashed(bytes);
  return stashed ? stashed : malloc(bytes ? bytes : 1);
}

void *tn_zalloc(size_t bytes) {
  if (must_fail(bytes)) return NULL;
  void *stashed = take_stashed(bytes);
  return stashed ? memset(stashed, 0, bytes) : calloc(1, bytes ? bytes : 1);
}

void *tn_zalloc_array(size_t count, size_t item_bytes) {
  size_t bytes;
  return __builtin_mul_overflow(count, item_bytes, &bytes) ? NULL : tn_zalloc(bytes);
}

void *tn_alloc_aligned(size_t bytes) {
  if (must_fail(bytes)) return NULL;
  void *memory = take_stashed(bytes);
  if (memory) return memory;
  /* Huge pages spare a large tensor its page faults when it is filled, and TLB misses after. */
  bool is_huge = bytes >= HUGE_PAGE_BYTES;
  if (posix_memalign(&memory, is_huge ? HUGE_PAGE_BYTES : TN_ALIGNMENT, bytes ? bytes : 1)) {
    return NULL;
  }
  if (is_huge) (void)madvise(memory, bytes - bytes % HUGE_PAGE_BYTES, MADV_HUGEPAGE);
  return memory;
}

void *tn_realloc(void *memory, size_t bytes) {
  if (must_fail(bytes)) return NULL;
  if (!current_stash()) return realloc(memory, bytes ? bytes : 1);
  size_t room = memory ? malloc_usable_size(memory) : 0;
  if (memory && room >= bytes) return memory;
  void *larger = take_stashed(bytes);
  if (!larger) return realloc(memory, bytes ? bytes : 1);
  if (memory) memcpy(larger, memory, room);
  tn_free(memory);
  return larger;
}

char *tn_strdup(const char *text) {
  size_t size = strlen(text) + 1;
  char *copy = tn_alloc(size);
  return copy ? memcpy(copy, text, size) : NULL;
}

void tn_free(void *memory) {
  if (!memory) return;
  tn_stash *stash = current_stash();
  if (!stash || !give_stashed(stash, memory)) free(memory);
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
