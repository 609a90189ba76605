// Writes the events of locks and pools. For the eye, it also draws each wait in a lane of its thread's, with an arrow
// from the thread that ended it; a reader needs neither.
#pragma once

#include "formats/chrome/write/json_output.h"

enum { OPEN_ARROWS = 16 };

// All zeroes is a fresh one.
struct chrome_locks {
  struct arrow {
    uint64_t lock;
    int64_t id, time;
  } arrows[OPEN_ARROWS]; // The latest that has begun and not arrived, by its lock's id.
  uint32_t arrow_count, waiters;
};

// `lane_titled` is the track's own, and starts as false.
void locks_write(struct chrome_locks *locks, struct json_output *json, const struct track *track,
                 const struct event *event, bool *lane_titled);

// For a track with an `awaited`, before its slice ends.
void locks_end_wait(struct chrome_locks *locks, struct json_output *json, const struct track *track, int64_t now);
