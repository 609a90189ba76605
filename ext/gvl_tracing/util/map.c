#include "util/map.h"

#include <stdlib.h>

enum { SMALLEST_CAPACITY = 16 };

static size_t home_of(const struct map *map, uint64_t key) {
  return (size_t)(((key ^ key >> 32) * 0x9E3779B97F4A7C15ULL) >> 32) & (map->capacity - 1);
}

// The entry that holds `key`, or the free one where it would go.
static struct map_entry *probe(const struct map *map, uint64_t key) {
  size_t at = home_of(map, key);
  while (map->entries[at].value && map->entries[at].key != key) at = (at + 1) & (map->capacity - 1);
  return &map->entries[at];
}

static bool grow(struct map *map) {
  struct map larger = {.capacity = map->capacity ? map->capacity * 2 : SMALLEST_CAPACITY, .count = map->count};
  larger.entries = calloc(larger.capacity, sizeof *larger.entries);
  if (!larger.entries) return false;

  for (size_t i = 0; i < map->capacity; i++) {
    if (map->entries[i].value) *probe(&larger, map->entries[i].key) = map->entries[i];
  }
  free(map->entries);
  *map = larger;
  return true;
}

void *map_get(const struct map *map, uint64_t key) { return map->count ? probe(map, key)->value : NULL; }

bool map_put(struct map *map, uint64_t key, void *value) {
  if (map->count >= map->capacity / 2 && !grow(map)) return false;

  struct map_entry *entry = probe(map, key);
  if (!entry->value) map->count++;
  *entry = (struct map_entry){key, value};
  return true;
}

void *map_remove(struct map *map, uint64_t key) {
  void *value = map_get(map, key);
  if (!value) return NULL;

  // Later entries of the run move up into the hole unless that would put them before their home, so no tombstones.
  size_t mask = map->capacity - 1;
  size_t hole = (size_t)(probe(map, key) - map->entries);
  for (size_t at = (hole + 1) & mask; map->entries[at].value; at = (at + 1) & mask) {
    if (((at - home_of(map, map->entries[at].key)) & mask) < ((at - hole) & mask)) continue;
    map->entries[hole] = map->entries[at];
    hole = at;
  }
  map->entries[hole].value = NULL;
  map->count--;
  return value;
}

void map_free(struct map *map) {
  free(map->entries);
  *map = (struct map){0};
}
