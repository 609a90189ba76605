#include "util/os_thread.h"

#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include "check.h"
#include "util/cpu_timer.h"

#define WORK (25 * MILLISECOND)

static struct {
  int gate[2];
  _Atomic uint32_t id;
  _Atomic cpu_clock_id clock;
  _Atomic int64_t own_time;
  atomic_bool may_block;
} other;

static void *compute_then_block(void *unused) {
  other.id = cpu_timer_thread_id();
  other.clock = cpu_clock_of_caller();
  while (cpu_clock_read(other.clock) < WORK) continue;
  other.own_time = cpu_clock_read(other.clock);
  while (!other.may_block) continue;
  CHECK_EQ(0, read(other.gate[0], &(char){0}, 1));
  return NULL;
}

static void test_another_threads_time_and_state_are_known(void) {
  pthread_t thread;
  CHECK_EQ(0, pipe(other.gate));
  CHECK_EQ(0, pthread_create(&thread, NULL, compute_then_block, NULL));
  while (!other.own_time) sched_yield();
  CHECK(other.clock != NO_CPU_CLOCK && other.clock != cpu_clock_of_caller());
  CHECK_EQ(NOT_BLOCKED, os_thread_blocking_call(other.id, other.clock));

  other.may_block = true;
  while (os_thread_blocking_call(other.id, other.clock) == NOT_BLOCKED) sched_yield();
  CHECK(cpu_clock_read(other.clock) > other.own_time - 2 * MICROSECOND); // macOS rounds two times down.

  close(other.gate[1]);
  pthread_join(thread, NULL);
  while (cpu_clock_read(other.clock) != -1) sched_yield(); // The kernel's thread outlasts the join.
  CHECK_EQ(NOT_BLOCKED, os_thread_blocking_call(other.id, other.clock));
}

static void test_a_threads_own_reading_is_never_behind(void) {
  for (int64_t before = 0; before < WORK; before = nanoseconds_on(CLOCK_THREAD_CPUTIME_ID)) {
    CHECK(cpu_clock_read(cpu_clock_of_caller()) >= before);
  }
}

int main(void) {
  alarm(60); // The waits above never end if the answer is wrong.
  RUN(test_a_threads_own_reading_is_never_behind);
  RUN(test_another_threads_time_and_state_are_known);
  return check_summary();
}
