#include "formats/chrome/write/chrome_locks.h"

#define CATEGORY_WAIT TEXT("wait")

enum { ARROW_BITS = 28 }; // With a pid above them, an arrow's id is unique in a merged file, and exact as a double.

static void write_change(struct json_output *json, const struct track *track, const struct event *event) {
  const struct lock_change *change = &event->lock;
  json_open_timed(json, 'i', event->time);
  JSON_PUT(json, ",\"s\":\"p\",\"cat\":\"lock\",\"name\":", quoted, lock_action_names[change->action]);
  JSON_PUT(json, ",\"args\":{\"tid\":", number, track->tid);
  JSON_PUT(json, ",\"id\":", number, (int64_t)change->id);
  if (change->name.size) JSON_PUT(json, ",\"name\":", name, change->name);
  if (change->kind) JSON_PUT(json, ",\"kind\":", quoted, lock_kind_names[change->kind]);
  if (change->location.size) JSON_PUT(json, ",\"location\":", name, change->location);
  if (change->size) JSON_PUT(json, ",\"size\":", number, change->size);
  if (change->action == LOCK_RETURNS && change->used >= 0) JSON_PUT(json, ",\"used_ns\":", number, change->used);
  json_put_literal(json, "}" JSON_EVENT_END);
}

// Perfetto colours a slice by its name. It merges lanes that have the same title, so the title includes the tid.
static void begin_wait(struct json_output *json, const struct track *track, int64_t time, bool *lane_titled) {
  if (!*lane_titled) {
    struct buffer title = {0};
    buffer_append_text(&title, TEXT("Lock waits of "));
    append_label_and_tid(&title, track, " ", "");
    json_title_lane(json, time, CATEGORY_WAIT, track->tid, buffer_text(&title));
    buffer_free(&title);
  }
  *lane_titled = true;

  json_open_in_lane(json, 'b', time, CATEGORY_WAIT, track->tid);
  JSON_PUT(json, ",\"name\":", quoted, lock_kind_names[track->awaited->kind]);
  JSON_PUT(json, ",\"args\":{\"tid\":", number, track->tid);
  JSON_PUT(json, ",\"name\":", name, track->awaited->name);
  JSON_PUT(json, ",\"location\":", name, track->awaited->location);
  json_put_literal(json, "}" JSON_EVENT_END);
}

// Each end attaches to the state that its thread is in.
static void write_arrow_end(struct json_output *json, char phase, uint32_t tid, int64_t time, int64_t id) {
  json_open(json, phase);
  JSON_PUT(json, ",\"tid\":", number, tid);
  JSON_PUT(json, ",\"ts\":", time, time);
  JSON_PUT(json, ",\"cat\":\"wait\",\"name\":\"wakes\",\"id\":", number, id);
  if (phase == 'f') json_put_literal(json, ",\"bp\":\"e\"");
  json_put_literal(json, JSON_EVENT_END);
}

void locks_write(struct chrome_locks *locks, struct json_output *json, const struct track *track,
                 const struct event *event, bool *lane_titled) {
  const struct lock_change *change = &event->lock;
  write_change(json, track, event);
  if (change->action == LOCK_WAITS) {
    locks->waiters++;
    begin_wait(json, track, event->time, lane_titled);
  } else if (change->action != LOCK_LEASES && locks->waiters && state_holds_gvl(track->state)) {
    int64_t id = (int64_t)json->pid << ARROW_BITS | ++locks->arrow_count % (1U << ARROW_BITS);
    locks->arrows[change->id % OPEN_ARROWS] = (struct arrow){change->id, id, event->time};
    write_arrow_end(json, 's', track->tid, event->time, id);
  }
}

void locks_end_wait(struct chrome_locks *locks, struct json_output *json, const struct track *track, int64_t now) {
  struct arrow *arrow = &locks->arrows[track->awaited->id % OPEN_ARROWS];
  if (arrow->id && arrow->lock == track->awaited->id && arrow->time >= track->since) {
    write_arrow_end(json, 'f', track->tid, now, arrow->id);
    arrow->id = 0;
  }
  locks->waiters--;
  json_open_in_lane(json, 'e', now, CATEGORY_WAIT, track->tid);
  json_put_literal(json, JSON_EVENT_END);
}
