#include "formats/chrome/write/chrome_locks.h"

enum { ARROW_BITS = 28 }; // With a pid above them, an arrow's id is unique in a merged file, and exact as a double.

void locks_write(struct chrome_locks *locks, struct json_output *json, const struct track *track,
                 const struct event *event) {
  const struct lock_change *change = &event->lock;
  if (change->action == LOCK_RELEASES || change->action == LOCK_RETURNS) {
    locks->releases[change->id % REMEMBERED_RELEASES] = (struct release){change->id, track->tid, event->time};
  }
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

static void open_on_thread(struct json_output *json, char phase, uint32_t tid, int64_t time) {
  json_open(json, phase);
  JSON_PUT(json, ",\"tid\":", number, tid);
  JSON_PUT(json, ",\"ts\":", time, time);
}

static void draw_arrow(struct chrome_locks *locks, struct json_output *json, const struct release *from, uint32_t to,
                       int64_t arrival) {
  int64_t id = (int64_t)json->pid << ARROW_BITS | ++locks->arrows % (1U << ARROW_BITS);
  open_on_thread(json, 's', from->tid, from->time < arrival ? from->time : arrival);
  JSON_PUT(json, ",\"cat\":\"wait\",\"name\":\"wakes\",\"id\":", number, id);
  json_put_literal(json, JSON_EVENT_END);
  open_on_thread(json, 'f', to, arrival);
  JSON_PUT(json, ",\"cat\":\"wait\",\"name\":\"wakes\",\"id\":", number, id);
  json_put_literal(json, ",\"bp\":\"e\"" JSON_EVENT_END);
}

// Perfetto colours a slice by its name. It is a little shorter than its state, so that the two nest in any order.
void locks_draw_wait(struct chrome_locks *locks, struct json_output *json, const struct track *track, int64_t now) {
  const struct lock_change *awaited = track->awaited;
  if (!awaited && track->reason != REASON_IO && track->reason != REASON_C_CALL) return;

  int64_t began = track->since + MICROSECOND, length = (now - began) / MICROSECOND - 1;
  open_on_thread(json, 'X', track->tid, began);
  JSON_PUT(json, ",\"dur\":", number, length);
  JSON_PUT(json, ",\"cat\":\"wait\",\"name\":", quoted,
           !awaited                     ? TEXT("I/O")
           : awaited->kind == LOCK_POOL ? TEXT("pool")
                                        : TEXT("lock"));
  if (awaited) {
    JSON_PUT(json, ",\"args\":{\"name\":", name, awaited->name);
    JSON_PUT(json, ",\"kind\":", quoted, lock_kind_names[awaited->kind]);
    JSON_PUT(json, ",\"location\":", name, awaited->location);
    json_put_literal(json, "}");
  }
  json_put_literal(json, JSON_EVENT_END);

  const struct release *last = awaited ? &locks->releases[awaited->id % REMEMBERED_RELEASES] : NULL;
  if (last && last->id == awaited->id && last->time > track->since) {
    draw_arrow(locks, json, last, track->tid, began + (length - 1) * MICROSECOND);
  }
}
