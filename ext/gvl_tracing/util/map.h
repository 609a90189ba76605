// A hash table from 64-bit keys to pointers, with linear probing. All zeroes is an empty map. Values are never NULL.
// It belongs to one thread at a time, and does not own its values.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct map_entry {
  uint64_t key;
  void *value; // NULL marks a free entry.
};

struct map {
  struct map_entry *entries;
  size_t capacity, count;
};

// Returns NULL when the key is absent.
void *map_get(const struct map *map, uint64_t key);

// Adds or replaces. Returns false when out of memory.
bool map_put(struct map *map, uint64_t key, void *value);

// Returns the value that was removed, or NULL.
void *map_remove(struct map *map, uint64_t key);

// Frees the table, not the values.
void map_free(struct map *map);
