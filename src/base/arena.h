/* Memory that is freed all at once. A zeroed arena is empty and ready. Not thread-safe. */
#ifndef TENON_BASE_ARENA_H
#define TENON_BASE_ARENA_H

#include <stddef.h>

#include "base/status.h"
#include "base/str.h"

typedef struct tn_arena {
  struct tn_arena_block *blocks;
  struct tn_arena_hold *holds;
  char *next;
  size_t room;
  size_t block_bytes;
} tn_arena;

/* These give zeroed memory aligned to 16, or NULL. */
void *tn_arena_alloc(tn_arena *arena, size_t bytes);
void *tn_arena_array(tn_arena *arena, size_t count, size_t item_bytes);

void *tn_arena_copy(tn_arena *arena, const void *items, size_t count, size_t item_bytes);
char *tn_arena_string(tn_arena *arena, tn_str text); /* Adds a NUL. */
char *tn_arena_printf(tn_arena *arena, const char *format, ...) TN_PRINTF(2, 3);
char *tn_arena_path(tn_arena *arena, const char *scope, tn_str name); /* "scope/name", or "name". */

/* Makes room for one more item in an array of `count` that only this function has allocated.
 * `items` is the address of the array's pointer. */
bool tn_arena_make_room(tn_arena *arena, void *items, int count, size_t item_bytes);

/* Retains a tn_object until the arena is freed. */
tn_status *tn_arena_keep(tn_arena *arena, void *object);

/* Frees everything; the arena is empty and ready again. */
void tn_arena_free(tn_arena *arena);

#endif
