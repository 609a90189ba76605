#include "util/table.h"

static void append_row(struct table *table) {
  memset(table->rows.bytes + table->rows.size, 0, table->row_size);
  table->rows.size += table->row_size;
}

bool table_init(struct table *table, size_t row_size, size_t row_limit, size_t key_byte_limit) {
  *table = (struct table){.row_size = row_size, .row_limit = row_limit, .key_byte_limit = key_byte_limit};
  if (!buffer_reserve(&table->rows, row_size)) return false;
  append_row(table);
  return true;
}

void table_free(struct table *table) {
  intern_clear(&table->keys);
  buffer_free(&table->rows);
}

static bool admits(const struct table *table, enum priority priority) {
  if (priority == PRIORITY_NONE || priority == PRIORITY_REQUIRED) return priority == PRIORITY_REQUIRED;

  size_t quarters = priority == PRIORITY_NOTABLE ? 5 : 4;
  return table->keys.count < table->row_limit * quarters / 4 &&
         table->keys.keys.size < table->key_byte_limit / 4 * quarters;
}

uint32_t table_add(struct table *table, struct text key, enum priority priority) {
  uint32_t last = table_last(table);
  table->keys.byte_limit = admits(table, priority) && buffer_reserve(&table->rows, table->row_size) ? SIZE_MAX : 0;

  uint32_t id = intern_add(&table->keys, key);
  if (id > last) append_row(table);
  if (!id && priority != PRIORITY_NONE) table->overflowed = true;
  return id;
}

const void *table_key(const struct table *table, uint32_t id) {
  static const uint64_t zeroes[8];
  return id ? (const void *)intern_key(&table->keys, id).bytes : zeroes;
}
