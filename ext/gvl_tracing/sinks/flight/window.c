#include "sinks/flight/window.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "model/symbols.h"
#include "model/time_range_filter.h"

// A segment is this share of the window, in time or in bytes. Finer ones would repeat their symbols more often.
enum { SEGMENTS = 16 };

// A stretch of the stream, encoded. It opens with a snapshot of every thread and has symbols of its own, so it needs no
// earlier segment. One thread appends to it and seals it; after that, any thread may read it and release its reference.
struct segment {
  atomic_int references;
  struct segment *newer;
  int64_t began, last_time;
  struct buffer events;
  size_t snapshot_size; // The first bytes of `events`: what timeline_replay gave at `began`.
  struct symbols symbols;
};

// Running out of memory shows in `events.failed`.
static FORCE_INLINE void segment_append(void *context, const struct event *event) {
  struct segment *segment = context;
  event_encode(&segment->events, event, segment->last_time, &segment->symbols);
  segment->last_time = event->time;
}

// The snapshot takes no time, so times count from `began` whether `offset` is 0 or `snapshot_size`.
static void segment_replay(const struct segment *segment, size_t offset, struct time_range_filter *filter) {
  struct frame room[STACK_MAX_DEPTH];
  struct event event = {.time = segment->began};
  for (const char *at = segment->events.bytes + offset; at < segment->events.bytes + segment->events.size;) {
    at = event_decode(at, &event, event.time, &segment->symbols, room);
    time_range_filter_take(filter, &event);
  }
}

static void segment_release(struct segment *segment) {
  if (atomic_fetch_sub(&segment->references, 1) != 1) return;
  buffer_free(&segment->events);
  symbols_clear(&segment->symbols);
  free(segment);
}

// Returns NULL without memory.
static struct segment *segment_new(struct timeline *timeline) {
  struct segment *segment = malloc(sizeof *segment);
  if (!segment) return NULL;

  *segment = (struct segment){.began = timeline->now, .references = 1, .last_time = timeline->now};
  symbols_init(&segment->symbols, SIZE_MAX);
  timeline_replay(timeline, 0, segment_append, segment);
  segment->snapshot_size = segment->events.size;
  if (!segment->events.failed) return segment;

  segment_release(segment);
  return NULL;
}

static void shrink(struct buffer *buffer) {
  char *bytes = buffer->size ? realloc(buffer->bytes, buffer->size) : NULL;
  if (bytes) *buffer = (struct buffer){bytes, buffer->size, buffer->size};
}

// Gives back the room for more events.
static void segment_seal(struct segment *segment) {
  shrink(&segment->events);
  shrink(&segment->symbols.frames.keys);
  shrink(&segment->symbols.stacks.keys);
  symbols_trim(&segment->symbols);
}

static size_t footprint_of(const struct intern *table) {
  return table->keys.capacity + table->entries.capacity + table->index_capacity * sizeof *table->index;
}

// The bytes that it has taken from the heap.
static size_t segment_footprint(const struct segment *segment) {
  const struct symbols *symbols = &segment->symbols;
  return sizeof *segment + segment->events.capacity + symbols->scratch.capacity + footprint_of(&symbols->frames) +
         footprint_of(&symbols->stacks);
}

// The bytes in use for what followed the snapshot.
static inline size_t segment_growth(const struct segment *segment) {
  const struct symbols *symbols = &segment->symbols;
  return segment->events.size - segment->snapshot_size + symbols->frames.keys.size + symbols->stacks.keys.size;
}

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

  struct event clamped;
  if (event->time < window->timeline.now) {
    clamped = *event;
    clamped.time = window->timeline.now;
    event = &clamped;
  }
  segment_append(window->open, event);
  if (window->open->events.failed) {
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
    segment->references++;
    *segments++ = segment;
  }
  return true;
}

void window_free(struct window *window) {
  drop_all(window);
  timeline_free(&window->timeline);
}

void frozen_window_replay(struct frozen_window *frozen, event_handler *handler, void *context, const int *stop) {
  struct time_range_filter filter;
  time_range_filter_init(&filter, frozen->from, frozen->to, handler, context);
  for (size_t i = 0; i < frozen->count && (i == 0 || !*stop); i++) {
    segment_replay(frozen->segments[i], i == 0 ? 0 : frozen->segments[i]->snapshot_size, &filter);
    segment_release(frozen->segments[i]);
    frozen->segments[i] = NULL;
  }
  time_range_filter_enter(&filter); // Even a window of no length is a whole stream.
  time_range_filter_take(&filter, &(struct event){EVENT_END, 0, frozen->to});
  time_range_filter_free(&filter);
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
