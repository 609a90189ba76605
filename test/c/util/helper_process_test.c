#include "util/helper_process.h"

#include <errno.h>
#include <sys/wait.h>

#include "check.h"

// Unchecked, since a sanitizer would report the fault before it happened.
__attribute__((no_sanitize("address", "undefined", "thread"))) static void follow(void *pointer) {
  int *volatile *place = pointer;
  *place = *(int *volatile *)(void *)*place;
}

static void spin(void *unused) {
  for (volatile bool forever = true; forever;) continue;
}

static void test_the_helper_shares_memory(void) {
  int value, *inner = &value, *outer = (int *)(void *)&inner;
  CHECK(helper_process_run(follow, (void *)&outer));
  CHECK(outer == &value);
}

static void test_a_fault_or_an_endless_loop_ends_only_the_helper(void) {
  int *nothing = NULL;
  CHECK(!helper_process_run(follow, (void *)&nothing));
  CHECK(!helper_process_run(spin, NULL));
  CHECK(waitpid(-1, NULL, WNOHANG | __WALL) < 0 && errno == ECHILD);
}

int main(void) {
  RUN(test_the_helper_shares_memory);
  RUN(test_a_fault_or_an_endless_loop_ends_only_the_helper);
  return check_summary();
}
