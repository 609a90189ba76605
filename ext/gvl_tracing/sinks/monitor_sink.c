#include "sinks/monitor_sink.h"

#include <pthread.h>
#include <stdlib.h>

#define NEVER INT64_MAX

struct monitor_sink {
  struct sink sink;

  // The drain thread's. The aggregator fills `recent`, which each cut adds to the other two. Nothing changes them once
  // `ended` is set.
  int64_t next_cut, origin, period;
  struct aggregator aggregator;
  struct summary *recent, *interval, *total;

  // Guards all below. It is held only to copy a few numbers.
  pthread_mutex_t lock;
  struct summary *backlog[MONITOR_BACKLOG + 1]; // Oldest first, with room for the last.
  size_t backlog_size;
  int64_t total_asked_for;
  struct summary *total_answer;
  struct gauges gauges;
  bool ended;
};

static struct summary *new_summary(void) { return summary_new(&monitor_limits, 0); }

static void add_recent(struct monitor_sink *self) {
  self->total->covers_all_intervals = true;
  summary_merge(self->total, self->recent);
  if (self->period) summary_merge(self->interval, self->recent);
}

// Without memory there is no cut, and the next one covers more.
static bool cut(struct monitor_sink *self, int64_t time) {
  struct summary *next = new_summary();
  if (!next) return false;

  aggregator_cut(&self->aggregator, time, next);
  add_recent(self);
  summary_free(self->recent);
  self->recent = next;
  return true;
}

static void publish_interval(struct monitor_sink *self, struct summary *next) {
  summary_finish(self->interval);
  pthread_mutex_lock(&self->lock);
  self->backlog[self->backlog_size++] = self->interval;
  pthread_mutex_unlock(&self->lock);
  self->interval = next;
}

static bool end_interval(struct monitor_sink *self) {
  pthread_mutex_lock(&self->lock);
  bool has_room = self->backlog_size < MONITOR_BACKLOG;
  pthread_mutex_unlock(&self->lock);

  struct summary *next = has_room ? new_summary() : NULL;
  if (!next || !cut(self, self->next_cut)) {
    summary_free(next);
    return false;
  }
  publish_interval(self, next);
  return true;
}

static int64_t interval_end_after(const struct monitor_sink *self, int64_t time) {
  return self->period ? time - (time - self->origin) % self->period + self->period : NEVER;
}

static NEVER_INLINE void end_intervals_until(struct monitor_sink *self, int64_t time) {
  while (self->next_cut <= time) self->next_cut = interval_end_after(self, end_interval(self) ? self->next_cut : time);
}

static struct summary *copy_of_total(const struct monitor_sink *self) {
  struct summary *copy = new_summary();
  if (!copy) return NULL;

  summary_merge(copy, self->total);
  summary_finish(copy);
  return copy;
}

static NEVER_INLINE void answer_with_total(struct monitor_sink *self, int64_t time) {
  pthread_mutex_lock(&self->lock);
  bool is_due = self->total_asked_for <= time;
  if (is_due) self->total_asked_for = NEVER;
  pthread_mutex_unlock(&self->lock);
  if (!is_due || !cut(self, time)) return;

  struct summary *answer = copy_of_total(self);
  pthread_mutex_lock(&self->lock);
  struct summary *untaken = self->total_answer;
  self->total_answer = answer;
  pthread_mutex_unlock(&self->lock);
  summary_free(untaken);
}

static NEVER_INLINE void publish_gauges(struct monitor_sink *self, const struct event *event) {
  struct timeline *timeline = &self->aggregator.timeline;
  const struct track *track = timeline_track(timeline, event->tid);
  struct gauges gauges = {event->tid, timeline->waiters, timeline->waited,
                          track ? timeline_track_totals(timeline, track).waited : 0};
  pthread_mutex_lock(&self->lock);
  self->gauges = gauges;
  pthread_mutex_unlock(&self->lock);
}

static NEVER_INLINE void end(struct monitor_sink *self, const struct event *event) {
  publish_gauges(self, event);
  add_recent(self);
  if (self->period) publish_interval(self, NULL);
  self->next_cut = NEVER;

  pthread_mutex_lock(&self->lock);
  self->ended = true;
  pthread_mutex_unlock(&self->lock);
}

static void take(struct sink *sink, const struct event *event) {
  struct monitor_sink *self = (struct monitor_sink *)sink;
  if (event->time >= self->next_cut) end_intervals_until(self, event->time);
  aggregator_take(&self->aggregator, event);

  if (event->type == EVENT_BEGIN) self->next_cut = interval_end_after(self, event->time);
  if (event->type == EVENT_END) end(self, event);
  if (event->type != EVENT_CHECKPOINT) return;

  publish_gauges(self, event);
  answer_with_total(self, event->time);
}

static bool work(struct sink *sink, int64_t now) {
  struct monitor_sink *self = (struct monitor_sink *)sink;
  end_intervals_until(self, now);
  return !self->aggregator.ended;
}

static bool is_idle(const struct sink *sink, int64_t until) {
  return ((const struct monitor_sink *)sink)->next_cut > until;
}

static void destroy(struct sink *sink) {
  struct monitor_sink *self = (struct monitor_sink *)sink;
  aggregator_free(&self->aggregator);
  summary_free(self->recent);
  summary_free(self->interval);
  summary_free(self->total);
  summary_free(self->total_answer);
  for (size_t i = 0; i < self->backlog_size; i++) summary_free(self->backlog[i]);
  pthread_mutex_destroy(&self->lock);
  free(self);
}

struct sink *monitor_sink_new(const struct aggregator_options *options, int64_t origin, int64_t interval) {
  static const struct sink_type type = {take, work, destroy, is_idle};

  struct monitor_sink *self = calloc(1, sizeof *self);
  if (!self) return NULL;
  sink_init(&self->sink, &type);
  pthread_mutex_init(&self->lock, NULL);
  self->origin = origin;
  self->period = interval;
  self->next_cut = self->total_asked_for = NEVER;
  self->recent = new_summary();
  self->interval = new_summary();
  self->total = new_summary();
  aggregator_init(&self->aggregator, self->recent, options);
  if (self->recent && self->interval && self->total) return &self->sink;

  destroy(&self->sink);
  return NULL;
}

bool monitor_sink_has_interval(struct sink *sink) {
  struct monitor_sink *self = (struct monitor_sink *)sink;
  pthread_mutex_lock(&self->lock);
  bool has_one = self->backlog_size > 0;
  pthread_mutex_unlock(&self->lock);
  return has_one;
}

struct summary *monitor_sink_take_interval(struct sink *sink) {
  struct monitor_sink *self = (struct monitor_sink *)sink;
  pthread_mutex_lock(&self->lock);
  struct summary *oldest = self->backlog_size ? self->backlog[0] : NULL;
  if (oldest) self->backlog_size--;
  for (size_t i = 0; i < self->backlog_size; i++) self->backlog[i] = self->backlog[i + 1];
  pthread_mutex_unlock(&self->lock);
  return oldest;
}

void monitor_sink_ask_for_total(struct sink *sink, int64_t time) {
  struct monitor_sink *self = (struct monitor_sink *)sink;
  pthread_mutex_lock(&self->lock);
  if (time < self->total_asked_for) self->total_asked_for = time;
  pthread_mutex_unlock(&self->lock);
}

struct summary *monitor_sink_take_total(struct sink *sink, int64_t time) {
  struct monitor_sink *self = (struct monitor_sink *)sink;
  pthread_mutex_lock(&self->lock);
  bool ended = self->ended;
  struct summary *answer =
      !ended && self->total_answer && self->total_answer->ended >= time ? self->total_answer : NULL;
  if (answer) self->total_answer = NULL;
  pthread_mutex_unlock(&self->lock);
  return ended ? copy_of_total(self) : answer;
}

struct gauges monitor_sink_gauges(struct sink *sink) {
  struct monitor_sink *self = (struct monitor_sink *)sink;
  pthread_mutex_lock(&self->lock);
  struct gauges gauges = self->gauges;
  pthread_mutex_unlock(&self->lock);
  return gauges;
}
