// Whatever the stream and however tight the limits, every way of adding up a summary gives the same totals.
#include "analysis/summary.h"

#include "analysis/aggregator.h"
#include "check.h"

enum { ROUNDS = 150, EVENTS = 1500, LIVE_THREADS = 5, SPAN_IDS = 12 };

static const struct summary_limits tight_limits = {4, 1, 4, 4, 8, 2, 6, 1024};

struct sums {
  int64_t waited, unattributed, gc, blamed, profile_held, profile_waited, caused, thread_waited, thread_held;
  int64_t thread_time, slice_time, strip_time, group_time, spans, span_time, duration;
};

static struct event random_event(int64_t *now, uint32_t *first_tid) {
  static const char *const names[] = {"", "", "a", "b", "c", "d", "e", "f", "g"};
  static const enum state states[] = {STATE_RUNNING, STATE_GC,      STATE_WANTS_GVL, STATE_WANTS_GVL, STATE_WANTS_GVL,
                                      STATE_WAITING, STATE_WAITING, STATE_SLEEPING,  STATE_STARTED};
  static struct frame frame;
  *now += (int64_t)check_random(UINT64_C(1) << check_random(26));
  struct event event = {EVENT_STATE, *first_tid + (uint32_t)check_random(LIVE_THREADS), *now};
  struct text name = text_of(names[check_random(9)]);
  uint64_t dice = check_random(200);

  if (dice < 90) {
    event.state = (struct state_change){states[check_random(9)], check_random(REASON_COUNT)};
  } else if (dice < 100) {
    frame = (struct frame){name, TEXT("x.so"), (uint32_t)check_random(9)};
    event.type = EVENT_NATIVE;
    event.native = (struct native_sample){
        check_random(KIND_COUNT), check_random(NATIVE_ROLE_COUNT), (int64_t)check_random(MILLISECOND), {&frame, 1}};
  } else if (dice < 140) {
    frame = (struct frame){name, TEXT("x.rb"), (uint32_t)check_random(9)};
    event.type = EVENT_SAMPLE;
    event.sample = (struct sample){check_random(KIND_COUNT),
                                   check_random(2),
                                   (int64_t)check_random(MILLISECOND),
                                   (int64_t)check_random(MILLISECOND),
                                   {&frame, 1}};
  } else if (dice < 194) {
    event.type = dice % 2 ? EVENT_SPAN_OPEN : EVENT_SPAN_CLOSE;
    event.span = (struct span_change){check_random(SPAN_IDS), name, .end = check_random(SPAN_END_COUNT)};
  } else if (dice < 197) {
    event = (struct event){EVENT_STATE, (*first_tid)++, *now, .state.to = STATE_DIED};
  } else if (dice < 199) {
    event.type = EVENT_RACTOR;
    event.other_ractor = check_random(2);
  } else {
    event = (struct event){EVENT_LOSS, 0, *now, .lost = 1};
  }
  return event;
}

static void add_thread(struct sums *sums, const struct thread_row *thread) {
  int64_t time = 0, drawn = 0;
  for (int state = 0; state < STATE_COUNT; state++) {
    time += thread->stats.time[state];
    sums->slice_time += thread->stats.slices[state].sum;
  }
  for (int i = 0; thread->strip && i < STRIP_BUCKETS * ACTIVITY_COUNT; i++)
    drawn += thread->strip->time[i / ACTIVITY_COUNT][i % ACTIVITY_COUNT];
  sums->thread_time += time;
  sums->strip_time += drawn;
  sums->caused += thread->stats.caused;
  sums->thread_waited += thread->stats.time[STATE_WANTS_GVL];
  sums->thread_held += thread->stats.time[STATE_RUNNING] + thread->stats.time[STATE_GC];
}

// Adds the summary up, checks that it agrees with itself, and frees it.
static void add_up(struct sums *sums, struct summary *summary) {
  summary_finish(summary);
  sums->duration += summary->ended - summary->began;
  size_t count;
  const struct process_row *processes = summary_processes(summary, &count);
  for (size_t i = 0; i < count; i++) {
    sums->waited += processes[i].waited;
    sums->unattributed += processes[i].unattributed;
    sums->gc += processes[i].gc;
  }
  for (uint32_t id = 0; id <= table_last(&summary->profile); id++) {
    const struct profile_row *row = table_row(&summary->profile, id);
    CHECK(row->total.caused >= 0 && row->total.held >= 0);
    sums->blamed += row->total.caused;
    sums->profile_held += row->total.held;
    sums->profile_waited += row->waited;
  }
  for (uint32_t id = 0; id <= table_last(&summary->spans); id++) {
    sums->spans += (int64_t)((const struct span_row *)table_row(&summary->spans, id))->count;
    sums->span_time += ((const struct span_row *)table_row(&summary->spans, id))->total;
  }
  for (uint32_t id = 0; id <= table_last(&summary->threads); id++) add_thread(sums, table_row(&summary->threads, id));
  for (uint32_t id = 0; id <= table_last(&summary->groups); id++) {
    sums->group_time += ((const struct distribution *)table_row(&summary->groups, id))->sum;
  }

  CHECK_EQ(sums->waited, sums->blamed + sums->unattributed);
  CHECK_EQ(sums->blamed, sums->caused);
  CHECK_EQ(sums->waited, sums->thread_waited);
  CHECK_EQ(sums->waited, sums->profile_waited);
  CHECK(sums->profile_held <= sums->thread_held);
  CHECK(table_last(&summary->threads) <= summary->limits->threads * 5 / 4);
  CHECK(table_last(&summary->spans) <= summary->limits->spans * 5 / 4);
  summary_free(summary);
}

// If set, it takes each piece of the stream, and is added up in their place.
static struct summary *merged;

static void hand_in(struct sums *sums, struct summary *summary) {
  if (merged) summary_merge(merged, summary);
  if (merged) summary_free(summary);
  if (!merged) add_up(sums, summary);
}

// The same seed gives the same stream. It is cut after every `cut_every` events, unless that is 0.
static struct sums aggregate(uint64_t seed, const struct summary_limits *limits, unsigned by, int cut_every) {
  struct sums sums = {0};
  struct summary *summary = summary_new(limits, by);
  struct aggregator aggregator;
  aggregator_init(&aggregator, summary, &(struct aggregator_options){0});

  check_state.random = seed;
  int64_t now = (int64_t)check_random(100 * SECOND);
  uint32_t first_tid = 1;
  aggregator_take(&aggregator, &(struct event){EVENT_BEGIN, 0, now});
  for (int i = 1; i <= EVENTS; i++) {
    int64_t before = now;
    struct event event = random_event(&now, &first_tid);
    if (cut_every && i % cut_every == 0) {
      struct summary *next = summary_new(limits, by);
      aggregator_cut(&aggregator, (before + now) / 2, next);
      hand_in(&sums, summary);
      summary = next;
    }
    aggregator_take(&aggregator, &event);
  }
  aggregator_free(&aggregator);
  CHECK_EQ(0, aggregator.open_entries + aggregator.open_groups);
  hand_in(&sums, summary);
  if (merged) add_up(&sums, merged);
  merged = NULL;
  CHECK_EQ(sums.thread_time, sums.slice_time);
  return sums;
}

static void check_same(struct sums expected, struct sums actual) {
  expected.strip_time = actual.strip_time;
  expected.group_time = actual.group_time;
  CHECK(expected.blamed > 0 && expected.spans > 0);
  CHECK(memcmp(&expected, &actual, sizeof expected) == 0);
}

static void test_groups_and_lanes_hold_all_the_threads_time(void) {
  for (uint64_t round = 0; round < ROUNDS; round++) {
    struct sums sums = aggregate(check_seed() * ROUNDS + round, &report_limits, 1 + round % 127, 0);
    CHECK_EQ(sums.thread_time, sums.group_time);
    CHECK_EQ(sums.thread_time, sums.strip_time);
  }
}

static void test_folding_changes_no_total(void) {
  for (uint64_t round = 0, seed = check_seed() * ROUNDS; round < ROUNDS; round++, seed++) {
    struct sums folded = aggregate(seed, &tight_limits, 1 + round % 127, 0);
    check_same(aggregate(seed, &report_limits, 0, 0), folded);
    CHECK_EQ(folded.thread_time, folded.group_time);
  }
}

static void test_cuts_lose_nothing_and_count_nothing_twice(void) {
  for (uint64_t round = 0, seed = check_seed() * ROUNDS; round < ROUNDS; round++, seed++) {
    check_same(aggregate(seed, &report_limits, 0, 0),
               aggregate(seed, round % 2 ? &tight_limits : &monitor_limits, 0, 10 + (int)round * 3));
  }
}

static void test_merged_pieces_make_the_whole(void) {
  for (uint64_t round = 0, seed = check_seed() * ROUNDS; round < ROUNDS; round++, seed++) {
    const struct summary_limits *limits = round % 2 ? &tight_limits : &report_limits;
    struct sums whole = aggregate(seed, &report_limits, 0, 0);
    merged = summary_new(limits, 0);
    struct sums pieced = aggregate(seed, limits, 0, 10 + (int)round * 3);
    check_same(whole, pieced);
    if (limits == &report_limits) CHECK_EQ(whole.strip_time, pieced.strip_time);
  }
}

int main(void) {
  RUN(test_groups_and_lanes_hold_all_the_threads_time);
  RUN(test_folding_changes_no_total);
  RUN(test_cuts_lose_nothing_and_count_nothing_twice);
  RUN(test_merged_pieces_make_the_whole);
  return check_summary();
}
