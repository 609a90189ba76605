#include "formats/chrome/write/chrome_os_view.h"

#include <inttypes.h>

void os_view_write_title(struct chrome_rows *rows) {
  rows_literal(rows,
               "{\"ph\":\"M\",\"pid\":0,\"name\":\"process_name\",\"args\":{\"name\":\"OS threads view\"}" ROW_END);
}

static void open_row(struct chrome_rows *rows, struct text phase, uint32_t os_thread_id, int64_t time) {
  rows_literal(rows, "{\"ph\":");
  rows_word(rows, phase);
  rows_literal(rows, ",\"pid\":0,\"tid\":");
  rows_number(rows, os_thread_id);
  rows_literal(rows, ",\"ts\":");
  rows_time(rows, time);
}

static void vacate(struct chrome_os_view *view, struct chrome_rows *rows, uint32_t os_thread_id, int64_t time) {
  uint32_t *shown_on = map_remove(&view->occupants, os_thread_id);
  if (!shown_on) return;
  *shown_on = 0;
  open_row(rows, TEXT("E"), os_thread_id, time);
  rows_literal(rows, ROW_END);
}

// The tid after the name keeps a thread called "running" from passing for a state.
static void occupy(struct chrome_rows *rows, const struct track *track, int64_t time) {
  struct fixed_string room, tid;
  fixed_string_format(&tid, " [%" PRIu32 "]", track->tid);
  struct buffer name = {0};
  buffer_append_text(&name, track_label(track, &room));
  buffer_append(&name, tid.bytes, tid.size);

  open_row(rows, TEXT("B"), track->os_thread_id, time);
  rows_literal(rows, ",\"name\":");
  rows_name(rows, buffer_text(&name));
  rows_literal(rows, ROW_END);
  buffer_free(&name);
}

void os_view_follow(struct chrome_os_view *view, struct chrome_rows *rows, const struct track *track,
                    const struct event *event, uint32_t *shown_on) {
  uint32_t runs_on = state_holds_gvl(event->state.to) ? track->os_thread_id : 0;
  if (runs_on == *shown_on) return;

  if (*shown_on) vacate(view, rows, *shown_on, event->time);
  if (!runs_on) return;
  vacate(view, rows, runs_on, event->time);
  if (!map_put(&view->occupants, runs_on, shown_on)) return;
  *shown_on = runs_on;
  occupy(rows, track, event->time);
}

void os_view_free(struct chrome_os_view *view) { map_free(&view->occupants); }
