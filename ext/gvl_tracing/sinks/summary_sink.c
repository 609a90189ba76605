#include "sinks/summary_sink.h"

#include <stdlib.h>

struct summary_sink {
  struct sink sink;
  struct aggregator aggregator;
  struct summary *summary;
  atomic_bool finished;
};

static void take(struct sink *sink, const struct event *event) {
  aggregator_take(&((struct summary_sink *)sink)->aggregator, event);
}

static bool work(struct sink *sink, int64_t now) {
  struct summary_sink *self = (struct summary_sink *)sink;
  if (!self->aggregator.ended) return true;

  summary_finish(self->summary);
  self->finished = true;
  return false;
}

static bool is_idle(const struct sink *sink, int64_t until) { return true; }

static void destroy(struct sink *sink) {
  struct summary_sink *self = (struct summary_sink *)sink;
  aggregator_free(&self->aggregator);
  summary_free(self->summary);
  free(self);
}

struct sink *summary_sink_new(const struct aggregator_options *options) {
  static const struct sink_type type = {take, work, destroy, is_idle};

  struct summary_sink *self = calloc(1, sizeof *self);
  if (self) self->summary = summary_new(&report_limits, 0);
  if (!self || !self->summary) {
    free(self);
    return NULL;
  }
  sink_init(&self->sink, &type);
  aggregator_init(&self->aggregator, self->summary, options);
  return &self->sink;
}

const struct summary *summary_sink_result(const struct sink *sink) {
  const struct summary_sink *self = (const struct summary_sink *)sink;
  return self->finished ? self->summary : NULL;
}
