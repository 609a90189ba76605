// The half of the timeline that keeps spans. For model/timeline.c only.
#pragma once

#include "model/timeline.h"

static inline void timeline_notify(struct timeline *timeline, struct track *track, const struct event *event) {
  if (timeline->observer.observe) timeline->observer.observe(timeline->observer.context, track, event);
}

void timeline_open_span(struct timeline *timeline, struct track *track, const struct span_change *change);
void timeline_close_span(struct timeline *timeline, struct track *track, const struct span_change *change);

// Pauses all of the track's open spans.
void timeline_pause_spans(struct timeline *timeline, struct track *track);

// Cuts all of the track's spans, open or paused.
void timeline_cut_spans(struct timeline *timeline, struct track *track);
