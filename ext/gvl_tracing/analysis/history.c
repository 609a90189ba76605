#include "analysis/history.h"

enum { MOST_FOR_ONE = 4096, THREADS_SHOWN = 128, MOST_SHOWN = 32768, MOST_FOR_ALL = 262144, FINEST_RESOLUTION = 1000 };

static size_t smaller(size_t a, size_t b) { return a < b ? a : b; }

size_t history_limit(size_t threads) {
  if (threads <= MOST_SHOWN / MOST_FOR_ONE) return MOST_FOR_ONE;
  return smaller(MOST_SHOWN / smaller(threads, THREADS_SHOWN), MOST_FOR_ALL / threads);
}

static struct segment *segments_of(const struct history *history) {
  return (struct segment *)(void *)history->segments.bytes;
}

static void absorb(struct segment *into, const struct segment *next) {
  if (next->to > into->to) into->to = next->to;
  if (next->span != into->span) into->span = 0;
  if (next->location != into->location) into->location = 0;
  into->slices += next->slices;
  for (int i = 0; i < SEGMENT_TIMES; i++) into->time[i] += next->time[i];
}

static void coarsen(struct history *history) {
  int64_t before = history->resolution;
  history->resolution = before > INT64_MAX / 2 ? INT64_MAX : before + before / 4 + FINEST_RESOLUTION;

  struct segment *last = segments_of(history);
  for (struct segment *next = last + 1, *end = last + history_count(history); next < end; next++) {
    if (next->to - last->from <= history->resolution) {
      absorb(last, next);
    } else {
      *++last = *next;
    }
  }
  history->segments.size = (size_t)(last + 1 - segments_of(history)) * sizeof *last;
}

void history_shrink(struct history *history, size_t limit) {
  while (history_count(history) > limit) coarsen(history);
}

void history_add(struct history *history, struct history_slice slice, size_t limit) {
  if (slice.to <= slice.from) return;

  struct segment segment = {slice.from, slice.to, .location = slice.location, .slices = 1};
  segment.time[slice.activity] = slice.to - slice.from;
  size_t count = history_count(history);
  if (count && slice.to - segments_of(history)[count - 1].from <= history->resolution) {
    absorb(&segments_of(history)[count - 1], &segment);
    return;
  }
  buffer_append(&history->segments, &segment, sizeof segment);
  if (count >= limit) history_shrink(history, limit - limit / 4);
}

void history_label(struct history *history, int64_t since, int64_t old_span, int64_t new_span) {
  struct segment *segments = segments_of(history);
  for (size_t count = history_count(history); count && segments[count - 1].from >= since; count--) {
    if (segments[count - 1].span == old_span) segments[count - 1].span = new_span;
  }
}
