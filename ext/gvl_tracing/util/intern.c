#include "util/intern.h"

#include <stdlib.h>

enum { SMALLEST_INDEX = 64, KEY_ALIGNMENT = 8 };

struct entry {
  size_t offset;
  uint32_t size, hash;
};

static const struct entry *entry_of(const struct intern *table, uint32_t id) {
  return (const struct entry *)(const void *)table->entries.bytes + (id - 1);
}

static uint32_t hash_of(struct text key) {
  uint64_t hash = key.size;
  for (size_t at = 0; at < key.size; at += sizeof hash) {
    uint64_t word = 0;
    if (key.size - at >= sizeof word) {
      memcpy(&word, key.bytes + at, sizeof word);
    } else {
      for (size_t i = at; i < key.size; i++) word = word << 8 | (uint8_t)key.bytes[i];
    }
    hash = (hash ^ hash >> 29 ^ word) * 0x9E3779B97F4A7C15ULL;
  }
  return (uint32_t)(((hash ^ hash >> 32) * 0x9E3779B97F4A7C15ULL) >> 32);
}

// The place in the index that holds the key's id, or the free one where it would go.
static uint32_t *probe(const struct intern *table, struct text key, uint32_t hash) {
  for (size_t at = hash;; at++) {
    uint32_t *place = &table->index[at & (table->index_capacity - 1)];
    if (!*place || (entry_of(table, *place)->hash == hash && text_equal(intern_key(table, *place), key))) return place;
  }
}

static bool grow_index(struct intern *table) {
  size_t capacity = table->index_capacity ? table->index_capacity * 2 : SMALLEST_INDEX;
  uint32_t *index = calloc(capacity, sizeof *index);
  if (!index) return false;

  free(table->index);
  table->index = index;
  table->index_capacity = capacity;
  for (uint32_t id = 1; id <= table->count; id++) *probe(table, intern_key(table, id), entry_of(table, id)->hash) = id;
  return true;
}

uint32_t intern_add(struct intern *table, struct text key) {
  if (table->count >= table->index_capacity / 2 && !grow_index(table)) return 0;

  uint32_t hash = hash_of(key);
  uint32_t *place = probe(table, key, hash);
  if (*place) return *place;

  size_t padded = (key.size + KEY_ALIGNMENT - 1) & ~(size_t)(KEY_ALIGNMENT - 1);
  size_t used = table->keys.size + table->entries.size + table->index_capacity * sizeof *table->index;
  if (used + padded > table->byte_limit) return 0;
  if (!buffer_reserve(&table->keys, padded) || !buffer_reserve(&table->entries, sizeof(struct entry))) return 0;

  struct entry entry = {table->keys.size, (uint32_t)key.size, hash};
  buffer_append(&table->entries, &entry, sizeof entry);
  buffer_append_text(&table->keys, key);
  table->keys.size = entry.offset + padded;
  *place = ++table->count;
  return *place;
}

struct text intern_key(const struct intern *table, uint32_t id) {
  const struct entry *entry = entry_of(table, id);
  return (struct text){table->keys.bytes + entry->offset, entry->size};
}

void intern_clear(struct intern *table) {
  buffer_free(&table->keys);
  buffer_free(&table->entries);
  free(table->index);
  *table = (struct intern){.byte_limit = table->byte_limit};
}
