// Holds the model to answers from queueing theory, and to the conservation of work.
#include "prediction/replay.h"

#include <math.h>

#include "check.h"
#include "util/cycles.h"

enum { MANY = 60000, NAME = 1, INNER = 2, POOL = 1 };

static const double unchanged[] = {1, 1, 1};

static struct workload *new_workload(void) {
  struct workload *workload = workload_new(SIZE_MAX);
  intern_add(&workload->span_names, TEXT("request"));
  intern_add(&workload->span_names, TEXT("inner"));
  workload->hand_over_count = 1; // Hand-overs take no time.
  workload->began = workload->ended = 0;
  return workload;
}

static struct script add_script(struct workload *workload, const struct step *steps, size_t size) {
  struct script script = {(uint32_t)(workload->steps.size / sizeof *steps), (uint32_t)(size / sizeof *steps)};
  buffer_append(&workload->steps, steps, size);
  return script;
}

#define SCRIPT(workload, ...) add_script(workload, (struct step[]){__VA_ARGS__}, sizeof((struct step[]){__VA_ARGS__}))
#define ADD(workload, arrival, ...)                                                                                    \
  buffer_append(&(workload)->requests,                                                                                 \
                &(struct recorded_request){arrival, 0, NAME, SCRIPT(workload, __VA_ARGS__, {STEP_ANSWER})},            \
                sizeof(struct recorded_request))
#define MS(kind, milliseconds) step_of(kind, (milliseconds)*MILLISECOND)

static struct setting setting_of(uint32_t threads, uint32_t workers) {
  return (struct setting){threads, workers, 100 * MILLISECOND, 10 * MILLISECOND, INFINITY, 1, unchanged};
}

struct outcome {
  bool finished;
  double mean_ms, longest_ms, elapsed_ms, per_second, waited_ms;
};

static struct outcome outcome_of(const struct workload *workload, struct setting setting) {
  struct replay_result result;
  CHECK(replay(workload, &setting, &result));
  struct latency_row all =
      result.rows.size ? *(struct latency_row *)(void *)result.rows.bytes : (struct latency_row){0};
  struct outcome outcome = {result.finished,
                            (double)all.mean / 1e6,
                            (double)all.p99 / 1e6,
                            result.elapsed / 1e6,
                            (double)result.answered * 1e9 / result.elapsed,
                            result.waits.size ? *(double *)(void *)result.waits.bytes / 1e6 : 0};
  buffer_free(&result.rows);
  buffer_free(&result.waits);
  return outcome;
}

static bool near(double expected, double actual, double tolerance) {
  bool holds = fabs(actual - expected) <= tolerance * expected;
  if (!holds) printf("expected %g, got %g\n", expected, actual);
  return holds;
}

// By von Neumann's method, which needs no logarithm. The seed is fixed, since the tolerances are statistical.
static int64_t exponential(double mean_ms) {
  static uint64_t state = 1;
  for (int whole = 0;; whole++) {
    uint64_t first = check_random_from(&state), last = first, next;
    bool is_odd = true;
    for (; (next = check_random_from(&state)) < last; last = next) is_odd = !is_odd;
    if (is_odd) return (int64_t)((whole + (double)first / (double)UINT64_MAX) * mean_ms * 1e6);
  }
}

// Poisson arrivals every 10 ms on average.
static struct workload *poisson(enum step_kind kind, double mean_ms, bool is_fixed, uint32_t pool_size) {
  struct workload *workload = new_workload();
  workload_add_resource(workload, TEXT("pool"), (struct resource){true, pool_size});
  for (int64_t count = 0, at = 0; count < MANY; count++, at += exponential(10)) {
    struct step work = step_of(kind, is_fixed ? (int64_t)(mean_ms * 1e6) : exponential(mean_ms));
    ADD(workload, at, {STEP_ACQUIRE, POOL}, work, {STEP_RELEASE, POOL});
  }
  return workload;
}

static void test_one_thread_is_an_m_m_1_queue(void) {
  struct workload *workload = poisson(STEP_RUBY, 5, false, 1);
  struct outcome outcome = outcome_of(workload, setting_of(1, 1));
  CHECK(near(5 / (1 - 0.5), outcome.mean_ms, 0.04));
  CHECK(near(46.05, outcome.longest_ms, 0.06)); // The time is exponential, so its p99 is ln(100) means.

  struct setting busier = setting_of(1, 1);
  busier.load = 1.4;
  CHECK(near(5 / (1 - 0.7), outcome_of(workload, busier).mean_ms, 0.06));
  workload_free(workload);
}

// Pollaczek and Khinchine: the wait is S * rho / (2 * (1 - rho)). More threads cannot help calls that keep the GVL.
static void test_c_calls_are_an_m_d_1_queue(void) {
  struct workload *workload = poisson(STEP_C_CALL, 6, true, 99);
  CHECK(near(6 + 6 * 0.6 / 0.8, outcome_of(workload, setting_of(1, 1)).mean_ms, 0.03));
  CHECK(near(6 + 6 * 0.6 / 0.8, outcome_of(workload, setting_of(20, 1)).mean_ms, 0.03));
  workload_free(workload);
}

// Processor sharing gives S / (1 - rho), whatever the distribution of S.
static void test_a_tiny_timeslice_shares_the_processor(void) {
  struct workload *workload = poisson(STEP_RUBY, 6, true, 99);
  struct setting setting = setting_of(64, 1);
  setting.timeslice = setting.tick = MILLISECOND / 8;
  CHECK(near(6 / (1 - 0.6), outcome_of(workload, setting).mean_ms, 0.04));

  setting = setting_of(1, 32);
  setting.cpus = 1;
  CHECK(near(6 / (1 - 0.6), outcome_of(workload, setting).mean_ms, 0.04));
  workload_free(workload);
}

// Erlang's C formula: with 3 servers and 2 erlangs, 4/9 of the requests wait, for S / (3 - 2) on average.
static void test_threads_workers_and_pools_are_m_m_c_queues(void) {
  const double expected = 20 + 20 * 4.0 / 9;
  struct workload *workload = poisson(STEP_WAIT, 20, false, 3);
  CHECK(near(expected, outcome_of(workload, setting_of(3, 1)).mean_ms, 0.05));

  struct setting setting = setting_of(99, 1);
  struct outcome pooled = outcome_of(workload, setting);
  CHECK(near(expected, pooled.mean_ms, 0.05));
  CHECK(near((expected - 20) * MANY, pooled.waited_ms, 0.15));
  setting.ample_pools = true;
  CHECK(near(20, outcome_of(workload, setting).mean_ms, 0.02));
  workload_free(workload);

  workload = poisson(STEP_RUBY, 20, false, 3);
  CHECK(near(expected, outcome_of(workload, setting_of(1, 3)).mean_ms, 0.05));
  workload_free(workload);
}

static double capacity(const struct workload *workload, uint32_t threads, uint32_t workers, double cpus) {
  struct setting setting = setting_of(threads, workers);
  setting.saturated = true;
  setting.cpus = cpus;
  return outcome_of(workload, setting).per_second;
}

static void test_capacity_is_that_of_the_bottleneck(void) {
  struct workload *workload = new_workload();
  ADD(workload, 0, MS(STEP_RUBY, 2), MS(STEP_WAIT, 38));
  CHECK(near(2 * 25, capacity(workload, 2, 1, 8), 0.02));
  CHECK(near(500, capacity(workload, 80, 1, 8), 0.02));
  CHECK(near(1500, capacity(workload, 80, 3, 8), 0.02));
  CHECK(near(750, capacity(workload, 80, 3, 1.5), 0.03));
  workload_free(workload);

  workload = poisson(STEP_WAIT, 4, true, 3);
  CHECK(near(750, capacity(workload, 20, 1, 1), 0.01));
  workload_resource(workload, POOL)->most_leased_at_a_wait = 2;
  CHECK(near(500, capacity(workload, 20, 1, 1), 0.01));
  workload_free(workload);
}

static struct step random_work(void) {
  return step_of(check_random(2) ? STEP_RUBY : STEP_C_CALL, (int64_t)check_random(40 * MILLISECOND));
}

// While there is work the GVL is never free, so the last answer comes when Lindley's recursion says, in any order.
static void test_work_is_conserved(void) {
  for (int round = 0; round < 100; round++) {
    struct workload *workload = new_workload();
    int64_t at = 0, done = 0, total = 0;
    for (int count = 0; count < 50; count++, at += (int64_t)check_random(100 * MILLISECOND)) {
      struct step first = random_work(), second = random_work();
      ADD(workload, at, first, {STEP_WAIT, 0}, second);
      total += (int64_t)first.value + (int64_t)second.value;
      done = (done > at ? done : at) + (int64_t)first.value + (int64_t)second.value;
    }
    struct setting setting = setting_of(1 + (uint32_t)check_random(8), 1 + (uint32_t)check_random(3));
    setting.timeslice = (int64_t)(1 + check_random(100)) * MILLISECOND;
    setting.cpus = 1;
    struct outcome outcome = outcome_of(workload, setting);
    CHECK(near((double)done / 1e6, outcome.elapsed_ms, 1e-6));
    CHECK(outcome.mean_ms + 1e-6 >= (double)total / 50 / 1e6);
    workload_free(workload);
  }
}

// The second request is answered as soon as it gets the GVL, so the mean is half of its wait and of the hog's time.
static double wait_behind(struct step first, struct step second, int64_t timeslice_ms) {
  struct workload *workload = new_workload();
  ADD(workload, 0, first, second);
  ADD(workload, MILLISECOND, {STEP_NONE});
  struct setting setting = setting_of(2, 1);
  setting.timeslice = timeslice_ms * MILLISECOND;
  struct outcome outcome = outcome_of(workload, setting);
  workload_free(workload);
  return 2 * outcome.mean_ms - outcome.longest_ms;
}

static void test_a_timeslice_is_counted_in_noticed_ticks(void) {
  CHECK(near(100, wait_behind(MS(STEP_RUBY, 500), MS(STEP_RUBY, 0), 100), 1e-6));
  CHECK(near(30, wait_behind(MS(STEP_RUBY, 500), MS(STEP_RUBY, 0), 25), 1e-6));
  CHECK(near(304, wait_behind(MS(STEP_C_CALL, 305), MS(STEP_RUBY, 500), 10), 1e-6));
  CHECK(near(390, wait_behind(MS(STEP_BLOCKED, 305), MS(STEP_RUBY, 500), 100), 1e-6));
}

static void test_a_span_can_be_faster_or_left_out(void) {
  struct workload *workload = new_workload();
  ADD(workload, 0, {STEP_ENTER, NAME}, MS(STEP_RUBY, 8), {STEP_ENTER, INNER}, MS(STEP_C_CALL, 20), MS(STEP_WAIT, 12),
      {STEP_LEAVE}, MS(STEP_DESCHEDULED, 100), MS(STEP_WAIT, 4), {STEP_LEAVE});
  struct setting setting = setting_of(1, 1);
  CHECK(near(44, outcome_of(workload, setting).mean_ms, 1e-6));
  setting.speeds = (double[]){1, 1, 4};
  CHECK(near(20, outcome_of(workload, setting).mean_ms, 1e-6));
  setting.speeds = (double[]){1, 2, 1};
  CHECK(near(22, outcome_of(workload, setting).mean_ms, 1e-6));
  setting.speeds = (double[]){1, 1, INFINITY};
  CHECK(near(12, outcome_of(workload, setting).mean_ms, 1e-6));
  setting.descheduled = true;
  CHECK(near(112, outcome_of(workload, setting).mean_ms, 1e-6));
  workload_free(workload);
}

static void test_a_deadlock_ends_the_replay_beside_a_background_thread(void) {
  struct workload *workload = new_workload();
  workload->ended = SECOND;
  workload_add_resource(workload, TEXT("a"), (struct resource){false, 1});
  workload_add_resource(workload, TEXT("b"), (struct resource){false, 1});
  ADD(workload, 0, {STEP_ACQUIRE, 1}, MS(STEP_WAIT, 5), {STEP_ACQUIRE, 2});
  ADD(workload, 1, {STEP_ACQUIRE, 2}, MS(STEP_WAIT, 5), {STEP_ACQUIRE, 1});
  struct background background = {0, true, SCRIPT(workload, MS(STEP_RUBY, 1), MS(STEP_WAIT, 99))};
  buffer_append(&workload->backgrounds, &background, sizeof background);

  CHECK(outcome_of(workload, setting_of(1, 1)).finished);
  struct outcome stuck = outcome_of(workload, setting_of(2, 1));
  CHECK(!stuck.finished && stuck.elapsed_ms < 1000);
  workload_free(workload);
}

int main(void) {
  RUN(test_one_thread_is_an_m_m_1_queue);
  RUN(test_c_calls_are_an_m_d_1_queue);
  RUN(test_a_tiny_timeslice_shares_the_processor);
  RUN(test_threads_workers_and_pools_are_m_m_c_queues);
  RUN(test_capacity_is_that_of_the_bottleneck);
  RUN(test_work_is_conserved);
  RUN(test_a_timeslice_is_counted_in_noticed_ticks);
  RUN(test_a_span_can_be_faster_or_left_out);
  RUN(test_a_deadlock_ends_the_replay_beside_a_background_thread);
  return check_summary();
}
