/* Open addressing with linear probing, at most half full. */
#include "base/map.h"

#include "base/alloc.h"

static uint64_t mix(uint64_t hash, uint64_t word) {
  hash = (hash ^ word) * 0x9e3779b97f4a7c15U;
  return hash ^ (hash >> 32);
}

uint64_t tn_hash(tn_str bytes) {
  uint64_t hash = bytes.size;
  uint64_t word = 0;
  if (bytes.size < sizeof word) {
    for (size_t i = 0; i < bytes.size; i++) word = word << 8 | (uint8_t)bytes.data[i];
    return mix(mix(hash << 56, word), 0);
  }
  size_t last = bytes.size - sizeof word;
  for (size_t at = 0; at < last; at += sizeof word) {
    memcpy(&word, bytes.data + at, sizeof word);
    hash = mix(hash, word);
  }
  memcpy(&word, bytes.data + last, sizeof word);
  return mix(mix(hash, word), 0);
}

/* The key's entry, or the free one where it would go. */
static tn_map_entry *probe(const tn_map *map, tn_str key, uint64_t hash) {
  size_t mask = map->capacity - 1;
  for (size_t at = hash & mask;; at = (at + 1) & mask) {
    tn_map_entry *entry = &map->entries[at];
    if (!entry->value || (entry->hash == hash && tn_str_equal(entry->key, key))) return entry;
  }
}

void *tn_map_get(const tn_map *map, tn_str key) {
  return map->count ? probe(map, key, tn_hash(key))->value : NULL;
}

static tn_status *grow(tn_map *map) {
  tn_map grown = {.capacity = map->capacity ? 2 * map->capacity : 16, .count = map->count};
  grown.entries = tn_zalloc_array(grown.capacity, sizeof *grown.entries);
  if (!grown.entries) return tn_out_of_memory();
  for (size_t i = 0; i < map->capacity; i++) {
    const tn_map_entry *entry = &map->entries[i];
    if (entry->value) *probe(&grown, entry->key, entry->hash) = *entry;
  }
  tn_free(map->entries);
  *map = grown;
  return NULL;
}

tn_status *tn_map_put(tn_map *map, tn_str key, void *value) {
  if (2 * map->count >= map->capacity) TN_TRY(grow(map));
  uint64_t hash = tn_hash(key);
  tn_map_entry *entry = probe(map, key, hash);
  if (!entry->value) map->count++;
  *entry = (tn_map_entry){key, hash, value};
  return NULL;
}

void *tn_map_remove(tn_map *map, tn_str key) {
  if (!map->count) return NULL;
  tn_map_entry *entry = probe(map, key, tn_hash(key));
  void *value = entry->value;
  if (!value) return NULL;

  /* Close the gap, so that every later entry of the run can still be reached. */
  size_t mask = map->capacity - 1;
  size_t gap = (size_t)(entry - map->entries);
  for (size_t at = (gap + 1) & mask; map->entries[at].value; at = (at + 1) & mask) {
    size_t displacement = (at - map->entries[at].hash) & mask;
    if (displacement >= ((at - gap) & mask)) {
      map->entries[gap] = map->entries[at];
      gap = at;
    }
  }
  map->entries[gap].value = NULL;
  map->count--;
  return value;
}

void tn_map_free(tn_map *map) {
  tn_free(map->entries);
  *map = (tn_map){0};
}
