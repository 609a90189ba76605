#include "sinks/flight/triggers.h"

// Gives the threads that were waiting time to get the GVL, so that the dump shows their waits whole.
#define SHORTEST_GRACE_PERIOD (50 * MILLISECOND)

// A scan visits every thread.
#define SHORTEST_SCAN_SPACING (10 * MILLISECOND)

const char *const trigger_names[TRIGGER_COUNT] = {"wait", "hold", "span"};

static struct trigger_track *extra_of(struct track *track) { return (struct trigger_track *)(void *)track->extra; }

void triggers_init(struct triggers *triggers, struct timeline *timeline, const int64_t limits[TRIGGER_COUNT],
                   int64_t cooldown) {
  *triggers = (struct triggers){.timeline = timeline, .cooldown = cooldown};
  memcpy(triggers->limits, limits, sizeof triggers->limits);
}

static void note_delayed_threads(const struct triggers *triggers) {
  for (struct track *track = triggers->timeline->first_track; track; track = track->next) {
    if (track->state == STATE_WANTS_GVL || track->tid == triggers->blocker || track->tid == triggers->alert.tid) {
      extra_of(track)->delayed = true;
    }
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

static void open_alert(struct triggers *triggers, const struct alert *alert) {
  if (!is_cooling_down(triggers, alert)) memset(triggers->longest, 0, sizeof triggers->longest);
  triggers->open = true;
  triggers->alert = *alert;
  triggers->stalled = triggers->blocker != 0;
  triggers->calm_since = alert->fired;
  note_delayed_threads(triggers);
}

static void fire(struct triggers *triggers, struct alert alert) {
  if (alert.began + alert.limit <= triggers->covered_until) return;
  if (!triggers->open) {
    if (triggers->stalled) return;
    if (is_cooling_down(triggers, &alert) && !is_far_worse(triggers, &alert)) return;
    open_alert(triggers, &alert);
  }
  add_to_open_alert(triggers, &alert);
}

static inline void check(struct triggers *triggers, enum trigger trigger, uint32_t tid, int64_t began, int64_t now) {
  int64_t limit = triggers->limits[trigger];
  if (limit && now - began >= limit) fire(triggers, (struct alert){trigger, tid, began, now, limit});
}

static inline void check_hold(struct triggers *triggers, int64_t now) {
  if (triggers->blocker) check(triggers, TRIGGER_HOLD, triggers->blocker, triggers->blocking_since, now);
}

static void check_spans(struct triggers *triggers, const struct track *track, int64_t now) {
  for (const struct span *span = track->span; span; span = span->outer) {
    check(triggers, TRIGGER_SPAN, track->tid, span->began, now);
  }
}

void triggers_before(struct triggers *triggers, const struct event *event) {
  check_hold(triggers, event->time);

  bool may_end_wait = event->type == EVENT_STATE && triggers->limits[TRIGGER_WAIT];
  bool may_end_span = event->type == EVENT_SPAN_CLOSE && triggers->limits[TRIGGER_SPAN];
  const struct track *track = may_end_wait || may_end_span ? timeline_track(triggers->timeline, event->tid) : NULL;
  if (!track) return;

  if (may_end_span) check_spans(triggers, track, event->time);
  if (track->state == STATE_WANTS_GVL) check(triggers, TRIGGER_WAIT, track->tid, track->since, event->time);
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

void triggers_poll(struct triggers *triggers) {
  int64_t now = triggers->timeline->now;
  check_hold(triggers, now);
  if (now < triggers->next_scan) return;

  triggers->next_scan = now + SHORTEST_SCAN_SPACING;
  bool waits =
      triggers->limits[TRIGGER_WAIT] && (triggers->timeline->waiters || triggers->timeline->other_ractor_waiters);
  if (!waits && !triggers->limits[TRIGGER_SPAN]) return;

  for (const struct track *track = triggers->timeline->first_track; track; track = track->next) {
    if (track->state == STATE_WANTS_GVL) check(triggers, TRIGGER_WAIT, track->tid, track->since, now);
    check_spans(triggers, track, now);
  }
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
