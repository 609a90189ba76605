// Turns one process's events into a summary: threads, spans, blame and groups. It serves live data and files alike.
// It belongs to one thread at a time, and must not move.
#pragma once

#include "analysis/latency.h"
#include "analysis/native_samples.h"
#include "analysis/sites.h"
#include "analysis/span_filter.h"
#include "analysis/thread_filter.h"

// Events of threads beyond this many living ones are counted as lost.
enum { AGGREGATOR_MAX_TRACKS = 65536 };

// aggregator_init copies the texts.
struct aggregator_options {
  uint32_t number; // Tells this process from the summary's other processes, whose pids may be the same.
  uint32_t pid;
  struct text name, metadata;

  // NULL, or the only threads that count as waiting, and have states, spans and groups. Any thread can be to blame.
  // It is borrowed.
  const struct thread_filter *thread_filter;
  uint32_t filter_number; // The process's number in the filters.

  // NULL, or the only spans in which threads count as waiting. It is borrowed.
  const struct span_filter *span_filter;
};

struct aggregator {
  // Set by the caller for events that open or end the stream where another stream of the process goes on. Spans that
  // are open there add their time, but are not counted, since the other stream counts them.
  bool at_seam;

  // Private.
  struct timeline timeline;
  struct summary *summary;
  struct aggregator_options options;
  struct roots roots;
  struct process_row flushed; // The timeline's totals when this summary began, and when that was.
  int64_t gc;
  uint64_t holds, refused_events;
  uint32_t open_entries, open_groups;
  bool begun, ended;
  struct latency latency;
  struct native_samples native;

  // GC pauses whose group is not known until their sample comes.
  struct track *paused_track;
  struct buffer pauses;
};

// The summary is borrowed, and has all of this process once EVENT_END has been taken.
void aggregator_init(struct aggregator *aggregator, struct summary *summary, const struct aggregator_options *options);

// An event_handler, whose context is the aggregator.
void aggregator_take(void *context, const struct event *event);

// Completes the summary at `time`, and goes on in `next`. Time is divided at the cut, and open spans' blame goes under
// their names so far. A slice or a span counts where it ends, with its whole length. Summaries must have no groups.
void aggregator_cut(struct aggregator *aggregator, int64_t time, struct summary *next);

// Ends the stream if need be, so the summary must still be there.
void aggregator_free(struct aggregator *aggregator);
