#include "model/timeline_spans.h"

#include <stdlib.h>

struct totals timeline_span_totals(const struct timeline *timeline, const struct track *track,
                                   const struct span *span) {
  struct totals sum = span->earlier;
  if (track) totals_add_growth(&sum, span->track_at_open, timeline_track_totals(timeline, track));
  return sum;
}

static void revise(struct span *span, const struct span_change *change) {
  if (change->name.size) text_assign(&span->name, change->name);
  if (change->attributes.size && span->attributes.size + change->attributes.size <= SPAN_MAX_ATTRIBUTES) {
    buffer_append_text(&span->attributes, change->attributes);
  }
}

static void announce(struct timeline *timeline, struct track *track, enum event_type type,
                     const struct span_change *change) {
  revise(track->span, change);
  timeline_notify(timeline, track, &(struct event){type, track->tid, timeline->now, .span = *change});
}

static void push(struct timeline *timeline, struct track *track, struct span *span, const struct span_change *change) {
  span->tid = track->tid;
  span->outer = track->span;
  span->track_at_open = timeline_track_totals(timeline, track);
  track->span = span;
  track->span_depth++;
  announce(timeline, track, EVENT_SPAN_OPEN, change);
}

// It does not change while the span is paused.
static size_t text_bytes_of(const struct span *span) { return span->name.size + span->attributes.capacity; }

static bool park(struct timeline *timeline, struct span *span) {
  if (map_get(&timeline->paused, span->id) || !map_put(&timeline->paused, span->id, span)) return false;

  span->older = timeline->newest_paused;
  span->newer = NULL;
  *(span->older ? &span->older->newer : &timeline->oldest_paused) = span;
  timeline->newest_paused = span;
  return true;
}

static struct span *unpark(struct timeline *timeline, uint64_t id) {
  struct span *span = map_remove(&timeline->paused, id);
  if (!span) return NULL;

  *(span->older ? &span->older->newer : &timeline->oldest_paused) = span->newer;
  *(span->newer ? &span->newer->older : &timeline->newest_paused) = span->older;
  timeline->paused_bytes -= text_bytes_of(span);
  span->resumed = true;
  return span;
}

static void pop(struct timeline *timeline, struct track *track, struct span_change change) {
  struct span *span = track->span;
  change.id = span->id;
  if (change.end == SPAN_PAUSED && !park(timeline, span)) change.end = SPAN_CUT;
  announce(timeline, track, EVENT_SPAN_CLOSE, &change);

  span->earlier = timeline_span_totals(timeline, track, span);
  track->span = span->outer;
  track->span_depth--;
  if (change.end == SPAN_PAUSED) {
    timeline->paused_bytes += text_bytes_of(span);
    return;
  }

  text_free(&span->name);
  buffer_free(&span->attributes);
  free(span);
}

// A paused span opens for an instant in order to end, so that observers see only balanced pairs.
static void end_paused(struct timeline *timeline, struct track *track, const struct span_change *change) {
  struct span *span = unpark(timeline, change->id);
  if (!span) return;

  push(timeline, track, span, &(struct span_change){.id = change->id, .name = change->name});
  pop(timeline, track, *change);
}

// A span's track outlives it, so the look-up cannot fail.
static void limit_paused(struct timeline *timeline) {
  while (timeline->paused.count > SPAN_MAX_PAUSED || timeline->paused_bytes > SPAN_MAX_PAUSED_BYTES) {
    const struct span *oldest = timeline->oldest_paused;
    end_paused(timeline, timeline_track(timeline, oldest->tid), &(struct span_change){oldest->id, .end = SPAN_CUT});
  }
}

void timeline_open_span(struct timeline *timeline, struct track *track, const struct span_change *change) {
  if (track->span_depth >= SPAN_MAX_DEPTH) return;

  struct span *span = unpark(timeline, change->id);
  if (!span) {
    span = calloc(1, sizeof *span + timeline->observer.span_extra);
    if (!span) return;
    span->id = change->id;
    span->began = timeline->now;
  }
  if (!change->name.size) text_assign(&span->name, TEXT(""));
  push(timeline, track, span, change);
}

void timeline_close_span(struct timeline *timeline, struct track *track, const struct span_change *change) {
  const struct span *open = track->span;
  while (open && open->id != change->id) open = open->outer;

  if (open) {
    while (track->span != open) pop(timeline, track, (struct span_change){.end = SPAN_PAUSED});
    pop(timeline, track, *change);
    limit_paused(timeline);
  } else if (change->end != SPAN_PAUSED) {
    end_paused(timeline, track, change);
  }
}

void timeline_pause_spans(struct timeline *timeline, struct track *track) {
  while (track->span) pop(timeline, track, (struct span_change){.end = SPAN_PAUSED});
  limit_paused(timeline);
}

void timeline_cut_spans(struct timeline *timeline, struct track *track) {
  while (track->span) pop(timeline, track, (struct span_change){.end = SPAN_CUT});

  for (const struct span *span = timeline->oldest_paused, *newer; span; span = newer) {
    newer = span->newer;
    if (span->tid == track->tid) end_paused(timeline, track, &(struct span_change){span->id, .end = SPAN_CUT});
  }
}
