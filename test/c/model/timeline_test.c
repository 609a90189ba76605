#include "model/timeline.h"

#include "check.h"

enum { THREADS = 5, SPAN_IDS = 12, EVENTS = 400 };

// What an observer can work out from its calls alone.
struct witness {
  struct timeline timeline;
  int64_t now, waited, caused;
  int tracks, unfinished_spans, cut_spans;
  bool ended;
};

struct track_notes {
  bool seen;
  uint32_t depth;
  uint64_t open[SPAN_MAX_DEPTH + 1];
};

static void observe_state(struct witness *witness, const struct track *track, const struct event *event) {
  CHECK(event->state.to != track->state || track->state == STATE_ABSENT);
  if (track->state == STATE_WANTS_GVL) witness->waited += event->time - track->since;
  if (event->state.to != STATE_DIED && event->state.to != STATE_ABSENT) return;
  witness->caused += track->closed.caused;
  witness->tracks--;
}

static void observe(void *context, struct track *track, const struct event *event) {
  struct witness *witness = context;
  CHECK(!witness->ended && event->time >= witness->now);
  witness->now = event->time;
  witness->ended = event->type == EVENT_END;
  if (!track) return;

  struct track_notes *notes = (struct track_notes *)(void *)track->extra;
  if (!notes->seen) witness->tracks++;
  notes->seen = true;

  if (event->type == EVENT_STATE) {
    observe_state(witness, track, event);
    if (event->state.to == STATE_DIED || event->state.to == STATE_ABSENT) CHECK_EQ(0, notes->depth);
  } else if (event->type == EVENT_SPAN_OPEN && CHECK(notes->depth <= SPAN_MAX_DEPTH)) {
    notes->open[notes->depth++] = event->span.id;
    if (!track->span->resumed) witness->unfinished_spans++;
  } else if (event->type == EVENT_SPAN_CLOSE && CHECK(notes->depth > 0)) {
    CHECK_EQ(notes->open[--notes->depth], event->span.id);
    if (event->span.end != SPAN_PAUSED) witness->unfinished_spans--;
    if (event->span.end == SPAN_CUT) witness->cut_spans++;
  }
}

static struct timeline *begin(struct witness *witness) {
  *witness = (struct witness){0};
  timeline_init(&witness->timeline, &(struct timeline_observer){observe, witness, sizeof(struct track_notes)});
  timeline_apply(&witness->timeline, &(struct event){EVENT_BEGIN});
  return &witness->timeline;
}

static void finish(struct witness *witness) {
  timeline_apply(&witness->timeline, &(struct event){EVENT_END});
  CHECK(witness->ended);
  CHECK_EQ(0, witness->tracks);
  CHECK_EQ(0, witness->unfinished_spans);
  CHECK_EQ(witness->waited, witness->timeline.waited);
  CHECK_EQ(witness->waited, witness->caused + witness->timeline.unattributed);
  timeline_free(&witness->timeline);
}

static void enter(struct timeline *timeline, int64_t time, uint32_t tid, enum state state) {
  timeline_apply(timeline, &(struct event){EVENT_STATE, tid, time, .state.to = state});
}

static void open_span(struct timeline *timeline, int64_t time, uint64_t id) {
  timeline_apply(timeline, &(struct event){EVENT_SPAN_OPEN, 1, time, .span = {id, TEXT("job")}});
}

static void pause_span(struct timeline *timeline, int64_t time, uint64_t id) {
  timeline_apply(timeline, &(struct event){EVENT_SPAN_CLOSE, 1, time, .span = {id, .end = SPAN_PAUSED}});
}

static void test_only_a_sole_holder_is_charged_and_once_for_each_waiter(void) {
  struct witness witness;
  struct timeline *timeline = begin(&witness);
  timeline_apply(timeline, &(struct event){EVENT_RACTOR, 5, .other_ractor = true});
  enter(timeline, 0, 5, STATE_WANTS_GVL);
  enter(timeline, 0, 2, STATE_WANTS_GVL);
  enter(timeline, 1, 1, STATE_RUNNING);
  enter(timeline, 11, 3, STATE_WANTS_GVL);
  enter(timeline, 61, 1, STATE_GC);
  enter(timeline, 111, 4, STATE_RUNNING);
  timeline_advance(timeline, 1111);

  struct totals totals = timeline_track_totals(timeline, timeline_track(timeline, 1));
  CHECK_EQ(10 + 2 * 100, totals.caused);
  CHECK_EQ(60, totals.running);
  CHECK_EQ(1050, totals.gc);
  CHECK_EQ(1111 + 1 + 2 * 1000, timeline->unattributed);
  CHECK_EQ(1110, timeline->held);
  finish(&witness);
}

static void test_a_span_counts_only_the_time_that_it_is_open(void) {
  struct witness witness;
  struct timeline *timeline = begin(&witness);
  enter(timeline, 0, 1, STATE_RUNNING);
  enter(timeline, 0, 2, STATE_WANTS_GVL);
  open_span(timeline, 10, 7);
  pause_span(timeline, 13, 7);
  open_span(timeline, 100, 7);
  enter(timeline, 120, 1, STATE_WANTS_GVL);
  timeline_advance(timeline, 125);

  const struct track *track = timeline_track(timeline, 1);
  struct totals totals = timeline_span_totals(timeline, track, track->span);
  CHECK_EQ(23, totals.running);
  CHECK_EQ(23, totals.caused);
  CHECK_EQ(5, totals.waited);
  finish(&witness);
}

static void test_open_and_paused_spans_are_bounded(void) {
  struct witness witness;
  struct timeline *timeline = begin(&witness);
  uint64_t id = 1;
  for (; id <= SPAN_MAX_PAUSED + 3; id++) {
    open_span(timeline, 0, id);
    pause_span(timeline, 0, id);
  }
  CHECK_EQ(3, witness.cut_spans);
  for (int i = 0; i < 2 * SPAN_MAX_DEPTH; i++) open_span(timeline, 0, id++);
  CHECK_EQ(SPAN_MAX_DEPTH, timeline_track(timeline, 1)->span_depth);
  finish(&witness);
}

static void test_paused_spans_are_bounded_in_bytes(void) {
  static const char attributes[4000];
  struct witness witness;
  struct timeline *timeline = begin(&witness);
  for (uint64_t id = 1; id <= SPAN_MAX_PAUSED; id++) {
    struct span_change change = {id, TEXT("job"), {attributes, sizeof attributes}};
    timeline_apply(timeline, &(struct event){EVENT_SPAN_OPEN, 1, .span = change});
    pause_span(timeline, 0, id);
  }
  size_t kept = (size_t)(SPAN_MAX_PAUSED - witness.cut_spans) * sizeof attributes;
  CHECK(kept <= SPAN_MAX_PAUSED_BYTES && kept > SPAN_MAX_PAUSED_BYTES / 2);
  finish(&witness);
}

// It need make no sense, and may come from the past.
static struct event any_event(int64_t now) {
  struct event event = {EVENT_STATE, 1 + (uint32_t)check_random(THREADS), now + (int64_t)check_random(1000) - 100};
  uint64_t thread_filter = check_random(50);
  if (thread_filter == 0) return (struct event){EVENT_LOSS, 0, event.time, .lost = 1};
  if (thread_filter < 3) return (struct event){EVENT_RACTOR, event.tid, event.time, .other_ractor = thread_filter == 1};
  if (thread_filter < 5) return (struct event){EVENT_NAME, event.tid, event.time, .name = {"name", thread_filter}};
  if (thread_filter < 25) {
    event.type = thread_filter < 15 ? EVENT_SPAN_OPEN : EVENT_SPAN_CLOSE;
    event.span =
        (struct span_change){check_random(SPAN_IDS), TEXT("job"), .end = (enum span_end)check_random(SPAN_END_COUNT)};
  } else {
    event.state.to = (enum state)check_random(STATE_COUNT);
  }
  return event;
}

static void apply(void *timeline, const struct event *event) { timeline_apply(timeline, event); }

static void check_replay(struct timeline *timeline) {
  static const struct track blank; // There is nothing to replay of such a track.
  struct timeline copy;
  timeline_init(&copy, NULL);
  timeline_replay(timeline, 2, apply, &copy);
  if (timeline_track(&copy, 2)) CHECK_EQ(2, copy.first_track->tid);
  CHECK_EQ(timeline->waiters, copy.waiters);
  for (const struct track *track = timeline->first_track; track; track = track->next) {
    const struct track *twin = timeline_track(&copy, track->tid);
    if (!twin) twin = &blank;
    CHECK(track->state == twin->state && track->other_ractor == twin->other_ractor &&
          text_equal(track->name, twin->name));
    CHECK_EQ(track->span_depth, twin->span_depth);
  }
  timeline_free(&copy);
}

static void test_any_stream_is_shown_well_formed_and_all_waiting_is_accounted_for(void) {
  for (int round = 0; round < 200; round++) {
    struct witness witness;
    struct timeline *timeline = begin(&witness);
    for (int i = 0; i < EVENTS; i++) {
      struct event event = any_event(timeline->now);
      timeline_apply(timeline, &event);
      if (event.type != EVENT_LOSS) continue;
      for (const struct track *track = timeline->first_track; track; track = track->next) {
        CHECK(track->state == STATE_UNKNOWN && !track->span);
      }
    }
    check_replay(timeline);
    finish(&witness);
  }
}

int main(void) {
  RUN(test_only_a_sole_holder_is_charged_and_once_for_each_waiter);
  RUN(test_a_span_counts_only_the_time_that_it_is_open);
  RUN(test_open_and_paused_spans_are_bounded);
  RUN(test_paused_spans_are_bounded_in_bytes);
  RUN(test_any_stream_is_shown_well_formed_and_all_waiting_is_accounted_for);
  return check_summary();
}
