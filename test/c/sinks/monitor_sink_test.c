#include "sinks/monitor_sink.h"

#include <pthread.h>

#include "check.h"

enum { HOG = 1, WAITER = 2 };

static void take(struct sink *sink, int64_t ms, struct event event) {
  event.time = ms * MILLISECOND;
  sink->type->take(sink, &event);
}

// Intervals of 10 ms from 0. The hog runs from 3 ms on, and one thread waits.
static struct sink *begin(void) {
  struct sink *sink = monitor_sink_new(&(struct aggregator_options){0}, 0, 10 * MILLISECOND);
  take(sink, 3, (struct event){EVENT_BEGIN});
  take(sink, 3, (struct event){EVENT_STATE, HOG, .state.to = STATE_RUNNING});
  take(sink, 3, (struct event){EVENT_STATE, WAITER, .state.to = STATE_WANTS_GVL});
  return sink;
}

// Frees the summary. Returns -1 for none.
static int64_t waited_ms(struct summary *summary) {
  size_t count;
  int64_t waited = summary ? summary_processes(summary, &count)->waited / MILLISECOND : -1;
  summary_free(summary);
  return waited;
}

static void test_intervals_end_on_time_without_any_event(void) {
  struct sink *sink = begin();
  sink->type->work(sink, 9 * MILLISECOND);
  CHECK_EQ(-1, waited_ms(monitor_sink_take_interval(sink)));
  sink->type->work(sink, 24 * MILLISECOND);
  take(sink, 26, (struct event){EVENT_END});

  const int64_t expected[] = {7, 10, 6, -1};
  for (int i = 0; i < 4; i++) CHECK_EQ(expected[i], waited_ms(monitor_sink_take_interval(sink)));
  CHECK(!sink->type->work(sink, 99 * MILLISECOND));
  sink_release(sink);
}

static void test_a_late_reader_gets_a_longer_interval(void) {
  struct sink *sink = begin();
  take(sink, 1005, (struct event){EVENT_CHECKPOINT});
  for (int i = 0; i < MONITOR_BACKLOG; i++) CHECK_EQ(i ? 10 : 7, waited_ms(monitor_sink_take_interval(sink)));
  CHECK_EQ(-1, waited_ms(monitor_sink_take_interval(sink)));

  take(sink, 1012, (struct event){EVENT_CHECKPOINT});
  CHECK_EQ(1010 - 10 * MONITOR_BACKLOG, waited_ms(monitor_sink_take_interval(sink)));
  sink_release(sink);
}

static void test_the_total_takes_nothing_from_the_interval(void) {
  struct sink *sink = begin();
  monitor_sink_ask_for_total(sink, 15 * MILLISECOND);
  take(sink, 14, (struct event){EVENT_CHECKPOINT});
  CHECK_EQ(-1, waited_ms(monitor_sink_take_total(sink, 15 * MILLISECOND)));
  take(sink, 16, (struct event){EVENT_CHECKPOINT, WAITER});
  CHECK_EQ(13, waited_ms(monitor_sink_take_total(sink, 15 * MILLISECOND)));
  CHECK_EQ(13 * MILLISECOND, monitor_sink_gauges(sink).thread_waited);
  CHECK_EQ(1, monitor_sink_gauges(sink).waiting_now);

  take(sink, 19, (struct event){EVENT_END});
  CHECK_EQ(7, waited_ms(monitor_sink_take_interval(sink)));
  CHECK_EQ(9, waited_ms(monitor_sink_take_interval(sink)));
  for (int i = 0; i < 2; i++) CHECK_EQ(16, waited_ms(monitor_sink_take_total(sink, 99 * MILLISECOND)));
  sink_release(sink);
}

enum { LAST_MS = 3003 };

static void *drain(void *sink) {
  for (int ms = 4; ms < LAST_MS; ms++) take(sink, ms, (struct event){EVENT_CHECKPOINT});
  take(sink, LAST_MS, (struct event){EVENT_END});
  return NULL;
}

static void test_a_reader_on_another_thread_gets_everything_once(void) {
  struct sink *sink = begin();
  pthread_t thread;
  pthread_create(&thread, NULL, drain, sink);

  int64_t sum = 0;
  for (bool last = false; !last;) {
    monitor_sink_ask_for_total(sink, 0);
    summary_free(monitor_sink_take_total(sink, 0));
    struct summary *interval = monitor_sink_take_interval(sink);
    last = interval && interval->ended == LAST_MS * MILLISECOND;
    if (interval) sum += waited_ms(interval);
  }
  pthread_join(thread, NULL);
  CHECK_EQ(LAST_MS - 3, sum);
  sink_release(sink);
}

int main(void) {
  RUN(test_intervals_end_on_time_without_any_event);
  RUN(test_a_late_reader_gets_a_longer_interval);
  RUN(test_the_total_takes_nothing_from_the_interval);
  RUN(test_a_reader_on_another_thread_gets_everything_once);
  return check_summary();
}
