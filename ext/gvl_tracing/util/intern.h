// Gives each distinct run of bytes a dense id, from 1, within a budget of memory.
// An empty table is all zeroes but for `byte_limit`. It belongs to one thread at a time.
#pragma once

#include <stdint.h>

#include "util/buffer.h"

struct intern {
  size_t byte_limit; // Covers the keys and the table's own bookkeeping.
  uint32_t count;
  struct buffer keys, entries;
  uint32_t *index;
  size_t index_capacity;
};

// Returns the key's id, adding it if it is new; it was new if `count` grew. Returns 0 when a new key does not fit.
uint32_t intern_add(struct intern *table, struct text key);

// The key of an id that intern_add gave, aligned to 8 bytes. Valid until the next intern_add.
struct text intern_key(const struct intern *table, uint32_t id);

// Frees everything. The table is then empty, and can be used again.
void intern_clear(struct intern *table);
