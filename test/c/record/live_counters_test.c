#include "record/live_counters.h"

#include "check.h"

// The last thread is in another Ractor.
enum { THREADS = 6, OTHER_RACTOR = THREADS };

// The same history, told to a live_counters and to a timeline.
struct books {
  struct live_counters live_counters;
  struct thread_counters threads[THREADS + 1];
  struct timeline timeline;
};

static void move(struct books *books, uint32_t tid, enum state from, enum state to, int64_t time) {
  struct thread_counters *counters = &books->threads[tid];
  uint64_t now = (uint64_t)time;
  if (from == STATE_RUNNING) live_counters_update_totals(&books->live_counters, counters, tid != OTHER_RACTOR, now);
  if (to == STATE_WANTS_GVL) live_counters_begin_wait(&books->live_counters, counters, tid != OTHER_RACTOR, now);
  if (from != STATE_RUNNING && to == STATE_RUNNING) {
    live_counters_end_wait(&books->live_counters, counters, now);
    live_counters_begin_hold(&books->live_counters, counters, now);
  }
  timeline_apply(&books->timeline, &(struct event){EVENT_STATE, tid, time, .state.to = to});
}

static enum state next_state(const struct books *books, const struct track *track) {
  static const enum state after_running[] = {STATE_RUNNING, STATE_WANTS_GVL, STATE_WAITING};
  if (track->state == STATE_RUNNING) return after_running[check_random(3)];
  bool gvl_is_free = track->other_ractor || !books->timeline.holder;
  return track->state == STATE_WANTS_GVL && gvl_is_free ? STATE_RUNNING : STATE_WANTS_GVL;
}

static void agrees_with_the_timeline_from(int64_t time) {
  struct books books = {.live_counters.open = true};
  timeline_init(&books.timeline, NULL);
  timeline_apply(&books.timeline, &(struct event){EVENT_BEGIN, 0, time});
  timeline_apply(&books.timeline, &(struct event){EVENT_RACTOR, OTHER_RACTOR, time, .other_ractor = true});
  for (uint32_t tid = 1; tid <= THREADS; tid++) move(&books, tid, STATE_ABSENT, STATE_WAITING, time);

  for (int step = 0; step < 20000; step++) {
    uint32_t tid = 1 + (uint32_t)check_random(THREADS);
    const struct track *track = timeline_track(&books.timeline, tid);
    time += (int64_t)check_random(SECOND);
    move(&books, tid, track->state, next_state(&books, track), time);

    struct totals totals = timeline_track_totals(&books.timeline, track);
    CHECK_EQ(totals.running, books.threads[tid].held);
    CHECK_EQ(totals.caused, books.threads[tid].caused);
    if (track->state != STATE_WANTS_GVL) CHECK_EQ(totals.waited, books.threads[tid].waited);
  }
  CHECK(books.threads[1].caused > 0);
  timeline_free(&books.timeline);
}

static void test_any_schedule_agrees_with_the_timeline(void) { agrees_with_the_timeline_from(1); }

static void test_the_sums_may_wrap(void) { agrees_with_the_timeline_from((INT64_C(1) << 60) - 100 * SECOND); }

static void test_a_wait_begun_while_closed_is_never_taken_out_of_the_integral(void) {
  struct live_counters live_counters = {0};
  struct thread_counters waiter = {0};
  live_counters_begin_wait(&live_counters, &waiter, true, 10);
  live_counters.open = true;
  live_counters_end_wait(&live_counters, &waiter, 30);
  CHECK_EQ(20, waiter.waited);
  CHECK_EQ(0, live_counters.integral);
}

int main(void) {
  RUN(test_any_schedule_agrees_with_the_timeline);
  RUN(test_the_sums_may_wrap);
  RUN(test_a_wait_begun_while_closed_is_never_taken_out_of_the_integral);
  return check_summary();
}
