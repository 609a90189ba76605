#include "analysis/histories.h"

#include "analysis/aggregator_private.h"

enum { SEGMENTS_OF_A_SPAN = 128 };

// Boyer and Moore's majority vote, with weights. The leader's true time is at least its lead.
void histories_locate(struct track *track, uint32_t location, int64_t time) {
  struct latency_track *own = latency_of(track);
  if (!location) return;

  own->location_lead += location == own->leading_location ? time : -time;
  if (own->location_lead >= 0) return;
  own->leading_location = location;
  own->location_lead = -own->location_lead;
}

static struct history *history_of(struct aggregator *aggregator, struct track *track) {
  const struct track_data *data = track_data(track);
  if (!data->thread || data->hidden) return NULL;
  return &((struct thread_row *)table_row(&aggregator->summary->threads, data->thread))->history;
}

// A glob is matched against the span's last name, so until then any span may be wanted.
static bool may_be_kept(const struct aggregator *aggregator, struct span *span) {
  return latency_of_span(span)->role || !span->outer || aggregator->summary->slowest->glob;
}

static void add(struct summary *summary, struct history *history, struct history_slice slice, size_t limit) {
  history_add(history, slice, limit);
  summary->failed |= history->segments.failed;
}

// Records the track's time up to now, throughout which `innermost` was its innermost span that may be kept.
static void record(struct aggregator *aggregator, struct track *track, struct span *innermost) {
  struct summary *summary = aggregator->summary;
  struct latency_track *own = latency_of(track);
  struct history_slice slice = {track->state == STATE_UNKNOWN ? SEGMENT_UNKNOWN : (int)part_of(track),
                                .from = track->since, .to = aggregator->timeline.now};
  if (own->recorded && own->recorded_until > slice.from) slice.from = own->recorded_until;
  if (own->location_lead >= (slice.to - slice.from) / 2) slice.location = own->leading_location;
  own->recorded = true;
  own->recorded_until = slice.to;
  own->location_lead = own->leading_location = 0;

  struct history *history = history_of(aggregator, track);
  if (track->state == STATE_ABSENT || track_data(track)->hidden) return;
  if (history) add(summary, history, slice, history_limit(table_last(&summary->threads)));
  for (struct span *span = innermost; span; span = span->outer) {
    if (may_be_kept(aggregator, span)) add(summary, &latency_of_span(span)->history, slice, SEGMENTS_OF_A_SPAN);
  }
}

void histories_observe_state(struct aggregator *aggregator, struct track *track) {
  record(aggregator, track, track->span);
}

void histories_observe_span(struct aggregator *aggregator, struct track *track, const struct event *event) {
  struct span *span = track->span;
  if (!may_be_kept(aggregator, span)) return;

  bool opens = event->type == EVENT_SPAN_OPEN;
  record(aggregator, track, opens ? span->outer : span);
  struct history *history = history_of(aggregator, track);
  if (opens || !history || (span->outer && !latency_of_span(span)->role)) return;

  // A paused span may yet be renamed, so until it ends its segments have a number that is its own.
  int64_t unnamed = -1 - (int64_t)(span->id & INT64_MAX);
  history_label(history, span_data(span)->opened_at, 0, unnamed);
  if (event->span.end == SPAN_PAUSED) return;
  history_label(history, span->began, unnamed, summary_add_string(aggregator->summary, span->name));
}
