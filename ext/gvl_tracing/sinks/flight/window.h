// The recent past of one process, within a budget of memory.
//
// It is a chain of blocks. Each opens with every thread's state, so dropping the oldest leaves a whole stream. The
// newest is never dropped: a budget too small for a few openings is exceeded. Without memory, the window starts afresh.
//
// A window belongs to one thread at a time. So does a frozen window, which shares nothing that can change.
#pragma once

#include "model/timeline.h"

struct window {
  struct timeline timeline; // The present.

  // Private.
  int64_t length;
  size_t max_bytes, sealed_bytes;
  struct block *oldest, *open;
};

struct frozen_window {
  int64_t from, to;

  // Private.
  struct block **blocks;
  size_t count;
};

// `length` is in nanoseconds. Each of the timeline's tracks gets `track_extra` bytes for the caller.
void window_init(struct window *window, int64_t length, size_t max_bytes, size_t track_extra);

// Takes any event of a stream but EVENT_END. Returns whether the window is now over its budget, and needs window_trim.
bool window_take(struct window *window, const struct event *event);

// Drops the oldest until the budget is met, but nothing from `keep_from` on. Returns whether it is met.
bool window_trim(struct window *window, int64_t keep_from);

// Lets time pass until `now`, and drops what is no longer needed for a window that ends at `end`.
void window_expire(struct window *window, int64_t now, int64_t end);

// The earliest time that it can still replay.
int64_t window_start(const struct window *window);

size_t window_footprint(const struct window *window);

// Takes the time from `length` before `end` up to the present, without copying it. Returns false without memory.
bool window_freeze(struct window *window, int64_t end, struct frozen_window *frozen);

void window_free(struct window *window);

// Gives the handler a whole stream, from EVENT_BEGIN at `from` to EVENT_END at `to`, and frees the past as it goes.
// Once `*stop` is not 0, the rest is left out.
void frozen_window_replay(struct frozen_window *frozen, event_handler *handler, void *context, const int *stop);

// It may be repeated, and a zeroed one needs none.
void frozen_window_free(struct frozen_window *frozen);
