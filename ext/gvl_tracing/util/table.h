// Rows of one size, found by a key of any bytes, within limits. Row 0 has no key: it takes whatever did not fit.
// It belongs to one thread at a time.
#pragma once

#include "util/intern.h"

// A quarter more than each limit is kept for notable keys, so that a late culprit is not folded with the crowd. The
// caller bounds the required ones.
enum priority { PRIORITY_NONE, PRIORITY_ORDINARY, PRIORITY_NOTABLE, PRIORITY_REQUIRED };

struct table {
  struct intern keys;
  struct buffer rows;
  size_t row_size, row_limit, key_byte_limit;
  bool overflowed; // Some key was refused.
};

// Returns false when out of memory; the table must still be freed.
bool table_init(struct table *table, size_t row_size, size_t row_limit, size_t key_byte_limit);
void table_free(struct table *table);

// Returns the key's id, or 0. A new row is all zeroes. PRIORITY_NONE only looks.
uint32_t table_add(struct table *table, struct text key, enum priority priority);

// Ids run from 0 to this, inclusive.
static inline uint32_t table_last(const struct table *table) { return table->keys.count; }

// Rows and keys are valid until the next table_add.
static inline void *table_row(const struct table *table, uint32_t id) {
  return table->rows.bytes + id * table->row_size;
}

// For keys that are structs, which must have no padding. Row 0's is all zeroes.
#define TABLE_KEY(key) ((struct text){(const char *)&(key), sizeof(key)})
const void *table_key(const struct table *table, uint32_t id);
