#include "sinks/flight/triggers.h"

#include "check.h"

enum { HOG = 1, VICTIM = 2, OTHER = 3, MAX_DUMPS = 8 };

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
  triggers_init(&rig.triggers, &rig.timeline, (int64_t[]){wait * MILLISECOND, hold * MILLISECOND, span * MILLISECOND},
                cooldown * MILLISECOND);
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
  for (enum trigger trigger = 0; trigger < TRIGGER_COUNT; trigger++) {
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
  for (enum trigger trigger = 0; trigger < TRIGGER_COUNT; trigger++) {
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
  timeline_free(&rig.timeline);
  return check_summary();
}
