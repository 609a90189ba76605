// Drives a mender as the drain thread does, but on a clock that the test sets. Ticks are nanoseconds.
#pragma once

#include <stdlib.h>

#include "record/normalizer.h"

enum dialect { RUBY_3_3, RUBY_3_2 };

struct mending {
  struct ring *ring;
  struct mender *mender;
  int64_t began, now;
};

static inline struct mending mending_begin(enum dialect dialect, uint32_t capacity, event_handler *handler,
                                           void *context) {
  struct mending mending = {ring_new(capacity), mender_new(dialect == RUBY_3_2, handler, context)};
  if (!mending.ring || !mending.mender) abort();
  mending.began = mending.now = mending.mender->timeline.began;
  return mending;
}

static inline bool mending_push(struct mending *mending, struct record record, struct text payload) {
  return ring_push_payload(mending->ring, record_header(record), (uint64_t)mending->now, payload);
}

// Returns false if the mender asked to see a record again.
static inline bool mending_drain(struct mending *mending, bool patient) {
  mending->mender->scale.latest = (struct tick_anchor){(uint64_t)mending->now, mending->now};
  mending->mender->patient = patient;

  struct ring_cursor cursor = ring_cursor(mending->ring);
  for (struct ring_entry entry; ring_next(&cursor, &entry);) {
    if (mend(mending->mender, &entry, &cursor)) continue;
    ring_release(mending->ring, entry.position);
    return false;
  }
  ring_release(mending->ring, cursor.position);
  uint32_t dropped = ring_take_drops(mending->ring);
  if (dropped) mend_loss(mending->mender, dropped);
  return true;
}

static inline void mending_end(struct mending *mending) {
  mender_free(mending->mender);
  ring_free(mending->ring);
}
