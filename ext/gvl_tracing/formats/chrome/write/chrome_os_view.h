// The optional "OS threads view": a second process, with pid 0, where each OS thread's row shows which Ruby thread
// held a GVL on it. All zeroes is an empty view.
#pragma once

#include "formats/chrome/write/chrome_rows.h"

struct chrome_os_view {
  struct map occupants; // From an OS thread's id to the `shown_on` of the track whose slice is open there.
};

void os_view_write_title(struct chrome_rows *rows);

// Call it for each change of state, before it is applied. `shown_on` is the track's own field, 0 at first.
void os_view_follow(struct chrome_os_view *view, struct chrome_rows *rows, const struct track *track,
                    const struct event *event, uint32_t *shown_on);

void os_view_free(struct chrome_os_view *view);
