/* The one allocator. Every function gives NULL or false on failure and on overflow, and a request
 * for nothing succeeds. */
#ifndef TENON_BASE_ALLOC_H
#define TENON_BASE_ALLOC_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { TN_ALIGNMENT = 64 };

void *tn_alloc(size_t bytes);
void *tn_zalloc(size_t bytes);
void *tn_zalloc_array(size_t count, size_t item_bytes);
void *tn_alloc_aligned(size_t bytes); /* To TN_ALIGNMENT. */
void *tn_realloc(void *memory, size_t bytes);
char *tn_strdup(const char *text);
void tn_free(void *memory);

/* Makes room for `needed` items in a growing array. `items` is the address of the array's pointer,
 * which stays valid on failure:  if (!tn_reserve(&list, &capacity, count + 1, sizeof *list)) ... */
bool tn_reserve(void *items, size_t *capacity, size_t needed, size_t item_bytes);

/* While a thread uses a stash, what it frees is kept there for what it allocates next, so work that
 * repeats stops calling malloc. Zeroed is empty and ready. */
enum { TN_STASH_CLASSES = 19 };

typedef struct tn_stash {
  void *idle[TN_STASH_CLASSES]; /* Blocks of TN_ALIGNMENT << class bytes, each linking the next. */
  int64_t lent[TN_STASH_CLASSES]; /* Taking back no more than this bounds the idle memory. */
} tn_stash;

/* These bracket a stash's use by the calling thread, and nest. NULL stands for none. */
tn_stash *tn_stash_enter(tn_stash *stash);
void tn_stash_leave(tn_stash *outer);

void tn_stash_clear(tn_stash *stash);

/* For tests: the `nth` allocation from now fails, counting from 1; 0 disarms. Returns how many
 * allocations the previous countdown still had to go. */
int64_t tn_alloc_fail_at(int64_t nth);

#endif
