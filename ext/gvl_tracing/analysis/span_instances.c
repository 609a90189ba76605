#include "analysis/span_instances.h"

struct span_data {
  struct buffer slices;
  bool over_limit;
  int64_t opened_at, last_open_at; // `last_open_at` ignores a paused span that reopens only to end.
};

static struct span_data *span_data(struct span *span) { return (struct span_data *)(void *)span->extra; }

// When the last of the track's slices ended.
static int64_t *sliced_until(struct track *track) { return (int64_t *)(void *)track->extra; }

static void free_slices(struct span_collector *collector, struct span_data *data) {
  collector->slice_count -= data->slices.size / sizeof(struct state_slice);
  buffer_free(&data->slices);
}

// An inner span's opening and closing divide a slice. Its outer spans get the parts joined again.
static void add_slice(struct span_collector *collector, struct span_data *data, struct state_slice slice) {
  size_t count = data->slices.size / sizeof slice;
  struct state_slice *last = count ? (struct state_slice *)(void *)data->slices.bytes + count - 1 : NULL;
  if (last && last->to == slice.from && last->state == slice.state && last->reason == slice.reason &&
      last->holder == slice.holder) {
    last->to = slice.to;
  } else if (count < SPAN_MAX_SLICES && collector->slice_count < PROCESS_MAX_SLICES &&
             buffer_reserve(&data->slices, sizeof slice)) {
    buffer_append(&data->slices, &slice, sizeof slice);
    collector->slice_count++;
  } else {
    free_slices(collector, data);
    data->over_limit = true;
  }
}

// Gives the time since the track's last slice to `span` and to its outer spans.
static void end_slice(struct span_collector *collector, struct track *track, struct span *span) {
  const struct track *holder = collector->timeline.holder;
  struct state_slice slice = {track->state, track->reason, .from = *sliced_until(track), .to = collector->timeline.now};
  if (holder && track->state == STATE_WANTS_GVL && !track->other_ractor) slice.holder = holder->tid;
  *sliced_until(track) = slice.to;
  if (track->state == STATE_ABSENT || slice.from == slice.to) return;

  for (; span; span = span->outer) {
    if (!span_data(span)->over_limit) add_slice(collector, span_data(span), slice);
  }
}

static void observe_state(struct span_collector *collector, struct track *track, enum state to) {
  end_slice(collector, track, track->span);
  if (track->state == STATE_WANTS_GVL) map_remove(&collector->waiters, track->tid);
  if (to == STATE_WANTS_GVL) map_put(&collector->waiters, track->tid, track);
  if (state_holds_gvl(track->state) == state_holds_gvl(to)) return;

  for (size_t i = 0; i < collector->waiters.capacity; i++) {
    struct track *waiter = collector->waiters.entries[i].value;
    if (waiter) end_slice(collector, waiter, waiter->span);
  }
}

static void observe_span(struct span_collector *collector, struct track *track, const struct event *event) {
  struct span *span = track->span;
  struct span_data *data = span_data(span);
  bool opens = event->type == EVENT_SPAN_OPEN;
  end_slice(collector, track, opens ? span->outer : span);
  if (opens) data->opened_at = event->time;
  if (!span->resumed || event->time > data->opened_at) data->last_open_at = event->time;
  if (opens || event->span.end == SPAN_PAUSED) return;

  struct span_instance instance = {span, track, event->span.end == SPAN_CUT ? data->last_open_at : event->time,
                                   event->span.end, timeline_span_totals(&collector->timeline, track, span)};
  if (!data->over_limit) instance.slices = &data->slices;
  collector->handler(collector->context, &instance);
  free_slices(collector, data);
}

static void observe(void *collector, struct track *track, const struct event *event) {
  if (event->type == EVENT_STATE) observe_state(collector, track, event->state.to);
  if (event->type == EVENT_SPAN_OPEN || event->type == EVENT_SPAN_CLOSE) observe_span(collector, track, event);
}

void span_collector_init(struct span_collector *collector, span_handler *handler, void *context) {
  *collector = (struct span_collector){.handler = handler, .context = context};
  struct timeline_observer observer = {observe, collector, sizeof(int64_t), sizeof(struct span_data)};
  timeline_init(&collector->timeline, &observer);
}

void span_collector_free(struct span_collector *collector) {
  timeline_free(&collector->timeline);
  map_free(&collector->waiters);
}
