#include "formats/chrome/write/chrome_contention.h"

#define CATEGORY_HOLDER TEXT("holder")

// Only holds of this length are remembered for the notes on waits. Shorter ones would crowd them out.
#define SHORTEST_REMEMBERED_HOLD (200 * MICROSECOND)

static void begin_hold(struct chrome_contention *contention, struct json_output *json, const struct track *holder,
                       int64_t now) {
  if (!contention->lane_titled) json_title_lane(json, now, CATEGORY_HOLDER, 0, TEXT("GVL holder"));
  contention->lane_titled = true;
  contention->hold = (struct contended_hold){holder->tid, now, now};

  json_open_in_lane(json, 'b', now, CATEGORY_HOLDER, 0);
  JSON_PUT(json, ",\"name\":", thread_label, holder);
  JSON_PUT(json, ",\"args\":{\"tid\":", number, holder->tid);
  json_put_literal(json, "}" JSON_EVENT_END);
}

static void end_hold(struct chrome_contention *contention, struct json_output *json, int64_t now) {
  contention->last_hold = (struct contended_hold){contention->hold.tid, contention->hold.from, now};
  contention->hold.tid = 0;
  if (now - contention->last_hold.from >= SHORTEST_REMEMBERED_HOLD) {
    contention->long_holds[contention->long_hold_count++ % REMEMBERED_HOLDS] = contention->last_hold;
  }
  json_open_in_lane(json, 'e', now, CATEGORY_HOLDER, 0);
  json_put_literal(json, JSON_EVENT_END);
}

NEVER_INLINE void contention_write(struct chrome_contention *contention, struct json_output *json,
                                   const struct timeline *timeline) {
  const struct track *holder = timeline->waiters ? timeline->holder : NULL;
  if (contention->hold.tid != (holder ? holder->tid : 0)) {
    if (contention->hold.tid) end_hold(contention, json, timeline->now);
    if (holder) begin_hold(contention, json, holder, timeline->now);
  }

  if (contention->shown_waiters == timeline->waiters) return;
  contention->shown_waiters = timeline->waiters;
  json_open_timed(json, 'C', timeline->now);
  JSON_PUT(json, ",\"name\":\"GVL\",\"args\":{\"waiters\":", number, timeline->waiters);
  json_put_literal(json, "}" JSON_EVENT_END);
}

void contention_note_name(struct chrome_contention *contention, struct json_output *json, uint32_t tid, int64_t now) {
  if (tid == contention->hold.tid) end_hold(contention, json, now);
}

static int64_t overlap(const struct contended_hold *hold, int64_t since) {
  return hold->to - (hold->from > since ? hold->from : since);
}

void contention_write_note(const struct chrome_contention *contention, struct json_output *json,
                           struct timeline *timeline, const struct track *waiter) {
  const struct contended_hold *longest = &contention->last_hold;
  for (size_t i = 0; i < contention->long_hold_count && i < REMEMBERED_HOLDS; i++) {
    const struct contended_hold *hold = &contention->long_holds[i];
    if (overlap(hold, waiter->since) > overlap(longest, waiter->since)) longest = hold;
  }
  int64_t held = overlap(longest, waiter->since);
  if (waiter->other_ractor || !longest->tid || held <= 0) return;

  JSON_PUT(json, ",\"args\":{\"holder_tid\":", number, longest->tid);
  const struct track *holder = timeline_track(timeline, longest->tid);
  if (holder) JSON_PUT(json, ",\"holder\":", thread_label, holder);
  JSON_PUT(json, ",\"held_from_us\":", time, longest->to - held);
  JSON_PUT(json, ",\"held_us\":", number, held / MICROSECOND);
  json_put_literal(json, "}");
}
