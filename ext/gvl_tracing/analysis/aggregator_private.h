// What the aggregator keeps with each track and span, for its own files only.
#pragma once

#include "analysis/aggregator.h"
#include "analysis/pending_costs.h"

struct track_data {
  bool initialized, hidden;
  bool other_ractor;            // As of `accounted_at`.
  uint32_t thread;              // Its id in the summary; 0 while there is no room for it.
  struct activity_strip *strip; // Owned by its row in the summary.
  uint64_t hold;                // The number of its latest hold.
  int64_t accounted_at, caused_accounted;
  struct pending_costs costs;
  struct thread_stats stats;

  // For groups: the part of the slice since the innermost span changed, and the sample that stands for most of it.
  int64_t part_began, leading_interval;
  uint32_t leading_site;

  struct latency_track latency;
};

struct span_data {
  struct pending_costs costs;
  struct longest_stall stall;
  bool crosses_seam;
  int64_t opened_at, last_open_at; // `last_open_at` ignores a paused span that reopens only to end.
  struct map groups;               // To a struct distribution, from what is known of its key.
  struct latency_span latency;
};

static inline struct track_data *track_data(struct track *track) { return (struct track_data *)(void *)track->extra; }
static inline struct span_data *span_data(struct span *span) { return (struct span_data *)(void *)span->extra; }
static inline struct latency_track *latency_of(struct track *track) { return &track_data(track)->latency; }
static inline struct latency_span *latency_of_span(struct span *span) { return &span_data(span)->latency; }

// The track's id in the summary's threads. One that found no room at first may find it once it is notable.
uint32_t aggregator_thread(struct aggregator *aggregator, struct track *track);

// The same for a lock's or a pool's holder, which gets a row even if the thread filter hides it.
uint32_t aggregator_holder_thread(struct aggregator *aggregator, struct track *track);

// ---- aggregator_groups.c, for summaries that have groups. `span` is the innermost one up to this event.

void groups_observe(struct aggregator *aggregator, struct track *track, struct span *span, const struct event *event,
                    uint32_t site);
void groups_flush_span(struct aggregator *aggregator, struct span *span, uint32_t name, uint32_t thread);
