// Where a span's time went, and who caused its waits for anything but the GVL. It observes the aggregator's timeline,
// and keeps its state beside the aggregator's (analysis/aggregator_private.h).
//
//   latency.c       divides each thread's and span's time into parts, and holds charges until their span has its name
//   lock_blame.c    blames locks by chain, and pools by lease
//   queue_blame.c   blames queue time on the requests and jobs that kept every worker thread busy
//   slowest.c       keeps the slowest span instances, with the causes of their waits, if the summary asks for them
//   histories.c     keeps what each thread and each of those instances did when, if the summary asks for that
//
// For each lock, pool or queue, its waiters' time is at least its holders' time. The rest has no known cause.
#pragma once

#include "analysis/summary.h"
#include "model/served.h"

struct aggregator;

// A lock's holder is known only at its release, and what it did is wanted from when the waiting began or the lock was
// last released. So each thread remembers its latest slices in which such a moment fell.
enum { REMEMBERED_SLICES = 32 };

struct remembered_slice {
  enum span_part part;
  int64_t from, to;
  struct parts before;
};

struct latency_track {
  struct parts parts;              // Without the open slice.
  struct remembered_slice *slices; // A circle, or NULL.
  size_t slice_count;
  uint32_t chosen_spans; // Open ones that the span filter has.

  // lock_blame.c's.
  struct contention *contention; // That it counts in as a waiter, or NULL.
  int64_t waiting_since;         // As far as it has not been charged.
  int64_t unexplained_since;     // As far as it has no cause in slowest.c.
  bool wait_was_counted;         // One wait for a pool may be several sleeps.
  int64_t wait_so_far;           // In those.
  struct buffer leases;          // Of struct lease, in the order of the track's own.

  // queue_blame.c's.
  bool is_worker, is_free;
  struct span *occupant; // The outermost open request or job.

  bool blocked_loop;    // At its last sample.
  size_t waiter_number; // slowest.c's: its place among the waiters for the GVL, from 1; or 0.

  // histories.c's.
  bool recorded;
  uint32_t leading_location;
  int64_t recorded_until, location_lead;
};

struct latency_span {
  enum span_role role;
  bool chosen, has_queue_time;
  int64_t queued;
  struct parts parts, track_at_open;
  struct buffer charges; // Of struct pending_charge.

  // queue_blame.c's, while it is an occupant.
  double share_at_open;
  int64_t queue_caused;

  // slowest.c's.
  struct buffer causes; // Of struct cause.
  uint32_t name_in_causes;
  int64_t named_at;
  struct history history; // histories.c fills it.
};

struct latency {
  struct map contentions; // By the lock's or pool's id.
  uint32_t contended_locks;
  int64_t latest_lock_since; // See struct remembered_slice.
  struct workers *workers;   // NULL until there has been a request or a job.
  struct buffer waiters;     // The tracks that want the GVL, if there are slowest instances to explain.
  int64_t gvl_explained_until;
  struct service service;      // Since the last cut.
  struct buffer early_charges; // For blocking the event loop before any request or job.
};

// The aggregator calls these after its own accounting. `site` is a sample's.
void latency_observe_state(struct aggregator *aggregator, struct track *track, const struct event *event);
void latency_observe_span(struct aggregator *aggregator, struct track *track, const struct event *event);
void latency_observe_sample(struct aggregator *aggregator, struct track *track, const struct event *event,
                            uint32_t site);

// Adds to `row` and charges what the span has gathered, under `name`. `closing` is its last event, or NULL at a cut.
void latency_flush_span(struct aggregator *aggregator, struct track *track, struct span *span, uint32_t name,
                        const struct event *closing, struct span_row *row);

// Before the spans are flushed at a cut, and at the end.
void latency_cut(struct aggregator *aggregator);

void latency_free(struct latency *latency);

// ---- For the files above.

// Whether the track's waiting counts, as far as the filters go.
bool latency_is_victim(const struct aggregator *aggregator, struct track *track);

enum span_part part_of(const struct track *track);
struct parts latency_parts_now(const struct aggregator *aggregator, struct track *track);

// The id of a lock's name or of a location, as a report shows it.
uint32_t latency_add_place(struct aggregator *aggregator, struct text place);

// `span` may be NULL. The key's own `span` is ignored.
void latency_charge(struct aggregator *aggregator, struct span *span, struct wait_key key, const struct wait_row *row);
