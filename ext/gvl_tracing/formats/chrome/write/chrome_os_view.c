#include "formats/chrome/write/chrome_os_view.h"

void os_view_write_title(struct json_output *json) {
  json_put_literal(
      json, "{\"ph\":\"M\",\"pid\":0,\"name\":\"process_name\",\"args\":{\"name\":\"OS threads view\"}" JSON_EVENT_END);
}

static void write_change(struct json_output *json, const struct os_view_change *change) {
  buffer_append_text(json->out, change->begins ? TEXT("{\"ph\":\"B\"") : TEXT("{\"ph\":\"E\""));
  JSON_PUT(json, ",\"pid\":0,\"tid\":", number, change->os_thread_id);
  JSON_PUT(json, ",\"ts\":", time, change->time);
  if (change->begins) JSON_PUT(json, ",\"name\":", name, change->name);
  json_put_literal(json, JSON_EVENT_END);
}

static void vacate(struct chrome_os_view *view, struct json_output *json, uint32_t os_thread_id, int64_t time) {
  uint32_t *shown_on = map_remove(&view->occupants, os_thread_id);
  if (!shown_on) return;
  *shown_on = 0;
  write_change(json, &(struct os_view_change){time, os_thread_id});
}

NEVER_INLINE void os_view_follow(struct chrome_os_view *view, struct json_output *json, const struct track *track,
                                 const struct event *event, uint32_t *shown_on) {
  uint32_t runs_on = state_holds_gvl(event->state.to) ? track->os_thread_id : 0;
  if (runs_on == *shown_on) return;

  if (*shown_on) vacate(view, json, *shown_on, event->time);
  if (!runs_on) return;
  vacate(view, json, runs_on, event->time);
  if (!map_put(&view->occupants, runs_on, shown_on)) return;
  *shown_on = runs_on;

  // The tid after the name keeps a thread called "running" from passing for a state.
  struct buffer name = {0};
  append_label_and_tid(&name, track, " [", "]");
  write_change(json, &(struct os_view_change){event->time, runs_on, true, buffer_text(&name)});
  buffer_free(&name);
}

void os_view_write_part(struct buffer *part, const struct os_view_change *change, bool with_title) {
  struct json_output json = {.out = part};
  if (with_title) os_view_write_title(&json);
  write_change(&json, change);
  json_output_free(&json);
}
