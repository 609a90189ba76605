#include "model/symbols.h"

#include "check.h"

static uint32_t add_one(struct symbols *symbols, struct frame frame) {
  return symbols_add_stack(symbols, (struct stack){&frame, 1});
}

static void test_lines_tell_stacks_apart_but_not_frames(void) {
  struct symbols symbols;
  symbols_init(&symbols, 1 << 20);
  CHECK_EQ(1, add_one(&symbols, (struct frame){TEXT("ab"), TEXT("c"), 1}));
  CHECK_EQ(2, add_one(&symbols, (struct frame){TEXT("ab"), TEXT("c"), 2}));
  CHECK_EQ(1, add_one(&symbols, (struct frame){TEXT("ab"), TEXT("c"), 1}));
  CHECK_EQ(1, symbols.frames.count);
  CHECK_EQ(3, add_one(&symbols, (struct frame){TEXT("a"), TEXT("bc"), 1}));
  CHECK_EQ(2, symbols.frames.count);
  symbols_clear(&symbols);
}

static void test_any_stack_comes_back_without_its_outermost_excess(void) {
  const struct text words[] = {TEXT(""), TEXT("Array#sort"), TEXT("app.rb"), TEXT("語")};
  struct symbols symbols;
  symbols_init(&symbols, 1 << 20);
  for (uint32_t depth = 1; depth <= STACK_MAX_DEPTH + 20; depth += 5) {
    struct frame frames[STACK_MAX_DEPTH + 20], room[STACK_MAX_DEPTH];
    for (uint32_t i = 0; i < depth; i++) {
      frames[i] = (struct frame){words[check_random(4)], words[check_random(4)], (uint32_t)check_random(100)};
    }
    struct stack stack = symbols_stack(&symbols, symbols_add_stack(&symbols, (struct stack){frames, depth}), room);
    CHECK_EQ(depth < STACK_MAX_DEPTH ? depth : STACK_MAX_DEPTH, stack.depth);
    for (uint32_t i = 0; i < stack.depth && i < depth; i++) {
      CHECK(text_equal(frames[i].method, stack.frames[i].method) && text_equal(frames[i].path, stack.frames[i].path));
      CHECK_EQ(frames[i].line, stack.frames[i].line);
    }
  }
  symbols_clear(&symbols);
}

static void test_a_stack_that_is_empty_or_too_large_has_no_id(void) {
  static const char long_name[2048];
  struct symbols symbols;
  symbols_init(&symbols, 1024);
  CHECK_EQ(0, symbols_add_stack(&symbols, (struct stack){0}));
  CHECK_EQ(0, add_one(&symbols, (struct frame){{long_name, sizeof long_name}}));
  CHECK_EQ(1, add_one(&symbols, (struct frame){TEXT("short")}));
  symbols_clear(&symbols);
}

static void test_serials_change_no_id(void) {
  static const char letters[] = "abcdefghijklmnopqrstuvwxyz";
  struct symbols plain, cached;
  symbols_init(&plain, 4096);
  symbols_init(&cached, 4096);
  for (int i = 0; i < 20000; i++) {
    uint32_t serial = 1 + (uint32_t)check_random(3000);
    struct frame frame = {{letters, serial % 23}, {letters, serial % 7}};
    uint32_t expected = add_one(&plain, frame);
    frame.serial = serial;
    CHECK_EQ(expected, add_one(&cached, frame));
    if (i % 5000 == 0) symbols_trim(&cached);
  }
  CHECK_EQ(plain.frames.count, cached.frames.count);
  symbols_clear(&plain);
  symbols_clear(&cached);
}

int main(void) {
  RUN(test_lines_tell_stacks_apart_but_not_frames);
  RUN(test_any_stack_comes_back_without_its_outermost_excess);
  RUN(test_a_stack_that_is_empty_or_too_large_has_no_id);
  RUN(test_serials_change_no_id);
  return check_summary();
}
