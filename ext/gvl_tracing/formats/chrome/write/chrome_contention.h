// Writes the "GVL holder" lane, the counter of waiting threads, and the note on a long wait.
//
// These repeat what the states imply, for the eye; a reader needs none of them. Contention begins when a thread waits
// while another holds the GVL, and lasts until no thread waits. Nothing is written outside it.
#pragma once

#include "formats/chrome/write/json_output.h"

// A wait of this length gets a note that leads to the holder.
#define LONG_WAIT MILLISECOND

enum { REMEMBERED_HOLDS = 64 };

struct contended_hold {
  uint32_t tid;
  int64_t from, to;
};

// All zeroes is a fresh one.
struct chrome_contention {
  bool lane_titled;
  uint32_t shown_waiters;
  struct contended_hold hold, last_hold;              // The `tid` of `hold` is 0 when there is none.
  struct contended_hold long_holds[REMEMBERED_HOLDS]; // The latest, in a circle.
  size_t long_hold_count;
};

void contention_write(struct chrome_contention *contention, struct json_output *json, const struct timeline *timeline);

// For each event, after it is applied.
static inline void contention_follow(struct chrome_contention *contention, struct json_output *json,
                                     const struct timeline *timeline) {
  if (contention->shown_waiters || (timeline->holder && timeline->waiters))
    contention_write(contention, json, timeline);
}

// If the renamed thread is the holder, its hold goes on in a new slice, under the new name.
void contention_note_name(struct chrome_contention *contention, struct json_output *json, uint32_t tid, int64_t now);

// For the E event of a wait that ends now: writes `,"args":{...}` naming the longest hold during it, if one is known.
void contention_write_note(const struct chrome_contention *contention, struct json_output *json,
                           struct timeline *timeline, const struct track *waiter);
