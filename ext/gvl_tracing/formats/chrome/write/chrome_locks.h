// Writes the events of locks and pools, and draws long waits for them and for I/O.
#pragma once

#include "formats/chrome/write/json_output.h"

enum { REMEMBERED_RELEASES = 16 };

// All zeroes is a fresh one.
struct chrome_locks {
  struct release {
    uint64_t id;
    uint32_t tid;
    int64_t time;
  } releases[REMEMBERED_RELEASES]; // The latest of each lock or pool, by its id.
  uint32_t arrows;
};

void locks_write(struct chrome_locks *locks, struct json_output *json, const struct track *track,
                 const struct event *event);

// For a slice of STATE_WAITING that ends now. If it is a wait for a lock, a pool or I/O, this draws a slice inside it
// that says so, and an arrow from the thread that ended the wait. They are for the eye; a reader needs neither.
void locks_draw_wait(struct chrome_locks *locks, struct json_output *json, const struct track *track, int64_t now);
