#include "formats/chrome/write/chrome_contention.h"

#define LANE TEXT("holder")

// Shorter holds would crowd out the ones that explain a long wait.
#define LONG_HOLD (200 * MICROSECOND)

static void begin_hold(struct chrome_contention *contention, struct chrome_rows *rows, const struct track *holder,
                       int64_t now) {
  if (!contention->lane_titled) rows_title_lane(rows, now, LANE, 0, TEXT("GVL holder"));
  contention->lane_titled = true;
  contention->current = (struct contended_hold){holder->tid, now, now};

  struct fixed_string room;
  rows_open_in_lane(rows, 'b', now, LANE, 0);
  rows_literal(rows, ",\"name\":");
  rows_name(rows, track_label(holder, &room));
  rows_literal(rows, ",\"args\":{\"tid\":");
  rows_number(rows, holder->tid);
  rows_literal(rows, "}" ROW_END);
}

static void end_hold(struct chrome_contention *contention, struct chrome_rows *rows, int64_t now) {
  contention->last = (struct contended_hold){contention->current.tid, contention->current.from, now};
  contention->current.tid = 0;
  if (now - contention->last.from >= LONG_HOLD) {
    contention->long_holds[contention->long_hold_count++ % CONTENTION_REMEMBERED_HOLDS] = contention->last;
  }
  rows_open_in_lane(rows, 'e', now, LANE, 0);
  rows_literal(rows, ROW_END);
}

void contention_write_changes(struct chrome_contention *contention, struct chrome_rows *rows,
                              const struct timeline *timeline) {
  const struct track *holder = timeline->waiters ? timeline->holder : NULL;
  if (contention->current.tid != (holder ? holder->tid : 0)) {
    if (contention->current.tid) end_hold(contention, rows, timeline->now);
    if (holder) begin_hold(contention, rows, holder, timeline->now);
  }

  if (contention->shown_waiters == timeline->waiters) return;
  contention->shown_waiters = timeline->waiters;
  rows_open_timed(rows, 'C', timeline->now);
  rows_literal(rows, ",\"name\":\"GVL\",\"args\":{\"waiters\":");
  rows_number(rows, timeline->waiters);
  rows_literal(rows, "}" ROW_END);
}

static int64_t overlap(const struct contended_hold *hold, int64_t since) {
  return hold->to - (hold->from > since ? hold->from : since);
}

void contention_write_note(const struct chrome_contention *contention, struct chrome_rows *rows,
                           struct timeline *timeline, const struct track *waiter) {
  const struct contended_hold *longest = &contention->last;
  for (size_t i = 0; i < contention->long_hold_count && i < CONTENTION_REMEMBERED_HOLDS; i++) {
    const struct contended_hold *hold = &contention->long_holds[i];
    if (overlap(hold, waiter->since) > overlap(longest, waiter->since)) longest = hold;
  }
  int64_t held = overlap(longest, waiter->since);
  if (waiter->other_ractor || !longest->tid || held <= 0) return;

  rows_literal(rows, ",\"args\":{\"holder_tid\":");
  rows_number(rows, longest->tid);
  const struct track *holder = timeline_track(timeline, longest->tid);
  if (holder) {
    struct fixed_string room;
    rows_literal(rows, ",\"holder\":");
    rows_name(rows, track_label(holder, &room));
  }
  rows_literal(rows, ",\"held_from_us\":");
  rows_time(rows, longest->to - held);
  rows_literal(rows, ",\"held_us\":");
  rows_number(rows, held / MICROSECOND);
  rows_literal(rows, "}");
}
