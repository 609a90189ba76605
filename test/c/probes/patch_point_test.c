#include "probes/patch_point.h"

#include <errno.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

enum { CYCLES = 1000, RUNNERS = 2 };

static __attribute__((noinline)) bool first_point(void) { return patch_point_jumps(); }

// The sum is in a register as it crosses the patch point.
static __attribute__((noinline)) int second_point(int number) { return patch_point_jumps() ? number + 1 : number - 1; }

static void check_points(bool jump) {
  CHECK_EQ(jump, first_point());
  CHECK_EQ(jump ? 8 : 6, second_point(7));
}

static void test_patching_changes_each_points_code_and_its_branch(void) {
  CHECK_EQ(2, patch_points_count());
  for (size_t i = 0; i < patch_points_count(); i++) {
    unsigned char at_rest[4];
    memcpy(at_rest, patch_point_code(i), sizeof at_rest);
    check_points(false);

    CHECK_EQ(0, patch_points_set(true));
    CHECK(memcmp(at_rest, patch_point_code(i), sizeof at_rest) != 0);
    check_points(true);

    CHECK_EQ(0, patch_points_set(false));
    CHECK(memcmp(at_rest, patch_point_code(i), sizeof at_rest) == 0);
  }
}

// Odd while the patch points are being changed; otherwise they jump if it is not a multiple of 4.
static atomic_int phase;
static atomic_bool done;

static void *run_through_points(void *unused) {
  while (!done) {
    int before = phase;
    bool jumped = first_point();
    atomic_thread_fence(memory_order_seq_cst);
    if (before == phase && before % 2 == 0) CHECK_EQ(before % 4 != 0, jumped);
  }
  return NULL;
}

static void test_running_threads_follow_each_change_once_it_is_made(void) {
  pthread_t runners[RUNNERS];
  for (int i = 0; i < RUNNERS; i++) {
    if (pthread_create(&runners[i], NULL, run_through_points, NULL)) abort();
  }
  for (int change = 0; change < 2 * CYCLES; change++) {
    phase++;
    CHECK_EQ(0, patch_points_set(change % 2 == 0));
    phase++;
  }
  done = true;
  for (int i = 0; i < RUNNERS; i++) pthread_join(runners[i], NULL);
}

static void check_in_child(bool (*holds)(void)) {
  pid_t child = fork();
  if (child == 0) _exit(!holds());
  int status = -1;
  waitpid(child, &status, 0);
  CHECK_EQ(0, status);
}

static bool arms(void) { return patch_points_set(true) == 0 && first_point(); }
static bool disarms(void) { return first_point() && patch_points_set(false) == 0 && !first_point(); }

static void test_a_child_patches_only_itself(void) {
  check_in_child(arms);
  check_points(false);
  CHECK_EQ(0, patch_points_set(true));
  check_in_child(disarms);
  check_points(true);
  CHECK_EQ(0, patch_points_set(false));
}

static void test_an_unsupported_system_refuses(void) {
  CHECK_EQ(ENOTSUP, patch_points_set(true));
  check_points(false);
}

int main(void) {
  if (PROBES_SUPPORTED) {
    RUN(test_patching_changes_each_points_code_and_its_branch);
    RUN(test_a_child_patches_only_itself);
    RUN(test_running_threads_follow_each_change_once_it_is_made);
  } else {
    RUN(test_an_unsupported_system_refuses);
  }
  return check_summary();
}
