// Follows one process's events, and so knows at every instant who holds the GVL, who waits, and who is to blame.
//
// Blame: while one thread of the main Ractor holds the GVL and N of them want it, the holder is charged N times the
// time. All other waiting is unattributed. So the sum of every track's `caused`, plus `unattributed`, is `waited`.
//
// It takes any stream, and shows its observer a well-formed one:
//  - a repeated state, and the close of a span that is not known, are left out;
//  - every track's last event is a change to STATE_DIED or, when the stream ends, to STATE_ABSENT;
//  - spans close innermost first and before their track ends, and every span has one close that is not a pause;
//  - EVENT_LOSS is followed by a pause of every span, and a change of every track to STATE_UNKNOWN.
//
// A timeline belongs to one thread at a time. Without memory for a track or a span, its events are skipped.
#pragma once

#include <stdalign.h>

#include "model/event.h"
#include "util/buffer.h"
#include "util/map.h"

enum {
  SPAN_MAX_DEPTH = 128,            // Deeper spans are skipped.
  SPAN_MAX_PAUSED = 16384,         // Beyond this, the span that has been paused longest is cut.
  SPAN_MAX_PAUSED_BYTES = 8 << 20, // It is also cut when paused spans' names and attributes exceed this.
  TRACK_MAX_LEASES = 64,           // Further leases are skipped.
  SPAN_MAX_ATTRIBUTES = 16 * 1024, // Bytes kept for a span; later attributes are left out.
};

// Nanoseconds. `running` does not include `gc`; `caused` includes what was caused during GC.
struct totals {
  int64_t running, waited, caused, gc;
};

// Adds to `sum` what was gained between two readings.
static inline void totals_add_growth(struct totals *sum, struct totals before, struct totals after) {
  sum->running += after.running - before.running;
  sum->waited += after.waited - before.waited;
  sum->caused += after.caused - before.caused;
  sum->gc += after.gc - before.gc;
}

struct span {
  uint64_t id;
  uint32_t tid;
  struct text name;
  struct buffer attributes;
  int64_t began;                     // When it first opened.
  bool resumed;                      // Whether it has been paused before.
  struct span *outer;                // While open.
  struct span *older, *newer;        // While paused.
  struct totals earlier;             // Summed over the times that it was open before.
  struct totals track_at_open;       // The track's totals when it last opened.
  alignas(max_align_t) char extra[]; // The observer's own, zeroed.
};

// One Ruby thread.
struct track {
  uint32_t tid, os_thread_id;
  enum state state;
  enum reason reason;
  int64_t since;
  bool other_ractor;
  struct text name;
  struct span *span; // The innermost open one.
  uint32_t span_depth;
  struct lock_change *awaited;       // What this slice waits for, or NULL.
  struct buffer leases;              // See timeline_leases.
  struct totals closed;              // Without the open slice, except that `caused` is always current.
  struct track *previous, *next;     // In order of appearance.
  alignas(max_align_t) char extra[]; // The observer's own, zeroed.
};

struct timeline_observer {
  // Called for each event once time has advanced to it. `track` is NULL for events that are not about a thread.
  // A change of state is not yet applied, so that `track` describes the slice that ends. Every other event is; and for
  // both span events `track->span` is the span in question, with its latest name and attributes. A lease
  // is still there at its return. Each lease is returned, at the latest as its thread ends or events are lost.
  void (*observe)(void *context, struct track *track, const struct event *event);
  void *context;
  size_t track_extra, span_extra;
};

struct timeline {
  int64_t began, now;
  struct track *holder; // NULL unless exactly one thread of the main Ractor holds the GVL.
  uint32_t waiters;     // In the main Ractor.
  int64_t waited, unattributed;
  int64_t held; // Nanoseconds for which some thread of the main Ractor held the GVL.
  uint64_t lost;
  struct track *first_track;
  struct span *oldest_paused;
  struct map tracks; // By tid.

  // Private.
  struct timeline_observer observer;
  struct map paused;
  size_t paused_bytes;
  struct track *last_track, *recent_track;
  struct span *newest_paused;
  uint32_t holders, other_ractor_waiters;
  uintptr_t holders_xor;
};

// `observer` is copied, and may be NULL.
void timeline_init(struct timeline *timeline, const struct timeline_observer *observer);

// An event from the past counts as happening now.
void timeline_apply(struct timeline *timeline, const struct event *event);

// Lets time pass, and charges blame for it.
void timeline_advance(struct timeline *timeline, int64_t time);

// Returns NULL before the thread's first event and after its last.
static FORCE_INLINE struct track *timeline_track(struct timeline *timeline, uint32_t tid) {
  if (!timeline->recent_track || timeline->recent_track->tid != tid) {
    timeline->recent_track = map_get(&timeline->tracks, tid);
  }
  return timeline->recent_track;
}

// Totals up to now. For a span, they cover the times when it was open, inner spans included. `track` is the one that
// the span is open on, or NULL while it is paused.
struct totals timeline_track_totals(const struct timeline *timeline, const struct track *track);
struct totals timeline_span_totals(const struct timeline *timeline, const struct track *track, const struct span *span);

// The events that began the track's leases, oldest first.
static inline struct lock_change **timeline_leases(const struct track *track) {
  return (struct lock_change **)(void *)track->leases.bytes;
}

// The index of the track's latest lease from this pool, or -1.
int timeline_find_lease(const struct track *track, uint64_t id);

// Starts a new stream at the present: EVENT_BEGIN, then every track's state, name, open spans, leases and wait. The
// track of `first_tid` comes first.
void timeline_replay(struct timeline *timeline, uint32_t first_tid, event_handler *handler, void *context);

// Ends what is still open, as EVENT_END does, so that the observer can free what it keeps in `extra`.
void timeline_free(struct timeline *timeline);
