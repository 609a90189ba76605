// A stretch of one process's events in compact form: about 8 bytes for a change of state, and each stack once.
//
// It opens with a snapshot of every thread and has symbols of its own, so it needs no earlier segment.
//
// Lifetime: counted references. One thread appends to it and seals it. After that any thread may read and release it.
#pragma once

#include <stdatomic.h>

#include "model/symbols.h"
#include "model/timeline.h"

struct segment {
  int64_t began;
  struct segment *newer; // Its window's.

  // Private.
  atomic_int references;
  struct buffer events;
  size_t snapshot_size;
  int64_t last_time;
  struct symbols symbols;
};

// Opens with the timeline's present. Returns the first reference, or NULL without memory.
struct segment *segment_new(struct timeline *timeline);

// The event must be no older than the last. Returns false without memory, and the segment is then of no use.
bool segment_append(struct segment *segment, const struct event *event);

// Gives back the room for more events.
void segment_seal(struct segment *segment);

// The bytes that it has taken from the heap.
size_t segment_footprint(const struct segment *segment);

// The bytes in use for what followed the snapshot.
static inline size_t segment_growth(const struct segment *segment) {
  const struct symbols *symbols = &segment->symbols;
  return segment->events.size - segment->snapshot_size + symbols->frames.keys.size + symbols->stacks.keys.size;
}

// The snapshot is EVENT_BEGIN and what timeline_replay puts after it.
void segment_replay_snapshot(const struct segment *segment, event_handler *handler, void *context);
void segment_replay_events(const struct segment *segment, event_handler *handler, void *context);

static inline void segment_retain(struct segment *segment) { atomic_fetch_add(&segment->references, 1); }
void segment_release(struct segment *segment);
