// The rows for users' spans and marks. Each thread's spans have a lane of their own.
#pragma once

#include "formats/chrome/write/chrome_rows.h"

// `lane_titled` is the track's own flag, false at first.
void spans_write_open(struct chrome_rows *rows, const struct track *track, const struct event *event,
                      bool *lane_titled);
void spans_write_close(struct chrome_rows *rows, const struct track *track, const struct event *event);
void spans_write_mark(struct chrome_rows *rows, const struct track *track, const struct event *event);
