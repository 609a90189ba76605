#include "util/map.h"

#include "check.h"

enum { KEYS = 300 };

static void test_an_empty_map_has_nothing(void) {
  struct map map = {0};
  CHECK(!map_get(&map, 0));
  CHECK(!map_remove(&map, 0));
  map_free(&map);
}

// Few keys keep the table small, so that runs often wrap around its end.
static void agrees_with_an_array(size_t key_count) {
  uint64_t keys[KEYS] = {0, UINT64_MAX};
  for (size_t i = 2; i < key_count; i++) keys[i] = check_random(UINT64_MAX);
  void *expected[KEYS] = {0};
  char values[16];
  struct map map = {0};

  for (int step = 0; step < 500; step++) {
    size_t chosen = check_random(key_count);
    if (check_random(3)) {
      expected[chosen] = &values[check_random(sizeof values)];
      CHECK(map_put(&map, keys[chosen], expected[chosen]));
    } else {
      CHECK(map_remove(&map, keys[chosen]) == expected[chosen]);
      expected[chosen] = NULL;
    }

    size_t count = 0;
    for (size_t i = 0; i < key_count; i++) {
      CHECK(map_get(&map, keys[i]) == expected[i]);
      count += expected[i] != NULL;
    }
    CHECK_EQ(count, map.count);
  }
  map_free(&map);
}

static void test_any_puts_and_removals_agree_with_an_array(void) {
  for (int round = 0; round < 50; round++) agrees_with_an_array(2 + check_random(14));
  agrees_with_an_array(KEYS);
}

static void test_passing_keys_do_not_grow_the_table(void) {
  struct map map = {0};
  map_put(&map, 0, &map);
  size_t capacity = map.capacity;
  for (uint64_t key = 1; key < 10000; key++) {
    map_put(&map, key, &map);
    map_remove(&map, key - 1);
  }
  CHECK_EQ(capacity, map.capacity);
  map_free(&map);
}

int main(void) {
  RUN(test_an_empty_map_has_nothing);
  RUN(test_any_puts_and_removals_agree_with_an_array);
  RUN(test_passing_keys_do_not_grow_the_table);
  return check_summary();
}
