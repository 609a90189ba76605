// What a thread did when, in bounded memory: the data behind a zoomable timeline, of a thread or of one span instance.
//
// A history is a list of segments in time order. While there is room, each is one slice. When there is not, the
// history's resolution grows, and neighbours that together last no longer than it are summed into one segment. So a
// long stall keeps its exact edges however long the trace is, and each part's total stays exact.
#pragma once

#include <stdint.h>

#include "model/enums.h"
#include "util/buffer.h"

// The time in STATE_UNKNOWN comes after the parts.
enum { SEGMENT_UNKNOWN = PART_COUNT, SEGMENT_TIMES };

// Ruby unpacks an array of these, so every member is an int64_t.
struct segment {
  int64_t from, to;
  int64_t span, location; // Ids in the summary's `strings`. 0 is none, or several. A negative span has no name yet.
  int64_t slices;         // How many were summed.
  int64_t time[SEGMENT_TIMES];
};

// All zeroes is an empty one.
struct history {
  struct buffer segments;
  int64_t resolution;
};

// `activity` is an enum span_part, or SEGMENT_UNKNOWN.
struct history_slice {
  int activity;
  uint32_t location;
  int64_t from, to;
};

// Afterwards there are at most `limit` segments, which must be 4 or more.
void history_add(struct history *history, struct history_slice slice, size_t limit);
void history_shrink(struct history *history, size_t limit);

// Of the segments that began at `since` or later, those whose span is `old_span` get `new_span`.
void history_label(struct history *history, int64_t since, int64_t old_span, int64_t new_span);

// How many segments each of so many threads may have. The most notable 128 together then have at most 32,768.
size_t history_limit(size_t threads);

static inline size_t history_count(const struct history *history) {
  return history->segments.size / sizeof(struct segment);
}

static inline void history_free(struct history *history) { buffer_free(&history->segments); }
