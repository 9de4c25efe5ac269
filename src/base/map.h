/* A hash map from byte strings to pointers. Zeroed is empty and ready. Not thread-safe. */
#ifndef TENON_BASE_MAP_H
#define TENON_BASE_MAP_H

#include "base/status.h"
#include "base/str.h"

typedef struct tn_map_entry {
  tn_str key;
  uint64_t hash;
  void *value; /* NULL in a free entry; to iterate, walk all `capacity` entries and skip those. */
} tn_map_entry;

typedef struct tn_map {
  tn_map_entry *entries;
  size_t capacity;
  size_t count;
} tn_map;

/* Fast, and for use in memory only: it may change between releases. */
uint64_t tn_hash(tn_str bytes);

void *tn_map_get(const tn_map *map, tn_str key);

/* Adds or replaces. The key is borrowed for as long as it is in the map; `value` is not NULL. */
tn_status *tn_map_put(tn_map *map, tn_str key, void *value);

/* Returns the value that was removed, if any. */
void *tn_map_remove(tn_map *map, tn_str key);

void tn_map_free(tn_map *map);

#endif
