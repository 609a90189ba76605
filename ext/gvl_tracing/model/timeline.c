#include "model/timeline.h"

#include <stdlib.h>

static inline void notify(struct timeline *timeline, struct track *track, const struct event *event) {
  if (timeline->observer.observe) timeline->observer.observe(timeline->observer.context, track, event);
}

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

// ---- Spans

struct totals timeline_span_totals(const struct timeline *timeline, const struct track *track,
                                   const struct span *span) {
  struct totals sum = span->earlier;
  if (track) totals_add_growth(&sum, span->track_at_open, timeline_track_totals(timeline, track));
  return sum;
}

static void revise_and_notify(struct timeline *timeline, struct track *track, enum event_type type,
                              const struct span_change *change) {
  struct span *span = track->span;
  if (change->name.size) text_assign(&span->name, change->name);
  if (change->attributes.size && span->attributes.size + change->attributes.size <= SPAN_MAX_ATTRIBUTES) {
    buffer_append_text(&span->attributes, change->attributes);
  }
  notify(timeline, track, &(struct event){type, track->tid, timeline->now, .span = *change});
}

static void push(struct timeline *timeline, struct track *track, struct span *span, const struct span_change *change) {
  span->tid = track->tid;
  span->outer = track->span;
  span->track_at_open = timeline_track_totals(timeline, track);
  track->span = span;
  track->span_depth++;
  revise_and_notify(timeline, track, EVENT_SPAN_OPEN, change);
}

// The sum stays the same while the span is paused, so `paused_bytes` loses what it gained.
static size_t text_bytes_of(const struct span *span) { return span->name.size + span->attributes.capacity; }

static bool park(struct timeline *timeline, struct span *span) {
  if (map_get(&timeline->paused, span->id) || !map_put(&timeline->paused, span->id, span)) return false;

  span->older = timeline->newest_paused;
  span->newer = NULL;
  *(span->older ? &span->older->newer : &timeline->oldest_paused) = span;
  timeline->newest_paused = span;
  return true;
}

static struct span *unpark(struct timeline *timeline, uint64_t id) {
  struct span *span = map_remove(&timeline->paused, id);
  if (!span) return NULL;

  *(span->older ? &span->older->newer : &timeline->oldest_paused) = span->newer;
  *(span->newer ? &span->newer->older : &timeline->newest_paused) = span->older;
  timeline->paused_bytes -= text_bytes_of(span);
  span->resumed = true;
  return span;
}

static void pop(struct timeline *timeline, struct track *track, struct span_change change) {
  struct span *span = track->span;
  change.id = span->id;
  if (change.end == SPAN_PAUSED && !park(timeline, span)) change.end = SPAN_CUT;
  revise_and_notify(timeline, track, EVENT_SPAN_CLOSE, &change);

  span->earlier = timeline_span_totals(timeline, track, span);
  track->span = span->outer;
  track->span_depth--;
  if (change.end == SPAN_PAUSED) {
    timeline->paused_bytes += text_bytes_of(span);
    return;
  }

  text_free(&span->name);
  buffer_free(&span->attributes);
  free(span);
}

// A paused span opens for an instant in order to end, so that observers see only balanced pairs.
static void end_paused(struct timeline *timeline, struct track *track, const struct span_change *change) {
  struct span *span = unpark(timeline, change->id);
  if (!span) return;

  push(timeline, track, span, &(struct span_change){.id = change->id, .name = change->name});
  pop(timeline, track, *change);
}

// A span's track outlives it, so the look-up cannot fail.
static void limit_paused(struct timeline *timeline) {
  while (timeline->paused.count > SPAN_MAX_PAUSED || timeline->paused_bytes > SPAN_MAX_PAUSED_BYTES) {
    const struct span *oldest = timeline->oldest_paused;
    end_paused(timeline, timeline_track(timeline, oldest->tid), &(struct span_change){oldest->id, .end = SPAN_CUT});
  }
}

static void open_span(struct timeline *timeline, struct track *track, const struct span_change *change) {
  if (track->span_depth >= SPAN_MAX_DEPTH) return;

  struct span *span = unpark(timeline, change->id);
  if (!span) {
    span = calloc(1, sizeof *span + timeline->observer.span_extra);
    if (!span) return;
    span->id = change->id;
    span->began = timeline->now;
  }
  if (!change->name.size) text_assign(&span->name, TEXT(""));
  push(timeline, track, span, change);
}

static void close_span(struct timeline *timeline, struct track *track, const struct span_change *change) {
  const struct span *open = track->span;
  while (open && open->id != change->id) open = open->outer;

  if (open) {
    while (track->span != open) pop(timeline, track, (struct span_change){.end = SPAN_PAUSED});
    pop(timeline, track, *change);
    limit_paused(timeline);
  } else if (change->end != SPAN_PAUSED) {
    end_paused(timeline, track, change);
  }
}

static void pause_spans(struct timeline *timeline, struct track *track) {
  while (track->span) pop(timeline, track, (struct span_change){.end = SPAN_PAUSED});
  limit_paused(timeline);
}

// Cuts the track's spans, open or paused.
static void cut_spans(struct timeline *timeline, struct track *track) {
  while (track->span) pop(timeline, track, (struct span_change){.end = SPAN_CUT});

  for (const struct span *span = timeline->oldest_paused, *newer; span; span = newer) {
    newer = span->newer;
    if (span->tid == track->tid) end_paused(timeline, track, &(struct span_change){span->id, .end = SPAN_CUT});
  }
}

// ---- Locks and pools

// One allocation, texts included. Returns NULL without memory.
static struct lock_change *copy_of(const struct lock_change *change) {
  struct lock_change *copy = malloc(sizeof *copy + change->name.size + change->location.size);
  if (!copy) return NULL;

  char *name = (char *)(copy + 1), *location = name + change->name.size;
  if (change->name.size) memcpy(name, change->name.bytes, change->name.size);
  if (change->location.size) memcpy(location, change->location.bytes, change->location.size);
  *copy = *change;
  copy->name.bytes = name;
  copy->location.bytes = location;
  return copy;
}

static int lease_count(const struct track *track) { return (int)(track->leases.size / sizeof(struct lock_change *)); }

int timeline_find_lease(const struct track *track, uint64_t id) {
  int index = lease_count(track) - 1;
  while (index >= 0 && timeline_leases(track)[index]->id != id) index--;
  return index;
}

static bool add_lease(struct track *track, const struct lock_change *change) {
  size_t size = sizeof(struct lock_change *);
  bool has_room = lease_count(track) < TRACK_MAX_LEASES && buffer_reserve(&track->leases, size);
  struct lock_change *lease = has_room ? copy_of(change) : NULL;
  if (lease) buffer_append(&track->leases, (void *)&lease, size);
  return lease;
}

// A thread that was only preempted in a lock's method is not STATE_WAITING. Observers hear of no event that is skipped.
static void change_lock(struct timeline *timeline, struct track *track, const struct event *event) {
  const struct lock_change *change = &event->lock;
  bool is_valid = change->action == LOCK_RELEASES;
  int returned = change->action == LOCK_RETURNS ? timeline_find_lease(track, change->id) : -1;
  if (change->action == LOCK_LEASES && change->kind == LOCK_POOL) is_valid = add_lease(track, change);
  if (change->action == LOCK_WAITS && track->state == STATE_WAITING && !track->awaited) {
    is_valid = change->kind && change->kind <= LOCK_POOL && (track->awaited = copy_of(change));
  }
  if (is_valid || returned >= 0) notify(timeline, track, event);
  if (returned < 0) return;

  free(timeline_leases(track)[returned]);
  buffer_remove(&track->leases, (void *)&timeline_leases(track)[returned], sizeof(struct lock_change *));
}

static void return_leases(struct timeline *timeline, struct track *track) {
  while (track->leases.size) {
    struct lock_change change = {LOCK_RETURNS, LOCK_POOL, timeline_leases(track)[0]->id, .used = -1};
    change_lock(timeline, track, &(struct event){EVENT_LOCK, track->tid, timeline->now, .lock = change});
  }
}

static NEVER_INLINE void end_wait(struct track *track) {
  free(track->awaited);
  track->awaited = NULL;
}

// ---- Threads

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
  buffer_free(&track->leases);
  free(track);
}

// Counts the track in (+1) or out (-1) of the holders and waiters. While one holder is left, the XOR of all holders'
// addresses is that one's.
static FORCE_INLINE void count_contender(struct timeline *timeline, const struct track *track, int change) {
  if (track->state == STATE_WANTS_GVL) {
    *(track->other_ractor ? &timeline->other_ractor_waiters : &timeline->waiters) += (uint32_t)change;
  } else if (state_holds_gvl(track->state) && !track->other_ractor) {
    timeline->holders += (uint32_t)change;
    timeline->holders_xor ^= (uintptr_t)track;
    timeline->holder = timeline->holders == 1 ? (struct track *)timeline->holders_xor : NULL;
  }
}

static FORCE_INLINE void begin_slice(struct timeline *timeline, struct track *track, const struct event *event) {
  notify(timeline, track, event);
  if (track->awaited) end_wait(track);
  add_open_slice(&track->closed, timeline, track);
  count_contender(timeline, track, -1);
  track->state = event->state.to;
  track->reason = event->state.reason;
  track->since = timeline->now;
  count_contender(timeline, track, +1);
}

static void change_state(struct timeline *timeline, struct track *track, const struct event *event) {
  if (event->state.to == track->state && track->state != STATE_ABSENT) return;

  bool ends = state_ends_thread(event->state.to);
  if (ends) return_leases(timeline, track);
  if (ends) cut_spans(timeline, track);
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
    case EVENT_SPAN_OPEN: open_span(timeline, track, &event->span); return;
    case EVENT_SPAN_CLOSE: close_span(timeline, track, &event->span); return;
    case EVENT_LOCK: change_lock(timeline, track, event); return;
    case EVENT_NAME:
      if (text_equal(track->name, event->name)) return;
      text_assign(&track->name, event->name);
      break;
    case EVENT_RACTOR:
      count_contender(timeline, track, -1);
      track->other_ractor = event->other_ractor;
      count_contender(timeline, track, +1);
      break;
    case EVENT_OS_THREAD: track->os_thread_id = event->os_thread_id; break;
    case EVENT_MARK:
    case EVENT_SAMPLE:
    case EVENT_NATIVE:
    case EVENT_BEGIN:
    case EVENT_LOSS:
    case EVENT_CHECKPOINT:
    case EVENT_END: break;
  }
  notify(timeline, track, event);
}

static void apply_loss(struct timeline *timeline, const struct event *event) {
  timeline->lost += event->lost;
  notify(timeline, NULL, event);
  for (struct track *track = timeline->first_track, *next; track; track = next) {
    next = track->next;
    return_leases(timeline, track);
    pause_spans(timeline, track);
    impose_state(timeline, track, STATE_UNKNOWN);
  }
}

static NEVER_INLINE void apply_any(struct timeline *timeline, const struct event *event) {
  struct event clamped;
  if (event->type == EVENT_BEGIN) timeline->began = timeline->now = event->time;
  if (event->time < timeline->now) {
    clamped = *event;
    clamped.time = timeline->now;
    event = &clamped;
  }
  timeline_advance(timeline, event->time);

  if (event_is_about_a_thread(event)) {
    struct track *track = timeline_track(timeline, event->tid);
    if (!track) track = add_track(timeline, event->tid);
    if (track) apply_to_track(timeline, track, event);
  } else if (event->type == EVENT_LOSS) {
    apply_loss(timeline, event);
  } else {
    if (event->type == EVENT_END) end_all_tracks(timeline);
    notify(timeline, NULL, event);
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
  FOR_EACH(struct lock_change *, lease, &track->leases)
  handler(context, &(struct event){EVENT_LOCK, tid, now, .lock = **lease});
  if (track->awaited) handler(context, &(struct event){EVENT_LOCK, tid, now, .lock = *track->awaited});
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
