// The rows that show who made whom wait: the "GVL holder" lane, the counter of waiting threads, and the note on a long
// wait. They repeat what the state rows imply, for the eye; a reader needs none of them.
//
// Contention begins when a thread waits while another holds the GVL, and lasts until no thread waits. Nothing is
// written outside it. All zeroes is the state before the first event.
#pragma once

#include "formats/chrome/write/chrome_rows.h"

enum { CONTENTION_REMEMBERED_HOLDS = 64 };

struct contended_hold {
  uint32_t tid;
  int64_t from, to;
};

struct chrome_contention {
  bool lane_titled;
  uint32_t shown_waiters;
  struct contended_hold current; // Its `tid` is 0 when there is none.
  struct contended_hold last;
  struct contended_hold long_holds[CONTENTION_REMEMBERED_HOLDS]; // The latest, in a circle.
  size_t long_hold_count;
};

void contention_write_changes(struct chrome_contention *contention, struct chrome_rows *rows,
                              const struct timeline *timeline);

// Call it after each event has been applied.
static inline void contention_follow(struct chrome_contention *contention, struct chrome_rows *rows,
                                     const struct timeline *timeline) {
  if (contention->shown_waiters || (timeline->holder && timeline->waiters)) {
    contention_write_changes(contention, rows, timeline);
  }
}

// For the E row of a wait that ends now: writes `,"args":{...}` naming the longest hold during it, if one is known.
void contention_write_note(const struct chrome_contention *contention, struct chrome_rows *rows,
                           struct timeline *timeline, const struct track *waiter);
