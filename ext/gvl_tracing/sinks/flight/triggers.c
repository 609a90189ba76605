#include "sinks/flight/triggers.h"

// Gives the threads that were waiting time to get the GVL, so that the dump shows their waits whole.
#define SHORTEST_GRACE_PERIOD (50 * MILLISECOND)

// A scan visits every thread.
#define SHORTEST_SCAN_SPACING (10 * MILLISECOND)

// Between two sleeps of one wait for a pool, a thread runs for less than this.
#define LONGEST_POOL_RETRY (10 * MILLISECOND)

static struct trigger_track *extra_of(struct track *track) { return (struct trigger_track *)(void *)track->extra; }

void triggers_init(struct triggers *triggers, struct timeline *timeline, const int64_t limits[TRIGGER_COUNT],
                   int64_t cooldown) {
  *triggers = (struct triggers){.timeline = timeline, .cooldown = cooldown};
  memcpy(triggers->limits, limits, sizeof triggers->limits);
}

static bool is_for_lock_or_pool(const struct alert *alert) {
  return alert->trigger == TRIGGER_LOCK || alert->trigger == TRIGGER_POOL;
}

static void note_delayed_threads(const struct triggers *triggers) {
  for (struct track *track = triggers->timeline->first_track; track; track = track->next) {
    if (track->state == STATE_WANTS_GVL || track->tid == triggers->blocker || track->tid == triggers->alert.tid) {
      extra_of(track)->delayed = true;
    }
    if (triggers->alert.trigger == TRIGGER_POOL && track->leases.size) extra_of(track)->delayed = true;
  }
}

static bool is_cooling_down(const struct triggers *triggers, const struct alert *alert) {
  return alert->fired < triggers->quiet_until;
}

static bool is_far_worse(const struct triggers *triggers, const struct alert *alert) {
  int64_t longest = triggers->longest[alert->trigger];
  int64_t to_beat = longest > alert->limit ? longest : alert->limit;
  return (alert->fired - alert->began) / WORSE_FACTOR >= to_beat;
}

static void add_to_open_alert(struct triggers *triggers, const struct alert *part) {
  int64_t elapsed = part->fired - part->began;
  double severity = (double)elapsed / (double)part->limit;
  if (elapsed > triggers->longest[part->trigger]) triggers->longest[part->trigger] = elapsed;
  if (severity > triggers->alert.severity) triggers->alert.severity = severity;
  if (part->trigger == TRIGGER_HOLD) triggers->stalled = true;
}

static void name_alert(struct alert *alert, const struct track *track) {
  alert_set_name(alert->thread, track->name);
  if (is_for_lock_or_pool(alert)) alert_set_name(alert->subject, track->awaited->name);
  for (const struct span *span = track->span; span && alert->trigger == TRIGGER_SPAN; span = span->outer) {
    if (span->id == alert->id) alert_set_name(alert->subject, span->name);
  }
}

static void open_alert(struct triggers *triggers, const struct alert *alert) {
  if (!is_cooling_down(triggers, alert)) memset(triggers->longest, 0, sizeof triggers->longest);
  triggers->open = true;
  triggers->alert = *alert;
  triggers->alert.duration = alert->fired - alert->began;
  triggers->alert.unfinished = true;
  name_alert(&triggers->alert, timeline_track(triggers->timeline, alert->tid));
  triggers->stalled = triggers->blocker != 0;
  triggers->calm_since = alert->fired;
  note_delayed_threads(triggers);
}

static NEVER_INLINE void fire(struct triggers *triggers, const struct alert *alert) {
  if (!triggers->open) {
    if (triggers->stalled) return;
    if (is_cooling_down(triggers, alert) && !is_far_worse(triggers, alert)) return;
    open_alert(triggers, alert);
  }
  add_to_open_alert(triggers, alert);
}

static inline bool is_past_limit(const struct triggers *triggers, enum trigger trigger, int64_t began, int64_t now) {
  int64_t limit = triggers->limits[trigger];
  return limit && now - began >= limit && began + limit > triggers->covered_until;
}

static inline void check(struct triggers *triggers, enum trigger trigger, uint32_t tid, int64_t began, int64_t now) {
  if (!is_past_limit(triggers, trigger, began, now)) return;
  fire(triggers, &(struct alert){trigger, tid, began, now, triggers->limits[trigger]});
}

static inline void check_hold(struct triggers *triggers, int64_t now) {
  if (triggers->blocker) check(triggers, TRIGGER_HOLD, triggers->blocker, triggers->blocking_since, now);
}

static void check_spans(struct triggers *triggers, const struct track *track, int64_t now) {
  for (const struct span *span = track->span; span; span = span->outer) {
    if (!is_past_limit(triggers, TRIGGER_SPAN, span->began, now)) continue;
    fire(triggers,
         &(struct alert){TRIGGER_SPAN, track->tid, span->began, now, triggers->limits[TRIGGER_SPAN], span->id});
  }
}

static bool sleeps_on_pool(const struct track *track) { return track->awaited && track->awaited->kind == LOCK_POOL; }

static inline void check_waits(struct triggers *triggers, struct track *track, int64_t now) {
  if (track->state == STATE_WANTS_GVL) check(triggers, TRIGGER_WAIT, track->tid, track->since, now);
  if (!track->awaited) return;

  struct trigger_track *own = extra_of(track);
  if (!sleeps_on_pool(track)) {
    check(triggers, TRIGGER_LOCK, track->tid, track->since, now);
    return;
  }
  if (!own->waits_for_pool) own->pool_wait_began = track->since;
  own->waits_for_pool = true;
  check(triggers, TRIGGER_POOL, track->tid, own->pool_wait_began, now);
}

// A timeout makes no event, so any sign of other work ends the wait too.
static bool ends_pool_wait(const struct track *track, const struct event *event) {
  if (event->type == EVENT_LOCK) return event->lock.action == LOCK_LEASES;
  if (event->type == EVENT_SPAN_OPEN || event->type == EVENT_SPAN_CLOSE) return true;
  if (event->type != EVENT_STATE || track->awaited || track->state == STATE_WANTS_GVL) return false;
  if (track->state == STATE_GC) return false;
  return track->state != STATE_RUNNING || event->time - track->since >= LONGEST_POOL_RETRY;
}

static bool is_going_on(const struct triggers *triggers, struct track *track) {
  const struct alert *alert = &triggers->alert;
  switch (alert->trigger) {
    case TRIGGER_HOLD: return triggers->blocker == alert->tid && triggers->blocking_since == alert->began;
    case TRIGGER_WAIT:
    case TRIGGER_LOCK: return track->since == alert->began;
    case TRIGGER_POOL: return extra_of(track)->waits_for_pool && extra_of(track)->pool_wait_began == alert->began;
    case TRIGGER_SPAN:
    case TRIGGER_COUNT: break;
  }
  return true;
}

// Measures the wait, hold or span that opened the alert, for as long as it lasts.
static NEVER_INLINE void follow_alert(struct triggers *triggers, int64_t now) {
  struct alert *alert = &triggers->alert;
  struct track *track = timeline_track(triggers->timeline, alert->tid);
  alert->unfinished = track && is_going_on(triggers, track);
  if (!alert->unfinished || (alert->trigger == TRIGGER_POOL && !sleeps_on_pool(track))) return;

  if (now - alert->began > alert->duration) alert->duration = now - alert->began;
  if (is_for_lock_or_pool(alert)) triggers->calm_since = now;
}

static NEVER_INLINE void follow_event(struct triggers *triggers, const struct event *event) {
  struct alert *alert = &triggers->alert;
  follow_alert(triggers, event->time);
  if (!alert->unfinished) return;

  // Whoever releases a lock or takes a connection meanwhile may be the culprit, whose request has no name yet.
  bool is_holder = event->type == EVENT_LOCK && event->lock.action != LOCK_WAITS && is_for_lock_or_pool(alert);
  struct track *holder = is_holder ? timeline_track(triggers->timeline, event->tid) : NULL;
  if (holder) extra_of(holder)->delayed = true;

  bool is_span_event = event->type == EVENT_SPAN_OPEN || event->type == EVENT_SPAN_CLOSE;
  if (alert->trigger != TRIGGER_SPAN || !is_span_event || event->span.id != alert->id) return;
  if (event->span.name.size) alert_set_name(alert->subject, event->span.name);
  alert->unfinished = event->type == EVENT_SPAN_OPEN || event->span.end == SPAN_PAUSED;
}

static inline bool is_following(const struct triggers *triggers) {
  return triggers->open && triggers->alert.unfinished;
}

static inline bool watches_threads(const struct triggers *triggers) {
  const int64_t *limits = triggers->limits;
  return limits[TRIGGER_WAIT] || limits[TRIGGER_SPAN] || limits[TRIGGER_LOCK] || limits[TRIGGER_POOL];
}

void triggers_before(struct triggers *triggers, const struct event *event) {
  check_hold(triggers, event->time);

  bool is_watched = watches_threads(triggers) && event_is_about_a_thread(event);
  struct track *track = is_watched ? timeline_track(triggers->timeline, event->tid) : NULL;
  if (track) {
    if (event->type == EVENT_SPAN_CLOSE) check_spans(triggers, track, event->time);
    check_waits(triggers, track, event->time);
    if (extra_of(track)->waits_for_pool && ends_pool_wait(track, event)) extra_of(track)->waits_for_pool = false;
  }
  if (is_following(triggers)) follow_event(triggers, event);
}

static void end_stall(struct triggers *triggers) {
  triggers->stalled = false;
  triggers->calm_since = triggers->timeline->now;
  if (triggers->open) {
    note_delayed_threads(triggers);
  } else {
    triggers->covered_until = triggers->timeline->now + SHORTEST_GRACE_PERIOD;
  }
}

void triggers_after(struct triggers *triggers) {
  const struct timeline *timeline = triggers->timeline;
  uint32_t blocker = timeline->holder && timeline->waiters ? timeline->holder->tid : 0;
  if (blocker == triggers->blocker) return;

  if (triggers->stalled) end_stall(triggers);
  triggers->blocker = blocker;
  triggers->blocking_since = timeline->now;
}

static void scan_threads(struct triggers *triggers, int64_t now) {
  triggers->next_scan = now + SHORTEST_SCAN_SPACING;
  const int64_t *limits = triggers->limits;
  bool waits = limits[TRIGGER_WAIT] && (triggers->timeline->waiters || triggers->timeline->other_ractor_waiters);
  if (!waits && !limits[TRIGGER_SPAN] && !limits[TRIGGER_LOCK] && !limits[TRIGGER_POOL]) return;

  for (struct track *track = triggers->timeline->first_track; track; track = track->next) {
    check_waits(triggers, track, now);
    check_spans(triggers, track, now);
  }
}

void triggers_poll(struct triggers *triggers) {
  int64_t now = triggers->timeline->now;
  check_hold(triggers, now);
  if (now >= triggers->next_scan) scan_threads(triggers, now);
  if (is_following(triggers)) follow_alert(triggers, now);
}

bool triggers_are_idle(const struct triggers *triggers, int64_t until) {
  if (triggers->open) return false;

  for (const struct track *track = triggers->timeline->first_track; track; track = track->next) {
    if (track->state == STATE_WANTS_GVL) return false;
    if (track->awaited && triggers->limits[sleeps_on_pool(track) ? TRIGGER_POOL : TRIGGER_LOCK]) return false;
    for (const struct span *span = track->span; span; span = span->outer) {
      if (is_past_limit(triggers, TRIGGER_SPAN, span->began, until)) return false;
    }
  }
  return true;
}

// Whether the thread is still in a wait or a span that the alert delayed.
static bool is_catching_up(const struct triggers *triggers, struct track *track) {
  if (!extra_of(track)->delayed) return false;
  if (track->state == STATE_WANTS_GVL && track->since <= triggers->calm_since) return true;

  const struct span *outermost = track->span;
  while (outermost && outermost->outer) outermost = outermost->outer;
  return outermost && outermost->began <= triggers->calm_since;
}

bool triggers_ready(const struct triggers *triggers) {
  if (!triggers->open) return false;

  int64_t now = triggers->timeline->now;
  if (now - triggers->alert.fired >= ALERT_DEADLINE) return true;
  if (triggers->alert.unfinished && is_for_lock_or_pool(&triggers->alert)) return false;
  if (triggers->stalled || now - triggers->calm_since < SHORTEST_GRACE_PERIOD) return false;
  if (now - triggers->calm_since >= GRACE_PERIOD_LIMIT) return true;

  for (struct track *track = triggers->timeline->first_track; track; track = track->next) {
    if (is_catching_up(triggers, track)) return false;
  }
  return true;
}

void triggers_close(struct triggers *triggers) {
  triggers->open = false;
  triggers->covered_until = triggers->timeline->now;
  triggers->quiet_until = triggers->timeline->now + triggers->cooldown;
  for (struct track *track = triggers->timeline->first_track; track; track = track->next) {
    extra_of(track)->delayed = false;
  }
}
