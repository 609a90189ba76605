#include "record/recorder.h"

#include "check.h"

enum { LARGE_RING = 1 << 20, SMALL_RING = 1024, PRODUCERS = 3 };

// Only a failing test waits this long.
#define DEADLINE (60 * SECOND)

static struct recorder recorder;
static atomic_int disarmings, rounds;
static atomic_bool can_poll_slowly;

static void pause_briefly(void) { nanosleep(&(struct timespec){.tv_nsec = 200 * MICROSECOND}, NULL); }

static bool comes_true(atomic_bool *flag) {
  for (int64_t limit = monotonic_now() + DEADLINE; !*flag && monotonic_now() < limit;) pause_briefly();
  return *flag;
}

// A sink that counts its events, checks their order, and can be made to stall.
struct counting_sink {
  struct sink sink;
  int counts[EVENT_END + 1];
  uint64_t lost;
  int64_t now;
  atomic_bool stall, stalled, destroyed;
};

static void take(struct sink *sink, const struct event *event) {
  struct counting_sink *counter = (struct counting_sink *)sink;
  CHECK_EQ(event->type != EVENT_BEGIN, counter->counts[EVENT_BEGIN]);
  CHECK_EQ(0, counter->counts[EVENT_END]);
  CHECK(event->time >= counter->now);
  counter->now = event->time;
  counter->counts[event->type]++;
  if (event->type == EVENT_LOSS) counter->lost += event->lost;
}

static bool work(struct sink *sink, int64_t now) {
  struct counting_sink *counter = (struct counting_sink *)sink;
  counter->now = now;
  for (; counter->stall; pause_briefly()) counter->stalled = true;
  return !counter->counts[EVENT_END];
}

static void destroy(struct sink *sink) { CHECK(!atomic_exchange(&((struct counting_sink *)sink)->destroyed, true)); }

static void ask(enum request_type type, struct counting_sink *counter) {
  CHECK_EQ(0, recorder_request(&recorder, type, &counter->sink, 1));
  CHECK(recorder_await(&recorder, &counter->sink, DEADLINE));
}

static void attach(struct counting_sink *counter) {
  static const struct sink_type type = {take, work, destroy};
  *counter = (struct counting_sink){0};
  sink_init(&counter->sink, &type);
  ask(REQUEST_ATTACH, counter);
}

static void detach(struct counting_sink *counter) {
  ask(REQUEST_DETACH, counter);
  CHECK_EQ(1, counter->counts[EVENT_END]);
  sink_release(&counter->sink);
  CHECK(counter->destroyed);
}

static void stall(struct counting_sink *counter) {
  counter->stall = true;
  CHECK(comes_true(&counter->stalled));
}

static void begin(size_t ring_bytes) {
  bool started = false;
  CHECK_EQ(0, recorder_retain(&recorder, ring_bytes, &started));
  CHECK(started);
  disarmings = 0;
}

static void finish(void) {
  recorder_release(&recorder);
  CHECK(recorder_reap(&recorder));
  CHECK_EQ(1, disarmings);
}

static struct record record_about(uint32_t tid, enum record_type type) {
  return (struct record){tid, (uint16_t)tid, .type = type, .ractor_kind = RACTOR_MAIN};
}

// Each call makes one change of state, if `step` counts up from 0.
static bool push_change(uint32_t tid, int step) {
  return recorder_push(&recorder, record_about(tid, step % 2 ? RECORD_SUSPENDED : RECORD_READY), cycles_now());
}

static void push_changes(int count) {
  for (int step = 0; step < count; step++) CHECK(push_change(1, step));
}

static void test_each_sink_takes_the_present_state_and_then_just_its_own_stretch(void) {
  struct counting_sink early, late;
  begin(LARGE_RING);
  attach(&early);
  push_changes(5000);
  attach(&late);
  push_changes(300);
  ask(REQUEST_CHECKPOINT, &late);
  detach(&early);
  push_changes(20);
  detach(&late);
  finish();

  CHECK_EQ(5000 + 300, early.counts[EVENT_STATE]);
  CHECK_EQ(1 + 300 + 20, late.counts[EVENT_STATE]);
  CHECK_EQ(0, early.counts[EVENT_CHECKPOINT]);
  CHECK_EQ(1, late.counts[EVENT_CHECKPOINT]);
}

static void test_a_sink_keeps_the_recorder_running_without_a_hold(void) {
  struct counting_sink counter;
  begin(LARGE_RING);
  attach(&counter);
  recorder_release(&recorder);
  CHECK(!recorder_reap(&recorder));
  CHECK_EQ(0, disarmings);
  detach(&counter);
  CHECK(recorder_reap(&recorder));
  CHECK_EQ(1, disarmings);
}

static void test_a_gap_is_counted_exactly_and_keeps_names(void) {
  struct counting_sink counter;
  begin(SMALL_RING);
  attach(&counter);
  stall(&counter);
  for (int step = 0; step < 100; step++) push_change(1, step);
  recorder_push_lifecycle(&recorder, record_about(2, RECORD_NAME), cycles_now(), TEXT("born in the gap"));
  counter.stall = false;
  detach(&counter);
  finish();

  CHECK_EQ(101 - ring_capacity_for(SMALL_RING), counter.lost);
  CHECK_EQ(1, counter.counts[EVENT_LOSS]);
  CHECK_EQ(1, counter.counts[EVENT_NAME]);
}

struct producer {
  pthread_t thread;
  uint32_t tid;
  uint64_t dropped;
  atomic_bool stop;
};

static void *produce(void *argument) {
  struct producer *producer = argument;
  for (int step = 0; !producer->stop; step++) {
    producer->dropped += !push_change(producer->tid, step);
    if (step % 50 == 0) pause_briefly();
  }
  return NULL;
}

static void test_sinks_come_and_go_while_threads_produce(void) {
  struct counting_sink steady, passing;
  struct producer producers[PRODUCERS] = {0};
  begin(SMALL_RING);
  attach(&steady);
  for (uint32_t i = 0; i < PRODUCERS; i++) {
    producers[i].tid = i + 1;
    if (pthread_create(&producers[i].thread, NULL, produce, &producers[i])) abort();
  }
  for (int round = 0; round < 100; round++) {
    attach(&passing);
    pause_briefly();
    detach(&passing);
  }

  uint64_t dropped = 0;
  for (int i = 0; i < PRODUCERS; i++) {
    producers[i].stop = true;
    pthread_join(producers[i].thread, NULL);
    dropped += producers[i].dropped;
  }
  detach(&steady);
  finish();
  CHECK_EQ(dropped, steady.lost);
  CHECK(steady.counts[EVENT_STATE] > 0);
}

static void test_a_stalled_sink_is_abandoned_and_the_others_miss_nothing(void) {
  static struct counting_sink stuck, healthy;
  begin(LARGE_RING);
  attach(&healthy);
  attach(&stuck);
  stall(&stuck);
  push_changes(100);

  CHECK_EQ(0, recorder_request(&recorder, REQUEST_DETACH, &stuck.sink, 1));
  CHECK(!recorder_await(&recorder, &stuck.sink, 30 * MILLISECOND));
  recorder_await_or_abandon(&recorder, &stuck.sink, monotonic_now());
  CHECK(recorder_has_abandoned(&recorder, &stuck.sink));
  CHECK(!recorder_has_abandoned(&recorder, &healthy.sink));
  detach(&healthy);
  finish();
  CHECK_EQ(100, healthy.counts[EVENT_STATE]);

  sink_release(&stuck.sink);
  CHECK(!stuck.destroyed);
  stuck.stall = false;
  CHECK(comes_true(&stuck.destroyed));
}

static void test_a_late_record_never_reaches_the_next_recording(void) {
  begin(LARGE_RING);
  finish();
  uint64_t stamp = cycles_now();
  push_changes(2);
  pause_briefly();

  struct counting_sink counter;
  begin(LARGE_RING);
  attach(&counter);
  CHECK(recorder_push(&recorder, record_about(1, RECORD_READY), stamp));
  detach(&counter);
  finish();
  CHECK_EQ(0, counter.counts[EVENT_STATE]);
}

// A busy machine only makes rounds fewer. At the usual pace there would be about twice the limit.
static void test_rounds_are_few_while_the_host_allows_slow_polling(void) {
  can_poll_slowly = true;
  begin((size_t)16 * LARGE_RING);
  int64_t began = monotonic_now();
  rounds = 0;
  for (; monotonic_now() - began < 200 * MILLISECOND; pause_briefly()) push_changes(2);
  int seen = rounds;
  CHECK(seen <= (monotonic_now() - began) / (10 * MILLISECOND));
  finish();
  can_poll_slowly = false;
}

static void test_an_idle_recorder_sleeps_until_a_hook_wakes_it(void) {
  begin(LARGE_RING);
  CHECK(comes_true(&recorder.in_long_sleep));
  int64_t began = monotonic_now();
  rounds = 0;
  while (monotonic_now() - began < 400 * MILLISECOND) pause_briefly();
  int seen = rounds;
  CHECK(seen <= 1 + (monotonic_now() - began) / SECOND);

  int64_t due_at = recorder.due_at;
  push_changes(2);
  for (; rounds == seen; pause_briefly()) recorder_wake(&recorder);
  CHECK(monotonic_now() < due_at || due_at - began < SECOND);
  finish();
}

static int64_t poll_host(const struct timeline *timeline, bool undecided) {
  (void)undecided;
  CHECK(timeline->holders <= 1);
  rounds++;
  return can_poll_slowly ? SLOW_POLL : USUAL_POLL;
}

static void disarm(void) { disarmings++; }

static void run_with_new_rings(void (*test)(void), const char *name) {
  check_run(test, name);
  recorder_free_rings(&recorder);
}
#undef RUN
#define RUN(test) run_with_new_rings(test, #test)

int main(void) {
  static const struct recorder_host host = {.poll = poll_host, .disarm = disarm};
  recorder_init(&recorder, &host);
  RUN(test_each_sink_takes_the_present_state_and_then_just_its_own_stretch);
  RUN(test_a_sink_keeps_the_recorder_running_without_a_hold);
  RUN(test_a_gap_is_counted_exactly_and_keeps_names);
  RUN(test_sinks_come_and_go_while_threads_produce);
  RUN(test_a_stalled_sink_is_abandoned_and_the_others_miss_nothing);
  RUN(test_a_late_record_never_reaches_the_next_recording);
  RUN(test_rounds_are_few_while_the_host_allows_slow_polling);
  RUN(test_an_idle_recorder_sleeps_until_a_hook_wakes_it);
  return check_summary();
}
