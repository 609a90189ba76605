#include "record/normalizer.h"

#include <stdlib.h>

enum { LOOKAHEAD_LIMIT = 1024 };

// How soon the steps of one preemption follow each other, unless the OS pauses the thread between them.
#define TICK_TO_SUSPENSION (200 * MICROSECOND)
#define SUSPENSION_TO_READY MILLISECOND

// A thread that lets go this soon after a tick has hardly had time to call a method that waits.
#define NO_TIME_FOR_A_CALL (10 * MICROSECOND)

// The record being mended.
struct step {
  struct mender *mender;
  struct record record;
  struct seat *seat;
  int64_t time;
  const struct ring_cursor *ahead;
};

// What follows a record, as far as it bears on it.
struct sequel {
  enum {
    SEQUEL_OWN,       // The thread's own next record came first.
    SEQUEL_HANDOVER,  // Another thread took the main GVL first.
    SEQUEL_NONE,      // Neither, for as long as we can wait.
    SEQUEL_UNDECIDED, // Neither, so far.
  } what;
  struct record record;
  int64_t time;
};

struct mender *mender_new(bool silent_preemption, event_handler *handler, void *context) {
  struct mender *mender = calloc(1, sizeof *mender);
  if (!mender) return NULL;

  mender->silent_preemption = silent_preemption;
  mender->handler = handler;
  mender->context = context;
  tick_scale_init(&mender->scale);
  timeline_init(&mender->timeline, NULL);
  timeline_apply(&mender->timeline, &(struct event){EVENT_BEGIN, 0, mender->scale.latest.time});
  return mender;
}

void mender_free(struct mender *mender) {
  timeline_free(&mender->timeline);
  payloads_free(&mender->payloads);
  free(mender);
}

static HOT void pass_on(struct mender *mender, const struct event *event) {
  timeline_apply(&mender->timeline, event);
  mender->handler(mender->context, event);
}

static HOT void change(struct mender *mender, uint32_t tid, int64_t time, struct state_change state) {
  struct event event; // Filled in by hand: an initializer would also clear the rest of the union, for every event.
  event.type = EVENT_STATE;
  event.tid = tid;
  event.time = time;
  event.state = state;
  pass_on(mender, &event);
}

static inline enum state state_of(const struct step *step) {
  return step->seat->track ? step->seat->track->state : STATE_ABSENT;
}

// The gem's own thread is never shown as wanting the GVL, which keeps its waiting out of every figure and trigger.
static HOT struct state_change shown_state(const struct seat *seat, struct state_change state) {
  return state.to == STATE_WANTS_GVL && seat->own ? (struct state_change){.to = STATE_WAITING} : state;
}

static HOT void enter(const struct step *step, struct state_change state) {
  state = shown_state(step->seat, state);
  if (state_of(step) == state.to) return;
  change(step->mender, step->record.tid, step->time, state);
  if (!step->seat->track) step->seat->track = timeline_track(&step->mender->timeline, step->record.tid);
}

static ASIDE void end_thread(struct mender *mender, struct seat *seat, int64_t time) {
  if (seat->track) change(mender, seat->tid, time, (struct state_change){.to = STATE_DIED});
  seat->track = NULL;
  seat->ended = true;
}

static HOT void place(const struct step *step, bool foreign) {
  if (!step->seat->track || step->seat->track->foreign == foreign) return;
  pass_on(step->mender, &(struct event){EVENT_RACTOR, step->record.tid, step->time, .foreign = foreign});
}

// `doubted_since` is when patience with this record began.
static struct sequel look_ahead(const struct step *step, int64_t doubted_since) {
  struct ring_cursor cursor = *step->ahead;
  struct ring_entry entry;
  int seen = 0;
  for (; seen < LOOKAHEAD_LIMIT && ring_next(&cursor, &entry); seen++) {
    struct record next = record_of(entry.header);
    if (next.type >= RECORD_GUESS && !record_proves_holding(next.type)) continue;

    int64_t time = tick_scale_time(&step->mender->scale, entry.stamp);
    if (next.tid == step->record.tid) return (struct sequel){SEQUEL_OWN, next, time};

    bool takes_gvl = next.type == RECORD_RESUMED || record_proves_holding(next.type);
    bool same_gvl = step->record.placement == PLACEMENT_MAIN && next.placement == PLACEMENT_MAIN;
    if (takes_gvl && same_gvl) return (struct sequel){SEQUEL_HANDOVER, next, time};
  }
  // What follows a gap says nothing of this record, so there is no point in waiting for it.
  bool worth_waiting = step->mender->patient && seen < LOOKAHEAD_LIMIT && !ring_is_dropping(cursor.ring) &&
                       step->mender->scale.latest.time - doubted_since < MENDER_PATIENCE;
  return (struct sequel){.what = worth_waiting ? SEQUEL_UNDECIDED : SEQUEL_NONE};
}

static enum reason why_it_yielded(const struct seat *seat) {
  return seat->ticked_at ? REASON_PREEMPTED : REASON_PASSED;
}

// Whoever seemed to hold the same GVL does so no longer.
static HOT void displace_holder(const struct step *step) {
  struct mender *mender = step->mender;
  const struct track *holder = mender->timeline.holder;
  if (!holder || holder->tid == step->record.tid) return;

  struct state_change state = {.to = STATE_UNKNOWN};
  if (mender->silent_preemption) state = (struct state_change){STATE_WANTS_GVL, why_it_yielded(mender->holder_seat)};
  change(mender, holder->tid, step->time, shown_state(mender->holder_seat, state));
}

static HOT void take_gvl(const struct step *step, bool foreign) {
  if (foreign) {
    if (!step->seat->track) enter(step, (struct state_change){.to = STATE_UNKNOWN});
  } else {
    displace_holder(step);
    step->mender->holder_seat = step->seat;
  }
  place(step, foreign);
  if (state_holds_gvl(state_of(step))) return;
  step->seat->ticked_at = 0;
  enter(step, (struct state_change){.to = STATE_RUNNING});
}

static bool mend_resumed(const struct step *step) {
  enum placement placement = step->record.placement;
  if (placement == PLACEMENT_UNKNOWN) {
    // A thread of the main Ractor says so within microseconds, as it begins. Others stay silent.
    struct sequel sequel = look_ahead(step, step->time);
    if (sequel.what == SEQUEL_UNDECIDED) return false;
    if (sequel.what == SEQUEL_NONE && ring_is_dropping(step->ahead->ring)) { // Its word may have been lost.
      enter(step, (struct state_change){.to = STATE_UNKNOWN});
      return true;
    }
    placement = sequel.what == SEQUEL_OWN ? sequel.record.placement : PLACEMENT_FOREIGN;
  }
  take_gvl(step, placement == PLACEMENT_FOREIGN);
  return true;
}

static bool mend_ready(const struct step *step) {
  enum reason reason = REASON_NONE;
  if (state_holds_gvl(state_of(step))) {
    if (step->record.placement == PLACEMENT_MAIN && step->mender->timeline.waiters == 0) {
      struct sequel sequel = look_ahead(step, step->time);
      if (sequel.what == SEQUEL_UNDECIDED) return false;
      if (sequel.what == SEQUEL_OWN && sequel.time - step->time < SUSPENSION_TO_READY) return true;
    }
    if (step->record.placement == PLACEMENT_MAIN) reason = why_it_yielded(step->seat);
  }
  enter(step, (struct state_change){STATE_WANTS_GVL, reason});
  return true;
}

// The top frame of a preempted thread can be any method, even one that waits. A tick just before settles it.
static bool was_preempted(const struct step *step, enum reason reason, const struct sequel *sequel) {
  int64_t since_tick = step->seat->ticked_at ? step->time - step->seat->ticked_at : INT64_MAX;
  bool just_ticked = since_tick < TICK_TO_SUSPENSION;
  // A tick means that another thread was waiting. If it has not taken over, the OS has paused the hand-over.
  if (sequel->what == SEQUEL_NONE) return reason == REASON_NONE ? just_ticked : since_tick < NO_TIME_FOR_A_CALL;
  if (sequel->what != SEQUEL_OWN || sequel->record.type != RECORD_READY) return false;

  int64_t until_ready = sequel->time - step->time;
  if (reason == REASON_NONE) return step->seat->ticked_at || until_ready < SUSPENSION_TO_READY;

  // These waits end by themselves, even if the OS never lets the next thread run.
  if (reason == REASON_SLEEP || reason == REASON_IO || reason == REASON_PROCESS) {
    return just_ticked && until_ready < SUSPENSION_TO_READY;
  }
  // The OS may have paused it after the tick. But a real wait for another thread ends only once that thread has run.
  return just_ticked || (step->seat->ticked_at && until_ready < TICK_TO_SUSPENSION);
}

// A holder that skipped its wait says so only when the host asks, which it does once the record is in doubt. So
// patience begins then, however late the drain thread has come.
static int64_t first_seen(const struct step *step) {
  struct mender *mender = step->mender;
  if (!mender->release.seen_at || mender->release.position != step->ahead->position) {
    mender->release.position = step->ahead->position;
    mender->release.seen_at = mender->scale.latest.time;
  }
  return mender->release.seen_at;
}

static bool mend_suspended(const struct step *step) {
  enum reason reason = (enum reason)(step->record.detail & DETAIL_WORD);
  enum state state = state_of(step);

  if (step->mender->silent_preemption) {
    if (state == STATE_WAITING || state == STATE_SLEEPING) return true;
  } else if (step->record.detail & SUSPENDED_IN_VM) {
    struct sequel sequel = look_ahead(step, step->record.placement == PLACEMENT_MAIN ? first_seen(step) : step->time);
    if (sequel.what == SEQUEL_UNDECIDED) return false;
    if (sequel.what == SEQUEL_OWN && sequel.record.type != RECORD_READY && sequel.record.type != RECORD_RESUMED) {
      take_gvl(step, step->record.placement == PLACEMENT_FOREIGN);
      return true;
    }
    if (reason != REASON_PASSED && was_preempted(step, reason, &sequel)) reason = REASON_PREEMPTED;
  }

  enum state to = reason == REASON_SLEEP ? STATE_SLEEPING : STATE_WAITING;
  if (reason == REASON_PREEMPTED || reason == REASON_PASSED) to = STATE_WANTS_GVL;
  enter(step, (struct state_change){to, reason});
  return true;
}

static ASIDE void mend_payload(const struct step *step, const struct ring_entry *entry) {
  struct event event = {.tid = step->record.tid, .time = step->time};
  if (!payloads_decode(&step->mender->payloads, step->ahead->ring, entry, &event)) return;

  if (!step->seat->track && event.type != EVENT_NATIVE) enter(step, (struct state_change){.to = STATE_UNKNOWN});
  pass_on(step->mender, &event);
  step->seat->track = timeline_track(&step->mender->timeline, step->record.tid);
}

static ASIDE void mend_from_holder(const struct step *step, const struct ring_entry *entry) {
  enum record_type type = step->record.type;
  take_gvl(step, step->record.placement == PLACEMENT_FOREIGN);

  // Any record but GC_ENTER ends a pause, because Ruby 3 may drop the GC hooks in the middle of one.
  struct state_change state = {.to = type == RECORD_GC_ENTER ? STATE_GC : STATE_RUNNING};
  if (type == RECORD_GC_EXIT && state_of(step) == STATE_GC) state.ended_gc = gc_label_of(step->record.detail);
  enter(step, state);

  if (type == RECORD_TICK) step->seat->ticked_at = step->time;
  if (entry->payload_size) mend_payload(step, entry);
}

// Returns false for a record to be ignored: one left from an earlier recording, or about a thread that has ended.
static HOT bool begin_step(struct step *step, struct mender *mender, const struct ring_entry *entry,
                           const struct ring_cursor *ahead) {
  struct record record = record_of(entry->header);
  int64_t time = tick_scale_time(&mender->scale, entry->stamp);
  if (time < mender->timeline.now) {
    if (time < mender->timeline.began - MICROSECOND) return false;
    time = mender->timeline.now;
  }
  struct seat *seat = &mender->seats[record.seat];
  *step = (struct step){mender, record, seat, time, ahead};

  if (seat->tid != record.tid) {
    end_thread(mender, seat, time); // Its own record was lost.
    *seat = (struct seat){.tid = record.tid};
  }
  return !seat->ended;
}

bool mend(struct mender *mender, const struct ring_entry *entry, const struct ring_cursor *ahead) {
  struct step step;
  if (!begin_step(&step, mender, entry, ahead)) return true;

  bool mended = true;
  switch (step.record.type) {
    case RECORD_READY: mended = mend_ready(&step); break;
    case RECORD_RESUMED: return mend_resumed(&step);
    case RECORD_SUSPENDED: mended = mend_suspended(&step); break;
    case RECORD_EXITED: end_thread(mender, step.seat, step.time); break;
    case RECORD_STARTED:
      if (state_of(&step) == STATE_ABSENT) enter(&step, (struct state_change){.to = STATE_STARTED});
      break;
    case RECORD_GUESS:
      if (state_of(&step) == STATE_ABSENT) enter(&step, (struct state_change){.to = (enum state)step.record.detail});
      break;
    case RECORD_OWN:
      step.seat->own = true;
      if (state_of(&step) == STATE_WANTS_GVL) enter(&step, (struct state_change){.to = STATE_WAITING});
      break;
    case RECORD_NATIVE:
    case RECORD_NAME:
    case RECORD_SPAN_OPEN:
    case RECORD_SPAN_CLOSE:
    case RECORD_MARK:
    case RECORD_FRAME: mend_payload(&step, entry); break;
    default: mend_from_holder(&step, entry); break;
  }
  if (step.record.placement == PLACEMENT_FOREIGN) place(&step, true);
  return mended;
}

void mend_loss(struct mender *mender, uint64_t count) {
  pass_on(mender, &(struct event){EVENT_LOSS, 0, mender->timeline.now, .lost = count});
}

void mend_rescued(struct mender *mender, const struct ring_entry *entry, const struct ring_cursor *ahead) {
  struct record record = record_of(entry->header);
  if (mender->seats[record.seat].tid > record.tid) return; // It has come late, and a newer thread has the seat.
  mend(mender, entry, ahead);

  const struct track *track = timeline_track(&mender->timeline, record.tid);
  if (track && track->state == STATE_STARTED) {
    change(mender, track->tid, mender->timeline.now, (struct state_change){.to = STATE_UNKNOWN});
  }
}
