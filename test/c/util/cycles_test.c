#include "util/cycles.h"

#include "check.h"

static void pause_briefly(void) { nanosleep(&(struct timespec){.tv_nsec = 5 * MILLISECOND}, NULL); }

static void check_conversion(int64_t tolerance) {
  struct cycle_scale scale;
  cycle_scale_init(&scale);
  for (int round = 0; round < 5; round++) {
    pause_briefly();
    int64_t before = monotonic_now();
    uint64_t cycles = cycles_now();
    int64_t after = monotonic_now();
    pause_briefly();
    cycle_scale_update(&scale);

    int64_t time = cycle_scale_time(&scale, cycles);
    CHECK(time >= before - tolerance && time <= after + tolerance);
  }
}

static void test_nanosecond_cycles_convert_exactly(void) { check_conversion(0); }

static void test_this_machines_cycles_convert_to_the_monotonic_clock(void) {
  cycles_choose_source();
  check_conversion(100 * MICROSECOND);
}

static void test_conversion_runs_both_ways_from_the_anchor_and_across_a_wrap(void) {
  struct cycle_scale scale = {.latest = {100, SECOND}, .nanoseconds_per_cycle = 0.25};
  CHECK_EQ(SECOND + 100, cycle_scale_time(&scale, 500));
  CHECK_EQ(SECOND - 100, cycle_scale_time(&scale, (uint64_t)-300));
}

static void test_an_old_base_is_replaced(void) {
  struct cycle_scale scale;
  cycle_scale_init(&scale);
  struct cycle_anchor latest = scale.latest;
  scale.base.time -= 4 * SECOND;
  scale.next_base.time -= 2 * SECOND;
  cycle_scale_update(&scale);
  CHECK_EQ(latest.time - 2 * SECOND, scale.base.time);
  CHECK_EQ(latest.time, scale.next_base.time);
}

int main(void) {
  RUN(test_nanosecond_cycles_convert_exactly); // Before the source is chosen.
  RUN(test_this_machines_cycles_convert_to_the_monotonic_clock);
  RUN(test_conversion_runs_both_ways_from_the_anchor_and_across_a_wrap);
  RUN(test_an_old_base_is_replaced);
  return check_summary();
}
