// Drives a normalizer as the drain thread does, but on a clock that the test sets. Ticks are nanoseconds.
#pragma once

#include <stdlib.h>

#include "record/normalizer.h"

enum dialect { RUBY_3_3, RUBY_3_2 };

struct normalizing {
  struct ring *ring;
  struct normalizer *normalizer;
  int64_t began, now;
};

static inline struct normalizing normalizing_begin(enum dialect dialect, uint32_t capacity, event_handler *handler,
                                                   void *context) {
  struct normalizing normalizing = {ring_new(capacity), normalizer_new(dialect == RUBY_3_2, handler, context)};
  if (!normalizing.ring || !normalizing.normalizer) abort();
  normalizing.began = normalizing.now = normalizing.normalizer->timeline.began;
  return normalizing;
}

static inline bool normalizing_push(struct normalizing *normalizing, struct record record, struct text payload) {
  return ring_push_payload(normalizing->ring, record_header(record), (uint64_t)normalizing->now, payload);
}

// Returns false if the normalizer asked to see a record again.
static inline bool normalizing_drain(struct normalizing *normalizing, bool may_wait) {
  normalizing->normalizer->scale.latest = (struct cycle_anchor){(uint64_t)normalizing->now, normalizing->now};
  normalizing->normalizer->may_wait = may_wait;

  struct ring_cursor cursor = ring_cursor(normalizing->ring);
  for (struct ring_entry entry; ring_next(&cursor, &entry);) {
    if (normalize(normalizing->normalizer, &entry, &cursor)) continue;
    ring_release(normalizing->ring, entry.position);
    return false;
  }
  ring_release(normalizing->ring, cursor.position);
  uint32_t dropped = ring_take_drops(normalizing->ring);
  if (dropped) normalize_loss(normalizing->normalizer, dropped);
  return true;
}

static inline void normalizing_end(struct normalizing *normalizing) {
  normalizer_free(normalizing->normalizer);
  ring_free(normalizing->ring);
}
