#include "model/timeline.h"

#include <stdlib.h>

#include "model/timeline_spans.h"

void timeline_init(struct timeline *timeline, const struct timeline_observer *observer) {
  *timeline = (struct timeline){0};
  if (observer) timeline->observer = *observer;
}

static FORCE_INLINE void advance(struct timeline *timeline, int64_t time) {
  int64_t elapsed = time - timeline->now;
  timeline->now = time;
  if (timeline->holders) timeline->held += elapsed;
  if (!timeline->waiters && !timeline->other_ractor_waiters) return;

  int64_t waited = elapsed * timeline->waiters;
  int64_t waited_elsewhere = elapsed * timeline->other_ractor_waiters;
  timeline->waited += waited + waited_elsewhere;
  timeline->unattributed += waited_elsewhere;
  *(timeline->holder ? &timeline->holder->closed.caused : &timeline->unattributed) += waited;
}

void timeline_advance(struct timeline *timeline, int64_t time) {
  if (time > timeline->now) advance(timeline, time);
}

static FORCE_INLINE void add_open_slice(struct totals *totals, const struct timeline *timeline,
                                        const struct track *track) {
  int64_t open = timeline->now - track->since;
  if (track->state == STATE_RUNNING) totals->running += open;
  if (track->state == STATE_WANTS_GVL) totals->waited += open;
  if (track->state == STATE_GC) totals->gc += open;
}

struct totals timeline_track_totals(const struct timeline *timeline, const struct track *track) {
  struct totals totals = track->closed;
  add_open_slice(&totals, timeline, track);
  return totals;
}

static struct track *add_track(struct timeline *timeline, uint32_t tid) {
  struct track *track = calloc(1, sizeof *track + timeline->observer.track_extra);
  if (!track || !map_put(&timeline->tracks, tid, track)) {
    free(track);
    return NULL;
  }
  track->tid = tid;
  track->since = timeline->now;
  track->previous = timeline->last_track;
  *(track->previous ? &track->previous->next : &timeline->first_track) = track;
  timeline->last_track = track;
  return track;
}

static void remove_track(struct timeline *timeline, struct track *track) {
  *(track->previous ? &track->previous->next : &timeline->first_track) = track->next;
  *(track->next ? &track->next->previous : &timeline->last_track) = track->previous;
  map_remove(&timeline->tracks, track->tid);
  timeline->recent_track = NULL;
  text_free(&track->name);
  free(track);
}

// Counts the track in (+1) or out (-1) of the holders and waiters. While one holder is left, the XOR of all holders'
// addresses is that one's.
static FORCE_INLINE void tally(struct timeline *timeline, const struct track *track, int change) {
  if (track->state == STATE_WANTS_GVL) {
    *(track->other_ractor ? &timeline->other_ractor_waiters : &timeline->waiters) += (uint32_t)change;
  } else if (state_holds_gvl(track->state) && !track->other_ractor) {
    timeline->holders += (uint32_t)change;
    timeline->holders_xor ^= (uintptr_t)track;
    timeline->holder = timeline->holders == 1 ? (struct track *)timeline->holders_xor : NULL;
  }
}

static FORCE_INLINE void begin_slice(struct timeline *timeline, struct track *track, const struct event *event) {
  timeline_notify(timeline, track, event);
  add_open_slice(&track->closed, timeline, track);
  tally(timeline, track, -1);
  track->state = event->state.to;
  track->reason = event->state.reason;
  track->since = timeline->now;
  tally(timeline, track, +1);
}

static void change_state(struct timeline *timeline, struct track *track, const struct event *event) {
  if (event->state.to == track->state && track->state != STATE_ABSENT) return;

  bool ends = state_ends_thread(event->state.to);
  if (ends) timeline_cut_spans(timeline, track);
  begin_slice(timeline, track, event);
  if (ends) remove_track(timeline, track);
}

static void impose_state(struct timeline *timeline, struct track *track, enum state state) {
  change_state(timeline, track, &(struct event){EVENT_STATE, track->tid, timeline->now, .state.to = state});
}

static void end_all_tracks(struct timeline *timeline) {
  while (timeline->first_track) impose_state(timeline, timeline->first_track, STATE_ABSENT);
}

static void apply_to_track(struct timeline *timeline, struct track *track, const struct event *event) {
  switch (event->type) {
    case EVENT_STATE: change_state(timeline, track, event); return;
    case EVENT_SPAN_OPEN: timeline_open_span(timeline, track, &event->span); return;
    case EVENT_SPAN_CLOSE: timeline_close_span(timeline, track, &event->span); return;
    case EVENT_NAME:
      if (text_equal(track->name, event->name)) return;
      text_assign(&track->name, event->name);
      break;
    case EVENT_RACTOR:
      tally(timeline, track, -1);
      track->other_ractor = event->other_ractor;
      tally(timeline, track, +1);
      break;
    case EVENT_OS_THREAD: track->os_thread_id = event->os_thread_id; break;
    default: break;
  }
  timeline_notify(timeline, track, event);
}

static void apply_loss(struct timeline *timeline, const struct event *event) {
  timeline->lost += event->lost;
  timeline_notify(timeline, NULL, event);
  for (struct track *track = timeline->first_track, *next; track; track = next) {
    next = track->next;
    timeline_pause_spans(timeline, track);
    impose_state(timeline, track, STATE_UNKNOWN);
  }
}

static NEVER_INLINE void apply_any(struct timeline *timeline, const struct event *event) {
  struct event punctual;
  if (event->type == EVENT_BEGIN) timeline->began = timeline->now = event->time;
  if (event->time < timeline->now) {
    punctual = *event;
    punctual.time = timeline->now;
    event = &punctual;
  }
  timeline_advance(timeline, event->time);

  switch (event->type) {
    case EVENT_LOSS: apply_loss(timeline, event); break;
    case EVENT_END:
      end_all_tracks(timeline);
      timeline_notify(timeline, NULL, event);
      break;
    case EVENT_BEGIN:
    case EVENT_CHECKPOINT: timeline_notify(timeline, NULL, event); break;
    default: {
      struct track *track = timeline_track(timeline, event->tid);
      if (!track) track = add_track(timeline, event->tid);
      if (track) apply_to_track(timeline, track, event);
    }
  }
}

// Nearly every event is a known thread's change from one state to another.
void timeline_apply(struct timeline *timeline, const struct event *event) {
  struct track *track = event->type == EVENT_STATE ? timeline_track(timeline, event->tid) : NULL;
  if (track && event->time >= timeline->now && event->state.to != track->state && !state_ends_thread(event->state.to)) {
    advance(timeline, event->time);
    begin_slice(timeline, track, event);
  } else {
    apply_any(timeline, event);
  }
}

static void replay_track(const struct track *track, int64_t now, event_handler *handler, void *context) {
  uint32_t tid = track->tid;
  if (track->os_thread_id)
    handler(context, &(struct event){EVENT_OS_THREAD, tid, now, .os_thread_id = track->os_thread_id});
  if (track->state) handler(context, &(struct event){EVENT_STATE, tid, now, .state = {track->state, track->reason}});
  if (track->name.size) handler(context, &(struct event){EVENT_NAME, tid, now, .name = track->name});
  if (track->other_ractor) handler(context, &(struct event){EVENT_RACTOR, tid, now, .other_ractor = true});

  const struct span *spans[SPAN_MAX_DEPTH];
  size_t count = 0;
  for (const struct span *span = track->span; span && count < SPAN_MAX_DEPTH; span = span->outer) spans[count++] = span;
  while (count) {
    const struct span *span = spans[--count];
    struct span_change change = {span->id, span->name, buffer_text(&span->attributes)};
    handler(context, &(struct event){EVENT_SPAN_OPEN, tid, now, .span = change});
  }
}

void timeline_replay(struct timeline *timeline, uint32_t first_tid, event_handler *handler, void *context) {
  const struct track *first = timeline_track(timeline, first_tid);
  if (!first) first = timeline->first_track;

  handler(context, &(struct event){EVENT_BEGIN, first ? first->tid : 0, timeline->now});
  if (first) replay_track(first, timeline->now, handler, context);
  for (const struct track *track = timeline->first_track; track; track = track->next) {
    if (track != first) replay_track(track, timeline->now, handler, context);
  }
}

void timeline_free(struct timeline *timeline) {
  end_all_tracks(timeline);
  map_free(&timeline->tracks);
  map_free(&timeline->paused);
}
