#include "sinks/flight/window.h"

#include <stdlib.h>

#include "model/time_range_filter.h"

// A segment is this share of the window, in time or in bytes. Finer ones would repeat their symbols more often.
enum { SEGMENTS = 16 };

void window_init(struct window *window, int64_t length, size_t max_bytes, size_t track_extra) {
  *window = (struct window){.length = length, .max_bytes = max_bytes};
  timeline_init(&window->timeline, &(struct timeline_observer){.track_extra = track_extra});
}

static void drop_oldest(struct window *window) {
  struct segment *oldest = window->oldest;
  window->oldest = oldest->newer;
  if (oldest == window->open) {
    window->open = NULL;
  } else {
    window->sealed_bytes -= segment_footprint(oldest);
  }
  segment_release(oldest);
}

static void drop_all(struct window *window) {
  while (window->oldest) drop_oldest(window);
}

static bool open_segment(struct window *window) {
  struct segment *segment = segment_new(&window->timeline);
  if (!segment) {
    drop_all(window);
    return false;
  }
  if (window->open) {
    segment_seal(window->open);
    window->sealed_bytes += segment_footprint(window->open);
  }
  *(window->open ? &window->open->newer : &window->oldest) = segment;
  window->open = segment;
  return true;
}

// A segment outgrows its snapshot first, so that the cost for each event stays constant with any number of threads.
static inline bool is_full(const struct window *window) {
  size_t growth = segment_growth(window->open);
  return growth >= window->max_bytes / SEGMENTS && growth >= window->open->snapshot_size;
}

size_t window_footprint(const struct window *window) {
  return window->open ? window->sealed_bytes + segment_footprint(window->open) : 0;
}

static bool is_over_budget(const struct window *window) {
  return window->oldest != window->open && window_footprint(window) > window->max_bytes;
}

bool window_take(struct window *window, const struct event *event) {
  timeline_apply(&window->timeline, event);
  if (event->type == EVENT_BEGIN) open_segment(window);
  if (event->type == EVENT_BEGIN || event->type == EVENT_CHECKPOINT || !window->open) return false;

  struct event punctual;
  if (event->time < window->timeline.now) {
    punctual = *event;
    punctual.time = window->timeline.now;
    event = &punctual;
  }
  if (!segment_append(window->open, event)) {
    drop_all(window);
  } else if (is_full(window)) {
    open_segment(window);
  }
  return is_over_budget(window);
}

bool window_trim(struct window *window, int64_t keep_from) {
  while (is_over_budget(window) && window->oldest->newer->began <= keep_from) drop_oldest(window);
  return !is_over_budget(window);
}

void window_expire(struct window *window, int64_t now, int64_t end) {
  timeline_advance(&window->timeline, now);
  const struct segment *open = window->open;
  if (!open || (segment_growth(open) && now - open->began >= window->length / SEGMENTS)) open_segment(window);
  while (window->oldest != window->open && window->oldest->newer->began <= end - window->length) drop_oldest(window);
}

int64_t window_start(const struct window *window) {
  return window->oldest ? window->oldest->began : window->timeline.now;
}

bool window_freeze(struct window *window, int64_t end, struct frozen_window *frozen) {
  if (!window->open && !open_segment(window)) return false;
  if (!open_segment(window)) return false;

  size_t count = 1;
  for (const struct segment *segment = window->oldest->newer; segment != window->open; segment = segment->newer)
    count++;
  struct segment **segments = calloc(count, sizeof(struct segment *));
  if (!segments) return false;

  int64_t from = end - window->length > window_start(window) ? end - window->length : window_start(window);
  *frozen = (struct frozen_window){from, window->timeline.now, segments, count};
  for (struct segment *segment = window->oldest; segment != window->open; segment = segment->newer) {
    segment_retain(segment);
    *segments++ = segment;
  }
  return true;
}

void window_free(struct window *window) {
  drop_all(window);
  timeline_free(&window->timeline);
}

void frozen_window_replay(struct frozen_window *frozen, event_handler *handler, void *context, const int *stop) {
  struct time_range_filter range_filter;
  time_range_filter_init(&range_filter, frozen->from, frozen->to, handler, context);
  segment_replay_snapshot(frozen->segments[0], time_range_filter_take, &range_filter);
  for (size_t i = 0; i < frozen->count && !*stop; i++) {
    segment_replay_events(frozen->segments[i], time_range_filter_take, &range_filter);
    segment_release(frozen->segments[i]);
    frozen->segments[i] = NULL;
  }
  time_range_filter_enter(&range_filter); // Even a window of no length is a whole stream.
  time_range_filter_take(&range_filter, &(struct event){EVENT_END, 0, frozen->to});
  time_range_filter_free(&range_filter);
  frozen_window_free(frozen);
}

void frozen_window_free(struct frozen_window *frozen) {
  for (size_t i = 0; i < frozen->count; i++) {
    if (frozen->segments[i]) segment_release(frozen->segments[i]);
  }
  free((void *)frozen->segments);
  frozen->segments = NULL;
  frozen->count = 0;
}
