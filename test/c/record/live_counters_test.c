#include "record/live_counters.h"

#include "check.h"

// The last thread is in another Ractor.
enum { THREADS = 6, FOREIGN = THREADS };

// The same history, told to a ledger and to a timeline.
struct books {
  struct ledger ledger;
  struct account accounts[THREADS + 1];
  struct timeline timeline;
};

static void move(struct books *books, uint32_t tid, enum state from, enum state to, int64_t time) {
  struct account *account = &books->accounts[tid];
  uint64_t now = (uint64_t)time;
  if (from == STATE_RUNNING) ledger_settle_hold(&books->ledger, account, tid != FOREIGN, now);
  if (to == STATE_WANTS_GVL) ledger_begin_wait(&books->ledger, account, tid != FOREIGN, now);
  if (from != STATE_RUNNING && to == STATE_RUNNING) {
    ledger_end_wait(&books->ledger, account, now);
    ledger_begin_hold(&books->ledger, account, now);
  }
  timeline_apply(&books->timeline, &(struct event){EVENT_STATE, tid, time, .state.to = to});
}

static enum state next_state(const struct books *books, const struct track *track) {
  static const enum state after_running[] = {STATE_RUNNING, STATE_WANTS_GVL, STATE_WAITING};
  if (track->state == STATE_RUNNING) return after_running[check_random(3)];
  bool gvl_is_free = track->foreign || !books->timeline.holder;
  return track->state == STATE_WANTS_GVL && gvl_is_free ? STATE_RUNNING : STATE_WANTS_GVL;
}

static void agrees_with_the_timeline_from(int64_t time) {
  struct books books = {.ledger.open = true};
  timeline_init(&books.timeline, NULL);
  timeline_apply(&books.timeline, &(struct event){EVENT_BEGIN, 0, time});
  timeline_apply(&books.timeline, &(struct event){EVENT_RACTOR, FOREIGN, time, .foreign = true});
  for (uint32_t tid = 1; tid <= THREADS; tid++) move(&books, tid, STATE_ABSENT, STATE_WAITING, time);

  for (int step = 0; step < 20000; step++) {
    uint32_t tid = 1 + (uint32_t)check_random(THREADS);
    const struct track *track = timeline_track(&books.timeline, tid);
    time += (int64_t)check_random(SECOND);
    move(&books, tid, track->state, next_state(&books, track), time);

    struct totals totals = timeline_track_totals(&books.timeline, track);
    CHECK_EQ(totals.running, books.accounts[tid].held);
    CHECK_EQ(totals.caused, books.accounts[tid].caused);
    if (track->state != STATE_WANTS_GVL) CHECK_EQ(totals.waited, books.accounts[tid].waited);
  }
  CHECK(books.accounts[1].caused > 0);
  timeline_free(&books.timeline);
}

static void test_any_schedule_agrees_with_the_timeline(void) { agrees_with_the_timeline_from(1); }

static void test_the_sums_may_wrap(void) { agrees_with_the_timeline_from((INT64_C(1) << 60) - 100 * SECOND); }

static void test_a_wait_begun_while_closed_is_never_taken_out_of_the_integral(void) {
  struct ledger ledger = {0};
  struct account waiter = {0};
  ledger_begin_wait(&ledger, &waiter, true, 10);
  ledger.open = true;
  ledger_end_wait(&ledger, &waiter, 30);
  CHECK_EQ(20, waiter.waited);
  CHECK_EQ(0, ledger.integral);
}

int main(void) {
  RUN(test_any_schedule_agrees_with_the_timeline);
  RUN(test_the_sums_may_wrap);
  RUN(test_a_wait_begun_while_closed_is_never_taken_out_of_the_integral);
  return check_summary();
}
