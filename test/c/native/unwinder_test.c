// Unwinds this very program. It needs libdw.
#include "native/unwinder.h"

#include <ucontext.h>

#include "check.h"
#include "util/inlining.h"

enum { CALLS = 5 };

static struct unwinder unwinder;
static struct snapshot snapshot;
static uint64_t return_addresses[CALLS];

// A sanitizer would not let the kernel copy the gaps between variables.
__attribute__((no_sanitize("address", "thread"))) static NEVER_INLINE void descend(int depth) {
  return_addresses[depth] = (uintptr_t)__builtin_return_address(0);
  if (depth) {
    descend(depth - 1);
  } else {
    static ucontext_t context;
    getcontext(&context);
    snapshot_take_interrupted(&snapshot, &context);
  }
  __asm__ volatile("" ::: "memory"); // No tail call.
}

static void begin(const struct libdw *libdw) {
  unwinder_free(&unwinder);
  unwinder.libdw = libdw;
  libraries_list(&unwinder.libraries);
  descend(CALLS - 1);
}

static uint64_t address_of(struct frame frame) {
  return frame.line + libraries_find(&unwinder.libraries, snapshot.pc, monotonic_now())->bias;
}

static void test_finds_every_caller(void) {
  begin(libdw_load());
  struct stack stack = unwinder_stack(&unwinder, &snapshot, monotonic_now());
  if (!CHECK(stack.depth > CALLS)) return;

  CHECK_EQ(address_of(stack.frames[0]), snapshot.pc);
  for (int i = 0; i < CALLS; i++) CHECK_EQ(address_of(stack.frames[i + 1]), return_addresses[i] - 1);
  CHECK(memmem(stack.frames[0].path.bytes, stack.frames[0].path.size, "/unwinder_test", 14));
  CHECK(stack.frames[0].method.size >= sizeof "crc32:01234567" - 1);
}

static void test_without_libdw_keeps_the_innermost_frame(void) {
  begin(NULL);
  struct stack stack = unwinder_stack(&unwinder, &snapshot, monotonic_now());
  if (CHECK_EQ(stack.depth, 1)) CHECK_EQ(address_of(stack.frames[0]), snapshot.pc);
}

static void test_a_library_that_was_first_seen_after_the_snapshot_is_not_named(void) {
  int64_t before = monotonic_now();
  begin(libdw_load());
  CHECK_EQ(unwinder_stack(&unwinder, &snapshot, before).depth, 0);
}

static void test_branches_end_before_an_address_that_has_no_code(void) {
  begin(NULL);
  struct branches branches = {3, {{snapshot.pc, snapshot.pc + 1}, {8, snapshot.pc}, {snapshot.pc, snapshot.pc}}};
  struct stack stack = unwinder_branches(&unwinder, &branches, monotonic_now());
  if (CHECK_EQ(stack.depth, 2)) CHECK_EQ(stack.frames[0].line, stack.frames[1].line + 1);
}

// Words that point into code lead the unwinder through the rules of arbitrary functions.
static void test_survives_any_registers_and_stack(void) {
  begin(libdw_load());
  uint64_t words[64], count = unwinder.libraries.list.size / sizeof(struct library), unwound = 0;
  for (int round = 0; round < 2000; round++) {
    const struct library *libraries = (const void *)unwinder.libraries.list.bytes;
    for (size_t i = 0; i < sizeof words / sizeof *words; i++) {
      const struct library *library = &libraries[check_random(count)];
      uint64_t choices[] = {library->start + check_random(library->end - library->start),
                            snapshot.stack_start + check_random(sizeof words), -check_random(16)};
      words[i] = choices[i ? check_random(3) : 0];
    }
    snapshot.pc = words[0];
    memcpy(snapshot.registers, words + 1, sizeof snapshot.registers);
    memcpy(snapshot.stack, words, snapshot.stack_size = check_random(sizeof words));
    uint32_t depth = unwinder_stack(&unwinder, &snapshot, monotonic_now()).depth;
    CHECK(depth <= NATIVE_MAX_DEPTH);
    unwound += depth > 1;
  }
  CHECK(unwound > 0);
}

int main(void) {
  RUN(test_finds_every_caller);
  RUN(test_without_libdw_keeps_the_innermost_frame);
  RUN(test_a_library_that_was_first_seen_after_the_snapshot_is_not_named);
  RUN(test_branches_end_before_an_address_that_has_no_code);
  RUN(test_survives_any_registers_and_stack);
  unwinder_free(&unwinder);
  return check_summary();
}
