// Passes on the part of a stream between two instants, as a stream of its own: just what a recording would have seen
// that began and ended then. Nothing is passed on if they do not overlap. Names that come later still are, since other
// tools' files give them last of all; so the end is held back until the whole stream's.
// A filter belongs to one thread at a time.
#pragma once

#include "model/timeline.h"

struct time_range_filter {
  int64_t from, to;
  event_handler *handler;
  void *context;
  uint32_t first_tid; // The thread to pass on first at `from`, as in timeline_replay. 0 unless the owner sets it.

  // Private.
  enum { RANGE_NO_STREAM, RANGE_AHEAD, RANGE_ENTERED, RANGE_MISSED } stage;
  struct timeline before; // Follows the stream while the range is ahead.
};

void time_range_filter_init(struct time_range_filter *filter, int64_t from, int64_t to, event_handler *handler,
                            void *context);

// An event_handler, whose context is the filter.
void time_range_filter_take(void *context, const struct event *event);

// Says that `from` has come, as any later event does. It does nothing unless the stream has begun and is before `from`.
void time_range_filter_enter(struct time_range_filter *filter);

void time_range_filter_free(struct time_range_filter *filter);
