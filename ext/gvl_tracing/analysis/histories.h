// Fills the history (analysis/history.h) of each thread, and of each span that may be among the slowest. Events are
// observed only if histories_wanted.
//
// A slice's location is the line that the thread ran, or that made it wait, for at least half of the slice.
#pragma once

#include "analysis/latency.h"

// Before the track's state changes.
void histories_observe_state(struct aggregator *aggregator, struct track *track);

// After the span's role is known, and before it is flushed.
void histories_observe_span(struct aggregator *aggregator, struct track *track, const struct event *event);

// Says that `location` accounts for `time` of the track's open slice.
void histories_locate(struct track *track, uint32_t location, int64_t time);

static inline bool histories_wanted(const struct summary *summary) {
  return summary->slowest && summary->slowest->with_histories;
}
