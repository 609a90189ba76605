// Turns one process's events into span instances: each span as it ends, with what its thread did meanwhile.
// A collector belongs to one thread at a time, and must not move.
#pragma once

#include "model/timeline.h"

// The most slices for one span, and for all the unfinished spans of a process. A span that needs more has none.
enum { SPAN_MAX_SLICES = 1 << 16, PROCESS_MAX_SLICES = 1 << 20 };

// Never empty. A wait for the GVL is divided wherever the holder changes.
struct state_slice {
  enum state state;
  enum reason reason;
  uint32_t holder; // For STATE_WANTS_GVL, the tid that held the GVL. Otherwise, and if nobody is known to have, 0.
  int64_t from, to;
};

// It borrows all that it points to, for the length of the call that delivers it.
struct span_instance {
  const struct span *span;
  const struct track *track;
  int64_t ended;
  enum span_end end;
  struct totals totals;
  const struct buffer *slices; // Of struct state_slice, for the times when it was not paused. NULL past a limit.
};

typedef void span_handler(void *context, const struct span_instance *instance);

// The caller gives the events to timeline_apply(&collector->timeline). All else is private.
struct span_collector {
  struct timeline timeline;
  span_handler *handler;
  void *context;
  struct map waiters; // The tracks that want the GVL, by tid.
  size_t slice_count;
};

void span_collector_init(struct span_collector *collector, span_handler *handler, void *context);

// Spans that are still open go to the handler, as cut.
void span_collector_free(struct span_collector *collector);
