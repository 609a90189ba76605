// Random runs of threads that share locks, pools and a queue, against the rules of conservation.
#include "analysis/aggregator.h"
#include "check.h"
#include "model/attributes.h"

enum { THREADS = 6, LOCKS = 2, POOL = 100, POOL_SIZE = 2, STEPS = 1500 };

// The same events go to an aggregator that explains every span, and to one that is cut into intervals.
static struct {
  struct aggregator whole, cut;
  struct summary *summary, *interval, *total;
  int64_t now;
  uint64_t last_span;
  int64_t waited[LOCK_KIND_COUNT]; // By this test's own count.
} run;

static void happen(struct event event) {
  event.time = run.now;
  aggregator_take(&run.whole, &event);
  aggregator_take(&run.cut, &event);
}

static void pass_time(int64_t time) {
  for (const struct track *track = run.whole.timeline.first_track; track; track = track->next) {
    if (track->awaited) run.waited[track->awaited->kind] += time;
  }
  run.now += time;
}

static int64_t time_of(const struct summary *summary, enum lock_kind kind, enum wait_role role) {
  int64_t sum = 0;
  for (uint32_t id = 1; id <= table_last(&summary->waits); id++) {
    const struct wait_key *key = table_key(&summary->waits, id);
    if (key->kind == kind && key->role == role) sum += ((const struct wait_row *)table_row(&summary->waits, id))->time;
  }
  return sum;
}

static void check_conservation(const struct summary *summary) {
  for (enum lock_kind kind = LOCK_MUTEX; kind <= LOCK_THREADS; kind++) {
    CHECK(time_of(summary, kind, ROLE_HOLDER) >= 0);
    CHECK(time_of(summary, kind, ROLE_HOLDER) <= time_of(summary, kind, ROLE_WAITER));
  }
}

// A holder's parts lie within its holds.
static void check_holders(const struct summary *summary) {
  for (uint32_t id = 1; id <= table_last(&summary->waits); id++) {
    const struct wait_row *row = table_row(&summary->waits, id);
    int64_t sum = 0;
    for (int part = 0; part < PART_COUNT; part++) sum += CHECK(row->doing.time[part] >= 0) * row->doing.time[part];
    CHECK(sum <= row->held);
  }
}

static void end_interval(bool is_last) {
  struct summary *next = is_last ? NULL : summary_new(&monitor_limits, 0);
  if (next) aggregator_cut(&run.cut, run.now, next);
  check_conservation(run.interval);
  summary_merge(run.total, run.interval);
  summary_free(run.interval);
  run.interval = next;
}

static struct text any_name(void) { return text_of((const char *[]){"a", "b", "c"}[check_random(3)]); }

static void open_span(uint32_t tid) {
  struct buffer attributes = {0};
  if (check_random(3)) {
    attributes_append(&attributes, &(struct attribute){TEXT("span_kind"), ATTRIBUTE_STRING, .string = TEXT("request")});
    attributes_append(&attributes,
                      &(struct attribute){TEXT("queue_time"), ATTRIBUTE_REAL, .real = (double)check_random(90) / 1000});
  }
  happen((struct event){EVENT_SPAN_OPEN, tid, .span = {++run.last_span, any_name(), buffer_text(&attributes)}});
  buffer_free(&attributes);
}

static void go_to_sleep(uint32_t tid) {
  bool for_pool = check_random(2);
  happen((struct event){EVENT_STATE, tid, .state = {STATE_WAITING, check_random(3) ? REASON_MUTEX : REASON_IO}});
  struct lock_change wait = {
      LOCK_WAITS, for_pool ? LOCK_POOL : LOCK_MUTEX, for_pool ? POOL : 1 + check_random(LOCKS), TEXT("x"), any_name(),
      POOL_SIZE};
  if (check_random(4)) happen((struct event){EVENT_LOCK, tid, .lock = wait});
}

static void act_as_holder(const struct track *track) {
  uint32_t tid = track->tid;
  uint64_t span = track->span ? track->span->id : 0, choice = check_random(10);
  if (choice < 2) {
    open_span(tid);
  } else if (choice < 4) {
    enum span_end end = check_random(4) ? SPAN_RETURNED : SPAN_PAUSED;
    happen((struct event){EVENT_SPAN_CLOSE, tid, .span = {span, .end = end}});
    if (span && end == SPAN_PAUSED) happen((struct event){EVENT_SPAN_OPEN, tid, .span = {span, any_name()}});
  } else if (choice < 5) {
    happen((struct event){EVENT_LOCK, tid,
                          .lock = {LOCK_RELEASES, .id = 1 + check_random(LOCKS), .location = any_name()}});
  } else if (choice < 7) {
    enum lock_action action = track->leases.size ? LOCK_RETURNS : LOCK_LEASES;
    happen((struct event){EVENT_LOCK, tid, .lock = {action, LOCK_POOL, POOL, TEXT("x"), any_name(), POOL_SIZE, -1}});
  } else {
    go_to_sleep(tid);
  }
}

static void act(uint32_t tid) {
  const struct track *track = timeline_track(&run.whole.timeline, tid);
  if (check_random(400) == 0) {
    happen(check_random(2) ? (struct event){EVENT_LOSS, .lost = 1}
                           : (struct event){EVENT_STATE, tid, .state.to = STATE_DIED});
  } else if (track && track == run.whole.timeline.holder) {
    act_as_holder(track);
  } else if (track && track->state == STATE_WANTS_GVL && !run.whole.timeline.holder) {
    happen((struct event){EVENT_STATE, tid, .state.to = STATE_RUNNING});
  } else if (check_random(4) == 0) {
    happen((struct event){EVENT_STATE, tid, .state.to = STATE_WANTS_GVL});
  }
}

static int64_t sum_of(const struct parts *parts) {
  int64_t sum = 0;
  for (int part = 0; part < PART_COUNT; part++) {
    CHECK(parts->time[part] >= 0);
    sum += parts->time[part];
  }
  return sum;
}

// Returns the sum of each activity.
static struct segment check_history(const struct history *history) {
  struct segment sum = {0};
  FOR_EACH(const struct segment, segment, &history->segments) {
    CHECK(sum.to <= segment->from && segment->from < segment->to);
    sum.to = segment->to;
    for (int i = 0; i < SEGMENT_TIMES; i++) sum.time[i] += segment->time[i];
  }
  return sum;
}

static void check_threads(const struct summary *summary) {
  for (uint32_t id = 1; id <= table_last(&summary->threads); id++) {
    const struct thread_row *thread = table_row(&summary->threads, id);
    struct segment sum = check_history(&thread->history);
    CHECK_EQ(thread->stats.time[STATE_WANTS_GVL], sum.time[PART_GVL]);
    CHECK_EQ(thread->stats.time[STATE_RUNNING], sum.time[PART_RUNNING]);
    CHECK_EQ(thread->stats.time[STATE_UNKNOWN], sum.time[SEGMENT_UNKNOWN]);
  }
}

// Returns the time that has a cause.
static int64_t check_instance(const struct slow_instance *instance) {
  struct parts caused = {0};
  FOR_EACH(const struct cause, cause, &instance->causes) caused.time[cause->part] += cause->time;
  for (int part = 0; part < PART_COUNT; part++) CHECK(caused.time[part] <= instance->parts.time[part]);
  CHECK_EQ(instance->parts.time[PART_QUEUE] + instance->duration, sum_of(&instance->parts));
  struct segment drawn = check_history(&instance->history);
  for (int part = PART_RUNNING; part < PART_COUNT; part++) CHECK_EQ(instance->parts.time[part], drawn.time[part]);
  return sum_of(&caused);
}

static void begin_run(void) {
  memset(&run, 0, sizeof run);
  run.summary = summary_new(&report_limits, 0);
  run.summary->slowest = malloc(sizeof *run.summary->slowest);
  *run.summary->slowest = (struct slowest){STEPS, strdup("*"), .with_histories = true};
  run.interval = summary_new(&monitor_limits, 0);
  run.total = summary_new(&monitor_limits, 0);
  run.total->covers_all_intervals = true;
  aggregator_init(&run.whole, run.summary, &(struct aggregator_options){0});
  aggregator_init(&run.cut, run.interval, &(struct aggregator_options){0});
  happen((struct event){EVENT_BEGIN});
}

static void test_random_runs(void) {
  int64_t blamed[LOCK_KIND_COUNT] = {0}, explained = 0;
  for (int round = 0; round < 100; round++) {
    begin_run();
    for (int step = 0; step < STEPS; step++) {
      pass_time((int64_t)check_random(2 * MILLISECOND));
      act(1 + (uint32_t)check_random(THREADS));
      if (check_random(100) == 0) end_interval(false);
    }
    happen((struct event){EVENT_END});
    aggregator_free(&run.whole);
    aggregator_free(&run.cut);
    end_interval(true);

    check_conservation(run.summary);
    check_holders(run.summary);
    check_threads(run.summary);
    CHECK_EQ(run.waited[LOCK_MUTEX], time_of(run.summary, LOCK_MUTEX, ROLE_WAITER));
    CHECK_EQ(run.waited[LOCK_POOL], time_of(run.summary, LOCK_POOL, ROLE_WAITER));
    for (enum lock_kind kind = LOCK_MUTEX; kind <= LOCK_THREADS; kind++) {
      blamed[kind] += time_of(run.summary, kind, ROLE_HOLDER);
      CHECK_EQ(time_of(run.summary, kind, ROLE_WAITER), time_of(run.total, kind, ROLE_WAITER));
      CHECK(llabs(time_of(run.summary, kind, ROLE_HOLDER) - time_of(run.total, kind, ROLE_HOLDER)) < MICROSECOND);
    }
    for (uint32_t id = 1; id <= table_last(&run.summary->spans); id++) {
      const struct span_row *row = table_row(&run.summary->spans, id);
      CHECK_EQ(row->total, sum_of(&row->parts));
      CHECK_EQ(row->totals.waited, row->parts.time[PART_GVL]);
      CHECK_EQ(row->total + row->queued, row->latencies.sum);
    }
    FOR_EACH(const struct slow_instance, instance, &run.summary->slowest->instances)
    explained += check_instance(instance);
    summary_free(run.summary);
    summary_free(run.total);
  }
  CHECK(blamed[LOCK_MUTEX] && blamed[LOCK_POOL] && blamed[LOCK_THREADS] && explained);
}

int main(void) {
  RUN(test_random_runs);
  return check_summary();
}
