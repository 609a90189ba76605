#include "record/normalizer.h"

#include <sys/mman.h>

enum { LOOKAHEAD_LIMIT = 1024 };

// How soon the steps of one preemption follow each other, unless the OS pauses the thread between them.
#define TICK_TO_SUSPENSION (200 * MICROSECOND)
#define SUSPENSION_TO_READY MILLISECOND

// A thread that lets go this soon after a tick has hardly had time to call a method that waits.
#define NO_TIME_FOR_A_CALL (10 * MICROSECOND)

// The record being normalized.
struct step {
  struct normalizer *normalizer;
  struct record record;
  struct thread_slot *slot;
  int64_t time;
  const struct ring_cursor *ahead;
};

// What follows a record, as far as it bears on it.
struct lookahead {
  enum {
    AHEAD_OWN,       // The thread's own next record came first.
    AHEAD_HANDOVER,  // Another thread took the main GVL first.
    AHEAD_NONE,      // Neither, for as long as we can wait.
    AHEAD_UNDECIDED, // Neither, so far.
  } what;
  struct record record;
  int64_t time;
};

// It has megabytes of slots, and touches few. calloc would clear them all whenever it reuses memory, and glibc's free
// would raise the size from which the program's own allocations are mapped.
struct normalizer *normalizer_new(bool silent_preemption, event_handler *handler, void *context) {
  struct normalizer *normalizer = mmap(NULL, sizeof *normalizer, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
  if (normalizer == MAP_FAILED) return NULL;

  normalizer->silent_preemption = silent_preemption;
  normalizer->handler = handler;
  normalizer->context = context;
  cycle_scale_init(&normalizer->scale);
  timeline_init(&normalizer->timeline, NULL);
  timeline_apply(&normalizer->timeline, &(struct event){EVENT_BEGIN, 0, normalizer->scale.latest.time});
  return normalizer;
}

void normalizer_free(struct normalizer *normalizer) {
  timeline_free(&normalizer->timeline);
  payloads_free(&normalizer->payloads);
  munmap(normalizer, sizeof *normalizer);
}

static FORCE_INLINE void pass_on(struct normalizer *normalizer, const struct event *event) {
  timeline_apply(&normalizer->timeline, event);
  normalizer->handler(normalizer->context, event);
}

static FORCE_INLINE void change(struct normalizer *normalizer, uint32_t tid, int64_t time, struct state_change state) {
  struct event event; // Filled in by hand: an initializer would also clear the rest of the union, for every event.
  event.type = EVENT_STATE;
  event.tid = tid;
  event.time = time;
  event.state = state;
  pass_on(normalizer, &event);
}

static inline enum state state_of(const struct step *step) {
  return step->slot->track ? step->slot->track->state : STATE_ABSENT;
}

// The gem's own thread is never shown as wanting the GVL, which keeps its waiting out of every figure and trigger.
static FORCE_INLINE struct state_change shown_state(const struct thread_slot *slot, struct state_change state) {
  return state.to == STATE_WANTS_GVL && slot->own ? (struct state_change){.to = STATE_WAITING} : state;
}

static FORCE_INLINE void enter(const struct step *step, struct state_change state) {
  state = shown_state(step->slot, state);
  if (state_of(step) == state.to) return;
  change(step->normalizer, step->record.tid, step->time, state);
  if (!step->slot->track) step->slot->track = timeline_track(&step->normalizer->timeline, step->record.tid);
}

static NEVER_INLINE void end_thread(struct normalizer *normalizer, struct thread_slot *slot, int64_t time) {
  if (slot->track) change(normalizer, slot->tid, time, (struct state_change){.to = STATE_DIED});
  slot->track = NULL;
  slot->ended = true;
}

static FORCE_INLINE void note_ractor(const struct step *step, bool other_ractor) {
  if (!step->slot->track || step->slot->track->other_ractor == other_ractor) return;
  pass_on(step->normalizer, &(struct event){EVENT_RACTOR, step->record.tid, step->time, .other_ractor = other_ractor});
}

// The wait for later records began at `undecided_since`.
static struct lookahead look_ahead(const struct step *step, int64_t undecided_since) {
  struct ring_cursor cursor = *step->ahead;
  struct ring_entry entry;
  int seen = 0;
  for (; seen < LOOKAHEAD_LIMIT && ring_next(&cursor, &entry); seen++) {
    struct record next = record_of(entry.header);
    if (next.type >= RECORD_GUESS && !record_proves_holding(next.type)) continue;

    int64_t time = cycle_scale_time(&step->normalizer->scale, entry.stamp);
    if (next.tid == step->record.tid) return (struct lookahead){AHEAD_OWN, next, time};

    bool takes_gvl = next.type == RECORD_RESUMED || record_proves_holding(next.type);
    bool same_gvl = step->record.ractor_kind == RACTOR_MAIN && next.ractor_kind == RACTOR_MAIN;
    if (takes_gvl && same_gvl) return (struct lookahead){AHEAD_HANDOVER, next, time};
  }
  // What follows a gap says nothing of this record, so there is no point in waiting for it.
  bool worth_waiting = step->normalizer->may_wait && seen < LOOKAHEAD_LIMIT && !ring_is_dropping(cursor.ring) &&
                       step->normalizer->scale.latest.time - undecided_since < NORMALIZER_MAX_WAIT;
  return (struct lookahead){.what = worth_waiting ? AHEAD_UNDECIDED : AHEAD_NONE};
}

static enum reason why_it_yielded(const struct thread_slot *slot) {
  return slot->ticked_at ? REASON_PREEMPTED : REASON_PASSED;
}

// Whoever seemed to hold the same GVL does so no longer.
static FORCE_INLINE void displace_holder(const struct step *step) {
  struct normalizer *normalizer = step->normalizer;
  const struct track *holder = normalizer->timeline.holder;
  if (!holder || holder->tid == step->record.tid) return;

  struct state_change state = {.to = STATE_UNKNOWN};
  if (normalizer->silent_preemption)
    state = (struct state_change){STATE_WANTS_GVL, why_it_yielded(normalizer->holder_slot)};
  change(normalizer, holder->tid, step->time, shown_state(normalizer->holder_slot, state));
}

static FORCE_INLINE void take_gvl(const struct step *step, bool other_ractor) {
  if (other_ractor) {
    if (!step->slot->track) enter(step, (struct state_change){.to = STATE_UNKNOWN});
  } else {
    displace_holder(step);
    step->normalizer->holder_slot = step->slot;
  }
  note_ractor(step, other_ractor);
  if (state_holds_gvl(state_of(step))) return;
  step->slot->ticked_at = 0;
  enter(step, (struct state_change){.to = STATE_RUNNING});
}

static bool normalize_resumed(const struct step *step) {
  enum ractor_kind ractor_kind = step->record.ractor_kind;
  if (ractor_kind == RACTOR_UNKNOWN) {
    // A thread of the main Ractor makes a record within microseconds, as it begins. Other threads make none.
    struct lookahead found = look_ahead(step, step->time);
    if (found.what == AHEAD_UNDECIDED) return false;
    if (found.what == AHEAD_NONE && ring_is_dropping(step->ahead->ring)) { // That record may have been lost.
      enter(step, (struct state_change){.to = STATE_UNKNOWN});
      return true;
    }
    ractor_kind = found.what == AHEAD_OWN ? found.record.ractor_kind : RACTOR_OTHER;
  }
  take_gvl(step, ractor_kind == RACTOR_OTHER);
  return true;
}

static bool normalize_ready(const struct step *step) {
  enum reason reason = REASON_NONE;
  if (state_holds_gvl(state_of(step))) {
    if (step->record.ractor_kind == RACTOR_MAIN && step->normalizer->timeline.waiters == 0) {
      struct lookahead found = look_ahead(step, step->time);
      if (found.what == AHEAD_UNDECIDED) return false;
      if (found.what == AHEAD_OWN && found.time - step->time < SUSPENSION_TO_READY) return true;
    }
    if (step->record.ractor_kind == RACTOR_MAIN) reason = why_it_yielded(step->slot);
  }
  enter(step, (struct state_change){STATE_WANTS_GVL, reason});
  return true;
}

// The top frame of a preempted thread can be any method, even one that waits. A tick just before decides.
static bool was_preempted(const struct step *step, enum reason reason, const struct lookahead *found) {
  int64_t since_tick = step->slot->ticked_at ? step->time - step->slot->ticked_at : INT64_MAX;
  bool just_ticked = since_tick < TICK_TO_SUSPENSION;
  // A tick means that another thread was waiting. If it has not taken over, the OS has paused the hand-over.
  if (found->what == AHEAD_NONE) return reason == REASON_NONE ? just_ticked : since_tick < NO_TIME_FOR_A_CALL;
  if (found->what != AHEAD_OWN || found->record.type != RECORD_READY) return false;

  int64_t until_ready = found->time - step->time;
  if (reason == REASON_NONE) return step->slot->ticked_at || until_ready < SUSPENSION_TO_READY;

  // These waits end by themselves, even if the OS never lets the next thread run.
  if (reason == REASON_SLEEP || reason == REASON_IO || reason == REASON_PROCESS) {
    return just_ticked && until_ready < SUSPENSION_TO_READY;
  }
  // The OS may have paused it after the tick. But a real wait for another thread ends only once that thread has run.
  return just_ticked || (step->slot->ticked_at && until_ready < TICK_TO_SUSPENSION);
}

// A holder that skipped its wait makes its next record only when the sampler requests a job, as it does once this
// record is undecided. So the wait counts from when the drain thread first saw the record, not from its stamp.
static int64_t first_seen(const struct step *step) {
  struct normalizer *normalizer = step->normalizer;
  if (!normalizer->release.seen_at || normalizer->release.position != step->ahead->position) {
    normalizer->release.position = step->ahead->position;
    normalizer->release.seen_at = normalizer->scale.latest.time;
  }
  return normalizer->release.seen_at;
}

static bool normalize_suspended(const struct step *step) {
  enum reason reason = (enum reason)(step->record.detail & DETAIL_ENUM);
  enum state state = state_of(step);

  if (step->normalizer->silent_preemption) {
    if (state == STATE_WAITING || state == STATE_SLEEPING) return true;
  } else if (step->record.detail & SUSPENDED_IN_VM) {
    struct lookahead found = look_ahead(step, step->record.ractor_kind == RACTOR_MAIN ? first_seen(step) : step->time);
    if (found.what == AHEAD_UNDECIDED) return false;
    if (found.what == AHEAD_OWN && found.record.type != RECORD_READY && found.record.type != RECORD_RESUMED) {
      take_gvl(step, step->record.ractor_kind == RACTOR_OTHER);
      return true;
    }
    if (reason != REASON_PASSED && was_preempted(step, reason, &found)) reason = REASON_PREEMPTED;
  }

  enum state to = reason == REASON_SLEEP ? STATE_SLEEPING : STATE_WAITING;
  if (reason == REASON_PREEMPTED || reason == REASON_PASSED) to = STATE_WANTS_GVL;
  enter(step, (struct state_change){to, reason});
  return true;
}

static NEVER_INLINE void normalize_payload(const struct step *step, const struct ring_entry *entry) {
  struct event event = {.tid = step->record.tid, .time = step->time};
  if (!payloads_decode(&step->normalizer->payloads, step->ahead->ring, entry, &event)) return;

  if (!step->slot->track && event.type != EVENT_OS_THREAD) enter(step, (struct state_change){.to = STATE_UNKNOWN});
  pass_on(step->normalizer, &event);
  step->slot->track = timeline_track(&step->normalizer->timeline, step->record.tid);
}

// A name that was saved from a gap can come after a newer one.
static void normalize_name(const struct step *step, const struct ring_entry *entry) {
  if (entry->stamp < step->slot->named_at) return;
  step->slot->named_at = entry->stamp;
  normalize_payload(step, entry);
}

static NEVER_INLINE void normalize_from_holder(const struct step *step, const struct ring_entry *entry) {
  enum record_type type = step->record.type;
  take_gvl(step, step->record.ractor_kind == RACTOR_OTHER);

  // Any record but GC_ENTER ends a pause, because Ruby 3 may drop the GC hooks in the middle of one.
  struct state_change state = {.to = type == RECORD_GC_ENTER ? STATE_GC : STATE_RUNNING};
  if (type == RECORD_GC_EXIT && state_of(step) == STATE_GC) state.ended_gc = gc_label_of(step->record.detail);
  enter(step, state);

  if (type == RECORD_TICK) step->slot->ticked_at = step->time;
  if (entry->payload_size) normalize_payload(step, entry);
}

// Returns false for a record to be ignored: one left from an earlier recording, or about a thread that has ended.
static FORCE_INLINE bool begin_step(struct step *step, struct normalizer *normalizer, const struct ring_entry *entry,
                                    const struct ring_cursor *ahead) {
  struct record record = record_of(entry->header);
  int64_t time = cycle_scale_time(&normalizer->scale, entry->stamp);
  if (time < normalizer->timeline.now) {
    if (time < normalizer->timeline.began - MICROSECOND) return false;
    time = normalizer->timeline.now;
  }
  struct thread_slot *slot = &normalizer->slots[record.slot];
  *step = (struct step){normalizer, record, slot, time, ahead};

  if (slot->tid != record.tid) {
    end_thread(normalizer, slot, time); // Its own record was lost.
    *slot = (struct thread_slot){.tid = record.tid};
  }
  return !slot->ended;
}

bool normalize(struct normalizer *normalizer, const struct ring_entry *entry, const struct ring_cursor *ahead) {
  struct step step;
  if (!begin_step(&step, normalizer, entry, ahead)) return true;

  bool normalized = true;
  switch (step.record.type) {
    case RECORD_READY: normalized = normalize_ready(&step); break;
    case RECORD_RESUMED: return normalize_resumed(&step);
    case RECORD_SUSPENDED: normalized = normalize_suspended(&step); break;
    case RECORD_EXITED: end_thread(normalizer, step.slot, step.time); break;
    case RECORD_STARTED:
      if (state_of(&step) == STATE_ABSENT) enter(&step, (struct state_change){.to = STATE_STARTED});
      break;
    case RECORD_GUESS:
      if (state_of(&step) == STATE_ABSENT) enter(&step, (struct state_change){.to = (enum state)step.record.detail});
      break;
    case RECORD_OWN:
      step.slot->own = true;
      if (state_of(&step) == STATE_WANTS_GVL) enter(&step, (struct state_change){.to = STATE_WAITING});
      break;
    case RECORD_NAME: normalize_name(&step, entry); break;
    case RECORD_OS_THREAD:
    case RECORD_SPAN_OPEN:
    case RECORD_SPAN_CLOSE:
    case RECORD_MARK:
    case RECORD_LOCK:
    case RECORD_DESCHEDULED:
    case RECORD_BLOCKED:
    case RECORD_NATIVE:
    case RECORD_FRAME: normalize_payload(&step, entry); break;
    case RECORD_HOLDING:
    case RECORD_TICK:
    case RECORD_GC_ENTER:
    case RECORD_GC_EXIT:
    case RECORD_SAMPLE: normalize_from_holder(&step, entry); break;
  }
  if (step.record.ractor_kind == RACTOR_OTHER) note_ractor(&step, true);
  return normalized;
}

void normalize_loss(struct normalizer *normalizer, uint64_t count) {
  pass_on(normalizer, &(struct event){EVENT_LOSS, 0, normalizer->timeline.now, .lost = count});
}

void normalize_overflow(struct normalizer *normalizer, const struct ring_entry *entry,
                        const struct ring_cursor *ahead) {
  struct record record = record_of(entry->header);
  if (normalizer->slots[record.slot].tid > record.tid) return; // It has come late, and a newer thread has the slot.
  normalize(normalizer, entry, ahead);

  const struct track *track = timeline_track(&normalizer->timeline, record.tid);
  if (track && track->state == STATE_STARTED) {
    change(normalizer, track->tid, normalizer->timeline.now, (struct state_change){.to = STATE_UNKNOWN});
  }
}
