#include "sinks/flight/triggers.h"

#include "check.h"

enum { HOG = 1, VICTIM = 2, OTHER = 3, MAX_DUMPS = 8, LOCK_LIMIT = 200, POOL_LIMIT = 300 };

// Times are in milliseconds.
static struct {
  struct timeline timeline;
  struct triggers triggers;
  int now, dumps, dumped_at[MAX_DUMPS];
  struct alert alert;
} rig;

static void take(struct event event) {
  event.time = rig.now * MILLISECOND;
  triggers_before(&rig.triggers, &event);
  timeline_apply(&rig.timeline, &event);
  triggers_after(&rig.triggers);
}

static void become(uint32_t tid, enum state state) { take((struct event){EVENT_STATE, tid, .state.to = state}); }
static void open_span(uint32_t tid) { take((struct event){EVENT_SPAN_OPEN, tid, .span.id = tid}); }
static void close_span(uint32_t tid) { take((struct event){EVENT_SPAN_CLOSE, tid, .span.id = tid}); }

static void pass_until(int time) {
  while (rig.now < time) {
    rig.now += 10;
    timeline_advance(&rig.timeline, rig.now * MILLISECOND);
    triggers_poll(&rig.triggers);
    if (!triggers_ready(&rig.triggers) || !CHECK(rig.dumps < MAX_DUMPS)) continue;
    rig.alert = rig.triggers.alert;
    rig.dumped_at[rig.dumps++] = rig.now;
    triggers_close(&rig.triggers);
  }
}

static void begin(int wait, int hold, int span, int cooldown) {
  timeline_free(&rig.timeline);
  memset(&rig, 0, sizeof rig);
  timeline_init(&rig.timeline, &(struct timeline_observer){.track_extra = sizeof(struct trigger_track)});
  int64_t limits[TRIGGER_COUNT] = {wait * MILLISECOND, hold * MILLISECOND, span * MILLISECOND, LOCK_LIMIT * MILLISECOND,
                                   POOL_LIMIT * MILLISECOND};
  triggers_init(&rig.triggers, &rig.timeline, limits, cooldown * MILLISECOND);
}

static void begin_stall(void) {
  become(HOG, STATE_RUNNING);
  become(VICTIM, STATE_WANTS_GVL);
}

static void end_stall(void) {
  become(HOG, STATE_WAITING);
  become(VICTIM, STATE_RUNNING);
  become(VICTIM, STATE_WAITING);
}

static void stall(int from, int to) {
  pass_until(from);
  begin_stall();
  pass_until(to);
  end_stall();
}

static void test_a_hold_counts_from_the_first_waiter_and_through_gc(void) {
  begin(0, 100, 0, 0);
  become(HOG, STATE_RUNNING);
  pass_until(1000);
  become(VICTIM, STATE_WANTS_GVL);
  pass_until(1050);
  become(HOG, STATE_GC);
  pass_until(1500);
  CHECK_EQ(0, rig.dumps);
  end_stall();
  pass_until(3000);
  CHECK_EQ(1, rig.dumps);
  CHECK_EQ(1550, rig.dumped_at[0]);
  CHECK_EQ(HOG, rig.alert.tid);
  CHECK_EQ(1100 * MILLISECOND, rig.alert.fired);
}

static void test_what_passes_its_limit_between_two_polls_fires_as_it_ends(void) {
  for (enum trigger trigger = 0; trigger <= TRIGGER_SPAN; trigger++) {
    for (int length = 99; length <= 100; length++) {
      begin(trigger == TRIGGER_WAIT ? 100 : 0, trigger == TRIGGER_HOLD ? 100 : 0, trigger == TRIGGER_SPAN ? 100 : 0, 0);
      open_span(VICTIM);
      begin_stall();
      rig.now = length;
      end_stall();
      close_span(VICTIM);
      pass_until(1000);
      CHECK_EQ(length == 100, rig.dumps);
      if (rig.dumps) CHECK_EQ(trigger, rig.alert.trigger);
    }
  }
}

static void test_a_dump_waits_for_delayed_spans_but_not_for_others(void) {
  begin(100, 100, 100, 0);
  open_span(VICTIM);
  stall(0, 500);
  pass_until(800);
  close_span(VICTIM);
  open_span(VICTIM);
  open_span(OTHER);
  pass_until(850);
  CHECK_EQ(1, rig.dumps);
  CHECK_EQ(810, rig.dumped_at[0]);
}

static void test_a_span_that_never_ends_delays_a_dump_only_so_long_and_fires_once(void) {
  begin(0, 100, 1000, 0);
  open_span(VICTIM);
  stall(0, 500);
  pass_until(20000);
  CHECK_EQ(1, rig.dumps);
  CHECK_EQ(1500, rig.dumped_at[0]);
}

static void test_a_hold_that_outlasts_the_deadline_makes_one_dump(void) {
  begin(100, 100, 100, 0);
  begin_stall();
  pass_until(8000);
  become(OTHER, STATE_WANTS_GVL);
  pass_until(20000);
  end_stall();
  become(OTHER, STATE_RUNNING);
  become(OTHER, STATE_WAITING);
  pass_until(30000);
  CHECK_EQ(1, rig.dumps);
  CHECK_EQ(5100, rig.dumped_at[0]);

  stall(30000, 30200);
  pass_until(31000);
  CHECK_EQ(2, rig.dumps);
}

static void test_a_second_stall_in_the_grace_period_is_seen_to_its_end(void) {
  begin(0, 100, 0, 0);
  open_span(VICTIM);
  stall(0, 200);
  stall(300, 2000);
  close_span(VICTIM);
  pass_until(5000);
  CHECK_EQ(1, rig.dumps);
  CHECK_EQ(2050, rig.dumped_at[0]);
}

static void test_the_cooldown_skips_stalls_that_end_within_it(void) {
  begin(0, 100, 0, 2000);
  stall(0, 200);
  stall(1000, 1200);
  stall(2000, 3000);
  pass_until(9000);
  CHECK_EQ(2, rig.dumps);
  CHECK_EQ(2000 * MILLISECOND, rig.alert.began);
}

static void test_the_cooldown_lets_a_far_worse_stall_through(void) {
  for (enum trigger trigger = 0; trigger <= TRIGGER_SPAN; trigger++) {
    begin(trigger == TRIGGER_WAIT ? 100 : 0, trigger == TRIGGER_HOLD ? 100 : 0, trigger == TRIGGER_SPAN ? 100 : 0,
          60000);
    const int lengths[] = {150, 290, 900, 900, 1700, 150}, dumps[] = {1, 1, 2, 2, 2, 2};
    for (int i = 0; i < 6; i++) {
      open_span(VICTIM);
      stall(rig.now, rig.now + lengths[i]);
      close_span(VICTIM);
      pass_until(rig.now + 2000);
      CHECK_EQ(dumps[i], rig.dumps);
    }
  }
}

static void test_stalls_that_keep_growing_make_few_dumps(void) {
  begin(0, 100, 0, 600000);
  for (int length = 100; length < 3200; length += 20) stall(rig.now + 100, rig.now + 100 + length);
  pass_until(rig.now + 1000);
  CHECK_EQ(5, rig.dumps);
}

static void test_a_small_stall_fires_again_after_the_cooldown(void) {
  begin(0, 100, 0, 2000);
  stall(0, 1000);
  stall(4000, 4150);
  stall(5000, 5400);
  pass_until(6000);
  CHECK_EQ(3, rig.dumps);
}

static void test_an_alert_has_the_whole_length_of_what_fired_it(void) {
  for (enum trigger trigger = 0; trigger <= TRIGGER_SPAN; trigger++) {
    for (int length = 110; length < 1000; length += 170) {
      begin(trigger == TRIGGER_WAIT ? 100 : 0, trigger == TRIGGER_HOLD ? 100 : 0, trigger == TRIGGER_SPAN ? 100 : 0, 0);
      open_span(VICTIM);
      stall(0, length);
      close_span(VICTIM);
      stall(length + 10, length + 40);
      pass_until(3000);
      CHECK_EQ(length * MILLISECOND, rig.alert.duration);
      CHECK(!rig.alert.unfinished);
    }
  }
}

static void take_lock_event(uint32_t tid, enum lock_action action, enum lock_kind kind) {
  take((struct event){EVENT_LOCK, tid, .lock = {action, kind, 1, TEXT("name")}});
}

static void sleep_on(enum lock_kind kind, int length) {
  become(VICTIM, STATE_WAITING);
  take_lock_event(VICTIM, LOCK_WAITS, kind);
  pass_until(rig.now + length);
}

static void wake_up(void) {
  become(VICTIM, STATE_WANTS_GVL);
  become(VICTIM, STATE_RUNNING);
}

static void test_a_lock_is_dumped_after_its_release_and_its_holders_span(void) {
  begin(0, 0, 0, 0);
  become(HOG, STATE_WAITING);
  open_span(HOG);
  sleep_on(LOCK_MUTEX, 3000);
  take_lock_event(HOG, LOCK_RELEASES, LOCK_NONE);
  wake_up();
  pass_until(3500);
  CHECK_EQ(0, rig.dumps);
  close_span(HOG);
  pass_until(3510);
  CHECK_EQ(1, rig.dumps);
  CHECK_EQ(TRIGGER_LOCK, rig.alert.trigger);
  CHECK_EQ(3000 * MILLISECOND, rig.alert.duration);
  CHECK(strcmp(rig.alert.subject, "name") == 0);
}

static void test_a_deadlock_is_dumped_once_as_unfinished(void) {
  begin(0, 0, 0, 0);
  sleep_on(LOCK_MONITOR, 20000);
  CHECK_EQ(1, rig.dumps);
  CHECK_EQ(LOCK_LIMIT + 5000, rig.dumped_at[0]);
  CHECK(rig.alert.unfinished);
}

static void test_the_sleeps_of_one_wait_for_a_pool_add_up_until_a_lease_or_other_work(void) {
  enum { RETRIES, LEASES, COMPUTES, SLEEPS, CASE_COUNT };
  for (int between = 0; between < CASE_COUNT; between++) {
    begin(0, 0, 0, 0);
    for (int i = 0; i < 3; i++) {
      sleep_on(LOCK_POOL, 250);
      wake_up();
      if (between == LEASES) take_lock_event(VICTIM, LOCK_LEASES, LOCK_POOL);
      if (between == COMPUTES) pass_until(rig.now + 20);
      if (between == SLEEPS) become(VICTIM, STATE_SLEEPING);
    }
    take_lock_event(VICTIM, LOCK_LEASES, LOCK_POOL);
    pass_until(3000);
    CHECK_EQ(between == RETRIES, rig.dumps);
    if (rig.dumps) CHECK(rig.alert.trigger == TRIGGER_POOL && rig.alert.duration == 750 * MILLISECOND);
  }
}

int main(void) {
  RUN(test_a_hold_counts_from_the_first_waiter_and_through_gc);
  RUN(test_what_passes_its_limit_between_two_polls_fires_as_it_ends);
  RUN(test_a_dump_waits_for_delayed_spans_but_not_for_others);
  RUN(test_a_span_that_never_ends_delays_a_dump_only_so_long_and_fires_once);
  RUN(test_a_hold_that_outlasts_the_deadline_makes_one_dump);
  RUN(test_a_second_stall_in_the_grace_period_is_seen_to_its_end);
  RUN(test_the_cooldown_skips_stalls_that_end_within_it);
  RUN(test_the_cooldown_lets_a_far_worse_stall_through);
  RUN(test_stalls_that_keep_growing_make_few_dumps);
  RUN(test_a_small_stall_fires_again_after_the_cooldown);
  RUN(test_an_alert_has_the_whole_length_of_what_fired_it);
  RUN(test_a_lock_is_dumped_after_its_release_and_its_holders_span);
  RUN(test_a_deadlock_is_dumped_once_as_unfinished);
  RUN(test_the_sleeps_of_one_wait_for_a_pool_add_up_until_a_lease_or_other_work);
  timeline_free(&rig.timeline);
  return check_summary();
}
