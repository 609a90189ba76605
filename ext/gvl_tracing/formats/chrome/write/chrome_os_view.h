// Writes the OS threads view: a second process, where each OS thread's lane shows which Ruby thread held a GVL on it.
#pragma once

#include "formats/chrome/write/json_output.h"
#include "model/writer.h"

// All zeroes is a fresh one.
struct chrome_os_view {
  struct map occupants; // From an OS thread's id to the `shown_on` of the track whose slice is open there.
};

void os_view_write_title(struct json_output *json);

// For each change of state, before it is applied. `shown_on` is the track's own, and starts as 0.
void os_view_follow(struct chrome_os_view *view, struct json_output *json, const struct track *track,
                    const struct event *event, uint32_t *shown_on);

// See struct trace_format.
void os_view_write_part(struct buffer *part, const struct os_view_change *change, bool with_title);

static inline void os_view_free(struct chrome_os_view *view) { map_free(&view->occupants); }
