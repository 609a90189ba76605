// What the aggregator keeps with each track and span, for its own files only.
#pragma once

#include "analysis/aggregator.h"
#include "analysis/pending_costs.h"

struct track_tally {
  bool known, hidden;
  bool other_ractor; // As of when it was last settled.
  uint32_t thread;   // Its id in the summary; 0 while there is no room for it.
  struct lane *lane; // Its row's.
  uint64_t hold;
  int64_t settled_at, caused_when_settled;
  struct bill bill;
  struct thread_figures figures;

  // For groups: the part of the slice since the innermost span changed, and the sample that stands for most of it.
  int64_t piece_began, leading_interval;
  uint32_t leading_site;
};

struct span_tally {
  struct bill bill;
  struct stall stall;
  bool crosses_seam;
  int64_t opened_at, last_open_at; // The second leaves out the instant for which a paused span opens in order to end.
  struct map groups;               // To a struct distribution, from what is known of its key.
};

static inline struct track_tally *track_tally(struct track *track) {
  return (struct track_tally *)(void *)track->extra;
}
static inline struct span_tally *span_tally(struct span *span) { return (struct span_tally *)(void *)span->extra; }

// The track's id in the summary's threads. One that found no room at first may find it once it is notable.
uint32_t aggregator_thread(struct aggregator *aggregator, struct track *track);

// ---- aggregator_spans.c

// Pays all that the span has gathered. `closing` is its last event, or NULL at a cut.
void aggregator_pay_span(struct aggregator *aggregator, struct track *track, struct span *span, bool open,
                         const struct event *closing);
void aggregator_note_stall(struct track *track, const struct event *event, uint32_t site);

// ---- aggregator_groups.c, for summaries that have groups. `span` is the innermost one up to this event.

void groups_observe(struct aggregator *aggregator, struct track *track, struct span *span, const struct event *event,
                    uint32_t site);
void groups_pay_span(struct aggregator *aggregator, struct span *span, uint32_t name, uint32_t thread);
