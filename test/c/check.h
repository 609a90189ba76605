// The harness of the C unit tests. Each NAME_test.c is one program:
//
//   static void test_adds(void) { CHECK_EQ(2, 1 + 1); }
//
//   int main(void) {
//     RUN(test_adds);
//     return check_summary();
//   }
//
// A failed check reports its line and lets the test go on; it is also an expression, true if it held.
// Checks may be made from any thread.
#pragma once

#include <inttypes.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) check_true((condition), #condition, __FILE__, __LINE__)
#define CHECK_EQ(left, right) check_equal((int64_t)(left), (int64_t)(right), #left " == " #right, __FILE__, __LINE__)
#define CHECK_STR_EQ(left, right) check_same_text((left), (right), #left " equals " #right, __FILE__, __LINE__)
#define RUN(test) check_run(test, #test)

// A check that fails inside a long loop would bury the first report, which is the useful one.
enum { CHECK_MAX_REPORTS = 10 };

static struct {
  int passed, failed;
  atomic_int failed_checks; // In the current test.
  uint64_t random;
} check_state;

// Counts a failure. Returns whether to print it.
static inline bool check_failed(void) { return check_state.failed_checks++ < CHECK_MAX_REPORTS; }

static inline bool check_true(bool holds, const char *text, const char *file, int line) {
  if (!holds && check_failed()) fprintf(stderr, "%s:%d: expected %s\n", file, line, text);
  return holds;
}

static inline bool check_equal(int64_t left, int64_t right, const char *text, const char *file, int line) {
  if (left != right && check_failed()) {
    fprintf(stderr, "%s:%d: expected %s, got %" PRId64 " and %" PRId64 "\n", file, line, text, left, right);
  }
  return left == right;
}

static inline bool check_same_text(const char *left, const char *right, const char *text, const char *file, int line) {
  bool same = left && right && strcmp(left, right) == 0;
  if (!same && check_failed()) {
    fprintf(stderr, "%s:%d: expected %s, got\n  %s\n  %s\n", file, line, text, left ? left : "(null)",
            right ? right : "(null)");
  }
  return same;
}

// 1, unless the variable SEED gives another.
static inline uint64_t check_seed(void) {
  const char *seed = getenv("SEED");
  return seed ? strtoull(seed, NULL, 10) : 1;
}

// The next number from a generator of your own (SplitMix64), for use in a second thread.
static inline uint64_t check_random_from(uint64_t *state) {
  uint64_t bits = *state += UINT64_C(0x9e3779b97f4a7c15);
  bits = (bits ^ (bits >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
  bits = (bits ^ (bits >> 27)) * UINT64_C(0x94d049bb133111eb);
  return bits ^ (bits >> 31);
}

// A number below `limit`. Every test begins the sequence anew. For the main thread only.
static inline uint64_t check_random(uint64_t limit) { return check_random_from(&check_state.random) % limit; }

static inline void check_run(void (*test)(void), const char *name) {
  check_state.failed_checks = 0;
  check_state.random = check_seed();
  test();
  if (check_state.failed_checks == 0) {
    check_state.passed++;
  } else {
    check_state.failed++;
    fprintf(stderr, "FAIL %s (SEED=%" PRIu64 ")\n", name, check_seed());
  }
}

// Prints the totals. Returns the program's exit status.
static inline int check_summary(void) {
  printf("%d passed, %d failed\n", check_state.passed, check_state.failed);
  return check_state.failed == 0 && check_state.passed > 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
