#include "util/intern.h"

#include "check.h"

enum { KEY_ROOM = 32 };

// Distinct for each number, and of many lengths.
static struct text key_for(uint32_t number, char room[KEY_ROOM]) {
  return (struct text){room, (size_t)snprintf(room, KEY_ROOM, "%*" PRIu32, (int)(number % 20), number)};
}

static void test_ids_are_dense_and_lasting(void) {
  struct intern table = {.byte_limit = 1 << 20};
  char room[KEY_ROOM];
  for (uint32_t id = 1; id <= 3000; id++) CHECK_EQ(id, intern_add(&table, key_for(id, room)));
  for (uint32_t id = 1; id <= 3000; id++) {
    CHECK_EQ(id, intern_add(&table, key_for(id, room)));
    CHECK(text_equal(key_for(id, room), intern_key(&table, id)));
    CHECK_EQ(0, (uintptr_t)intern_key(&table, id).bytes % 8);
  }
  CHECK_EQ(3000, table.count);
  intern_clear(&table);
}

static void test_keys_may_be_empty_or_hold_nuls(void) {
  struct intern table = {.byte_limit = 1 << 20};
  for (int round = 0; round < 2; round++) {
    CHECK_EQ(1, intern_add(&table, (struct text){0}));
    CHECK_EQ(2, intern_add(&table, TEXT("\0")));
    CHECK_EQ(3, intern_add(&table, TEXT("\0\0")));
  }
  intern_clear(&table);
}

static void test_a_full_table_refuses_only_new_keys(void) {
  struct intern table = {.byte_limit = 4096};
  char room[KEY_ROOM];
  for (uint32_t number = 1; number <= 1000; number++) intern_add(&table, key_for(number, room));
  CHECK(table.keys.size + table.entries.size <= table.byte_limit);
  CHECK_EQ(0, intern_add(&table, TEXT("a key that is longer than any room that can be left")));
  CHECK_EQ(5, intern_add(&table, key_for(5, room)));

  intern_clear(&table);
  CHECK_EQ(1, intern_add(&table, TEXT("afresh")));
  intern_clear(&table);
}

int main(void) {
  RUN(test_ids_are_dense_and_lasting);
  RUN(test_keys_may_be_empty_or_hold_nuls);
  RUN(test_a_full_table_refuses_only_new_keys);
  return check_summary();
}
