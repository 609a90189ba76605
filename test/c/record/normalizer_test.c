#include "record/normalizer.h"

#include "check.h"
#include "normalizing.h"

static struct normalizing normalizing;

// The events so far, as "MICROSECONDS:TID WORD(REASON)".
static char story[1024];

static void tell(void *context, const struct event *event) {
  (void)context;
  char *end = story + strlen(story);
  size_t room = sizeof story - strlen(story);
  const char *word = event->type == EVENT_LOSS ? "loss" : "other", *reason = "";
  if (event->type == EVENT_RACTOR) word = event->other_ractor ? "other_ractor" : "main";
  if (event->type == EVENT_STATE) {
    word = state_names[event->state.to].bytes;
    reason = reason_names[event->state.reason].bytes;
  }
  snprintf(end, room, "%s%" PRId64 ":%" PRIu32 " %s%s%s%s", *story ? ", " : "",
           (event->time - normalizing.began) / MICROSECOND, event->tid, word, *reason ? "(" : "", reason,
           *reason ? ")" : "");
}

static void push(int64_t microseconds, struct record record) {
  normalizing.now = normalizing.began + microseconds * MICROSECOND;
  normalizing_push(&normalizing, record, TEXT(""));
}

static void at(int64_t microseconds, uint32_t tid, enum record_type type, int detail) {
  push(microseconds, (struct record){tid, (uint16_t)tid, (uint8_t)detail, type, RACTOR_MAIN});
}

// Thread 1 holds the GVL.
static void begin(enum dialect dialect) {
  normalizing = normalizing_begin(dialect, 8, tell, NULL);
  at(0, 1, RECORD_HOLDING, 0);
  normalizing_drain(&normalizing, false);
  *story = '\0';
}

static const char *finish(void) {
  CHECK(normalizing_drain(&normalizing, false));
  normalizing_end(&normalizing);
  return story;
}

static void test_3_2_suspended_twice_is_one_release(void) {
  begin(RUBY_3_2);
  at(10, 1, RECORD_SUSPENDED, REASON_SLEEP);
  at(11, 1, RECORD_SUSPENDED, REASON_NONE);
  at(50, 1, RECORD_READY, 0);
  at(51, 1, RECORD_RESUMED, 0);
  CHECK_STR_EQ("10:1 sleeping(sleep), 50:1 wants_gvl, 51:1 running", finish());
}

static void test_3_2_anothers_resumed_preempts_the_holder(void) {
  begin(RUBY_3_2);
  at(10, 2, RECORD_READY, 0);
  at(20, 1, RECORD_TICK, 0);
  at(30, 2, RECORD_RESUMED, 0);
  at(40, 1, RECORD_READY, 0);
  CHECK_STR_EQ("10:2 wants_gvl, 30:1 wants_gvl(preempted), 30:2 running", finish());
}

static void test_3_2_without_a_tick_the_holder_passed(void) {
  begin(RUBY_3_2);
  at(10, 2, RECORD_READY, 0);
  at(30, 2, RECORD_RESUMED, 0);
  at(40, 1, RECORD_READY, 0);
  CHECK_STR_EQ("10:2 wants_gvl, 30:1 wants_gvl(passed), 30:2 running", finish());
}

static void test_3_2_a_pass_with_no_taker_keeps_running(void) {
  begin(RUBY_3_2);
  at(10, 1, RECORD_READY, 0);
  at(11, 1, RECORD_RESUMED, 0);
  CHECK_STR_EQ("", finish());
}

static void test_3_2_a_first_resumed_is_a_handover_in_the_main_ractor(void) {
  begin(RUBY_3_2);
  push(10, (struct record){2, 2, .type = RECORD_RESUMED});
  CHECK(!normalizing_drain(&normalizing, true));
  at(12, 2, RECORD_HOLDING, 0);
  CHECK_STR_EQ("10:1 wants_gvl(passed), 10:2 running", finish());
}

static void test_3_2_a_first_resumed_elsewhere_leaves_the_holder_alone(void) {
  begin(RUBY_3_2);
  push(10, (struct record){2, 2, .type = RECORD_RESUMED});
  CHECK_STR_EQ("10:2 unknown, 10:2 other_ractor, 10:2 running", finish());
}

static void test_3_2_a_first_resumed_before_a_gap_is_unknown(void) {
  begin(RUBY_3_2);
  for (int i = 1; i <= 7; i++) at(i, 1, RECORD_HOLDING, 0);
  push(10, (struct record){2, 2, .type = RECORD_RESUMED});
  at(12, 2, RECORD_HOLDING, 0);
  CHECK_STR_EQ("10:2 unknown, 10:0 loss", finish());
}

static void test_3_3_suspended_then_ready_at_once_is_a_preemption(void) {
  begin(RUBY_3_3);
  at(10, 1, RECORD_SUSPENDED, SUSPENDED_IN_VM);
  at(11, 1, RECORD_READY, 0);
  at(12, 2, RECORD_RESUMED, 0);
  CHECK_STR_EQ("10:1 wants_gvl(preempted), 12:2 running", finish());
}

static void test_3_3_a_tick_tells_a_preemption_from_a_short_wait(void) {
  begin(RUBY_3_3);
  at(10, 1, RECORD_SUSPENDED, SUSPENDED_IN_VM | REASON_QUEUE);
  at(11, 1, RECORD_READY, 0);
  at(12, 1, RECORD_RESUMED, 0);
  at(20, 1, RECORD_TICK, 0);
  at(21, 1, RECORD_SUSPENDED, SUSPENDED_IN_VM | REASON_QUEUE);
  at(22, 1, RECORD_READY, 0);
  CHECK_STR_EQ("10:1 waiting(queue), 11:1 wants_gvl, 12:1 running, 21:1 wants_gvl(preempted)", finish());
}

static void test_3_3_a_preemption_that_the_os_pauses_is_still_one(void) {
  begin(RUBY_3_3);
  at(10, 1, RECORD_TICK, 0);
  at(12, 1, RECORD_SUSPENDED, SUSPENDED_IN_VM | REASON_MUTEX);
  CHECK_STR_EQ("12:1 wants_gvl(preempted)", finish());

  begin(RUBY_3_3);
  at(10, 1, RECORD_TICK, 0);
  at(90, 1, RECORD_SUSPENDED, SUSPENDED_IN_VM | REASON_MUTEX);
  CHECK_STR_EQ("90:1 waiting(mutex)", finish());

  begin(RUBY_3_3);
  at(10, 1, RECORD_TICK, 0);
  at(5000, 1, RECORD_SUSPENDED, SUSPENDED_IN_VM | REASON_QUEUE);
  at(5002, 1, RECORD_READY, 0);
  CHECK_STR_EQ("5000:1 wants_gvl(preempted)", finish());
}

static void test_3_3_a_sleep_just_after_a_tick_is_a_sleep_though_no_one_took_over(void) {
  begin(RUBY_3_3);
  at(20, 1, RECORD_TICK, 0);
  at(40, 1, RECORD_SUSPENDED, SUSPENDED_IN_VM | REASON_SLEEP);
  at(2040, 1, RECORD_READY, 0);
  CHECK_STR_EQ("40:1 sleeping(sleep), 2040:1 wants_gvl", finish());
}

static void test_3_3_suspended_with_no_ready_keeps_running(void) {
  begin(RUBY_3_3);
  at(10, 1, RECORD_SUSPENDED, SUSPENDED_IN_VM | REASON_SLEEP);
  CHECK(!normalizing_drain(&normalizing, true));
  at(90, 1, RECORD_SUSPENDED, REASON_IO);
  CHECK_STR_EQ("90:1 waiting(io)", finish());
}

static void test_the_wait_begins_when_a_release_is_first_seen_and_runs_out(void) {
  begin(RUBY_3_3);
  at(10, 1, RECORD_SUSPENDED, SUSPENDED_IN_VM | REASON_SLEEP);
  normalizing.now += 5 * NORMALIZER_MAX_WAIT;
  CHECK(!normalizing_drain(&normalizing, true));
  normalizing.now += NORMALIZER_MAX_WAIT - 1;
  CHECK(!normalizing_drain(&normalizing, true));
  normalizing.now++;
  CHECK(normalizing_drain(&normalizing, true));
  CHECK_STR_EQ("10:1 sleeping(sleep)", finish());
}

static void test_a_gap_leaves_threads_unknown_until_their_next_record(void) {
  begin(RUBY_3_3);
  for (int i = 1; i <= 11; i++) at(i, 1, RECORD_HOLDING, 0);
  normalizing_drain(&normalizing, true);
  CHECK_EQ(3, normalizing.normalizer->timeline.lost);
  CHECK_EQ(STATE_UNKNOWN, timeline_track(&normalizing.normalizer->timeline, 1)->state);
  *story = '\0';
  at(20, 1, RECORD_HOLDING, 0);
  CHECK_STR_EQ("20:1 running", finish());
}

static void test_a_new_thread_in_a_slot_ends_the_last_one(void) {
  begin(RUBY_3_3);
  push(10, (struct record){9, 1, .type = RECORD_STARTED});
  CHECK_STR_EQ("10:1 died, 10:9 started", finish());
}

static void test_records_from_before_the_start_or_after_a_threads_end_are_ignored(void) {
  begin(RUBY_3_2);
  at(-10, 2, RECORD_READY, 0);
  at(10, 1, RECORD_EXITED, 0);
  at(11, 1, RECORD_SUSPENDED, 0);
  CHECK_STR_EQ("10:1 died", finish());
}

static void name_at(int64_t microseconds, struct text name) {
  normalizing.now = normalizing.began + microseconds * MICROSECOND;
  normalizing_push(&normalizing, (struct record){1, 1, .type = RECORD_NAME}, name);
}

static void test_a_name_that_comes_after_a_newer_one_is_ignored(void) {
  begin(RUBY_3_2);
  name_at(20, TEXT("newer"));
  name_at(10, TEXT("older"));
  CHECK_STR_EQ("20:1 other", finish());
}

int main(void) {
  RUN(test_3_2_suspended_twice_is_one_release);
  RUN(test_3_2_anothers_resumed_preempts_the_holder);
  RUN(test_3_2_without_a_tick_the_holder_passed);
  RUN(test_3_2_a_pass_with_no_taker_keeps_running);
  RUN(test_3_2_a_first_resumed_is_a_handover_in_the_main_ractor);
  RUN(test_3_2_a_first_resumed_elsewhere_leaves_the_holder_alone);
  RUN(test_3_2_a_first_resumed_before_a_gap_is_unknown);
  RUN(test_3_3_suspended_then_ready_at_once_is_a_preemption);
  RUN(test_3_3_a_tick_tells_a_preemption_from_a_short_wait);
  RUN(test_3_3_a_preemption_that_the_os_pauses_is_still_one);
  RUN(test_3_3_a_sleep_just_after_a_tick_is_a_sleep_though_no_one_took_over);
  RUN(test_3_3_suspended_with_no_ready_keeps_running);
  RUN(test_the_wait_begins_when_a_release_is_first_seen_and_runs_out);
  RUN(test_a_gap_leaves_threads_unknown_until_their_next_record);
  RUN(test_a_new_thread_in_a_slot_ends_the_last_one);
  RUN(test_records_from_before_the_start_or_after_a_threads_end_are_ignored);
  RUN(test_a_name_that_comes_after_a_newer_one_is_ignored);
  return check_summary();
}
