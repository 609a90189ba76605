#include "formats/chrome/write/chrome_spans.h"

#include <inttypes.h>

#define LANE TEXT("span")

// Lanes with one title merge, so it includes the tid.
static void title_lane(struct chrome_rows *rows, const struct track *track, int64_t time) {
  struct fixed_string room, tid;
  fixed_string_format(&tid, " %" PRIu32, track->tid);
  struct buffer title = {0};
  buffer_append_text(&title, TEXT("Spans of "));
  buffer_append_text(&title, track_label(track, &room));
  buffer_append(&title, tid.bytes, tid.size);
  rows_title_lane(rows, time, LANE, track->tid, buffer_text(&title));
  buffer_free(&title);
}

static void close_args(struct chrome_rows *rows, struct text attributes) {
  if (attributes.size) {
    rows_literal(rows, ",\"attributes\":");
    rows_attributes(rows, attributes);
  }
  rows_literal(rows, "}" ROW_END);
}

void spans_write_open(struct chrome_rows *rows, const struct track *track, const struct event *event,
                      bool *lane_titled) {
  if (!*lane_titled) title_lane(rows, track, event->time);
  *lane_titled = true;

  rows_open_in_lane(rows, 'b', event->time, LANE, track->tid);
  rows_literal(rows, ",\"name\":");
  rows_name(rows, track->span->name);
  rows_open_thread_args(rows, track);
  rows_literal(rows, ",\"id\":");
  rows_number(rows, (int64_t)track->span->id);
  close_args(rows, event->span.attributes);
}

void spans_write_close(struct chrome_rows *rows, const struct track *track, const struct event *event) {
  rows_open_in_lane(rows, 'e', event->time, LANE, track->tid);
  rows_literal(rows, ",\"args\":{\"tid\":");
  rows_number(rows, track->tid);
  rows_literal(rows, ",\"id\":");
  rows_number(rows, (int64_t)track->span->id);
  if (event->span.end != SPAN_RETURNED) {
    rows_literal(rows, ",\"end\":");
    rows_word(rows, span_end_names[event->span.end]);
  }
  if (event->span.name.size) {
    rows_literal(rows, ",\"name\":");
    rows_name(rows, event->span.name);
  }
  close_args(rows, event->span.attributes);
}

void spans_write_mark(struct chrome_rows *rows, const struct track *track, const struct event *event) {
  rows_open_timed(rows, 'i', event->time);
  rows_literal(rows, ",\"s\":\"p\",\"cat\":\"mark\",\"name\":");
  rows_name(rows, event->mark.name);
  rows_open_thread_args(rows, track);
  close_args(rows, event->mark.attributes);
}
