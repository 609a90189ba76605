// Passes on each moment of a process only once, however many streams record it: copies of a file, a merged file and
// its inputs, or overlapping dumps of a flight recorder.
//
// A stream yields to all streams of its process that began to be read before it. What is left of it is passed on in
// pieces, each a whole stream from EVENT_BEGIN to EVENT_END:
//
//   read first      |-----|       |-----|
//   read second  |------------------------------|
//   its pieces   |--|     |-------|     |-------|
//
// Two streams are of one process if their host, boot, PID namespace and real pid agree. They are compared on the
// monotonic clock, so a pid that was reused, or kept through `exec`, overlaps nothing. A stream without a clock, as
// from the gvl-tracing gem, is known by its pid and the time of its first event.
//
// Streams that are read at once must be interleaved in time order, as those of one file are. A coverage and its filters
// belong to one thread at a time.
#pragma once

#include "formats/chrome/read/trace_reader.h"
#include "model/timeline.h"

// The extents of time that have been read. All zeroes is an empty one.
struct coverage {
  struct map by_pid; // To a list of struct extent.
};

struct overlap_filter {
  bool dropped; // Whether any of the stream was left out.

  // True while the handler takes the opening events or the EVENT_END of a piece, at an edge where another stream goes
  // on.
  bool at_seam;
  // While it takes EVENT_BEGIN: the `label` of the stream whose end this piece continues, or NO_LABEL.
  uint32_t continues;

  // Private.
  struct extent *own; // The coverage owns it.
  event_handler *handler;
  void *context;
  enum { FILTER_NEW, FILTER_ALONE, FILTER_PASSING, FILTER_DROPPING } stage;
  int64_t since;           // When the stage began, on the monotonic clock.
  struct timeline present; // Unless FILTER_ALONE.
};

#define NO_LABEL UINT32_MAX

// `coverage` must outlive the filter. Returns false when out of memory, and then needs no overlap_filter_free.
bool overlap_filter_init(struct overlap_filter *filter, struct coverage *coverage, const struct trace_process *process,
                         event_handler *handler, void *context);

// An event_handler, whose context is the filter.
void overlap_filter_take(void *context, const struct event *event);

// Gives the current piece a label, for a later stream that continues it.
void overlap_filter_label(struct overlap_filter *filter, uint32_t label);

void overlap_filter_free(struct overlap_filter *filter);

void coverage_free(struct coverage *coverage);
