#include "util/text.h"

#include <jansson.h>

#include "check.h"

#define BAD "\xEF\xBF\xBD"

static const char *valid(const char *source, size_t room) {
  static char copy[64];
  copy[text_copy_valid(copy, room, text_of(source))] = '\0';
  return copy;
}

static bool jansson_accepts(struct text text) {
  json_t *string = json_stringn(text.bytes, text.size);
  bool accepted = string != NULL;
  json_decref(string);
  return accepted;
}

static void test_each_invalid_byte_is_replaced(void) {
  CHECK_STR_EQ("aé語😀", valid("aé語😀", 63));
  CHECK_STR_EQ("x" BAD "y", valid("x\xFFy", 63));
  CHECK_STR_EQ(BAD BAD, valid("\xC0\xAF", 63));                 // Overlong.
  CHECK_STR_EQ(BAD BAD BAD, valid("\xED\xA0\x80", 63));         // A surrogate.
  CHECK_STR_EQ(BAD BAD BAD BAD, valid("\xF4\x90\x80\x80", 63)); // Past U+10FFFF.
  CHECK_STR_EQ(BAD BAD, valid("\xE8\xAA", 63));                 // Cut short.
}

static void test_only_whole_characters_are_copied(void) {
  CHECK_STR_EQ("", valid("a", 0));
  CHECK_STR_EQ("a", valid("a語z", 3));
  CHECK_STR_EQ("a語", valid("a語z", 4));
  CHECK_STR_EQ("", valid("\xFF", 2));
}

static void test_any_bytes_become_valid_and_valid_bytes_stay(void) {
  static const char edges[] = "\x00\x7F\x80\x8F\x90\x9F\xA0\xBF\xC0\xC1\xC2\xDF\xE0\xED\xEF\xF0\xF4\xF5\xFF";
  for (int round = 0; round < 50000; round++) {
    char bytes[5], room[3 * sizeof bytes];
    struct text source = {bytes, check_random(sizeof bytes + 1)};
    for (size_t i = 0; i < source.size; i++) bytes[i] = edges[check_random(sizeof edges - 1)];

    struct text copy = {room, text_copy_valid(room, sizeof room, source)};
    CHECK(jansson_accepts(copy));
    CHECK_EQ(jansson_accepts(source), text_equal(source, copy));
  }
}

static void test_a_text_can_be_assigned_part_of_itself(void) {
  struct text owned = {0};
  text_assign(&owned, TEXT("a\0bc"));
  text_assign(&owned, (struct text){owned.bytes + 1, 2});
  CHECK(text_equal(TEXT("\0b"), owned));
  text_free(&owned);
  CHECK(text_equal(TEXT(""), owned));
}

int main(void) {
  RUN(test_each_invalid_byte_is_replaced);
  RUN(test_only_whole_characters_are_copied);
  RUN(test_any_bytes_become_valid_and_valid_bytes_stay);
  RUN(test_a_text_can_be_assigned_part_of_itself);
  return check_summary();
}
