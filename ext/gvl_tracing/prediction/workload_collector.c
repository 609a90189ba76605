#include "prediction/workload_collector.h"

#include "model/served.h"
#include "prediction/draft.h"

enum {
  REMEMBERED_WAITS = 4,
  BACKGROUND_SHARE = 10000
}; // A thread that held the GVL for less than 1 in this is left out.

#define LONGEST_HAND_OVER MILLISECOND          // A longer one is the machine's doing.
#define LONGEST_WAIT_AFTER_ANSWER MILLISECOND  // A longer one is for the next request.
#define MOST_DISPATCHER_TIME (2 * MILLISECOND) // For each request. A thread that needs more has work of its own.

// The moments at which a thread last asked for the GVL, newest first.
struct recent_waits {
  int64_t asked_at[REMEMBERED_WAITS];
};

struct thread {
  struct draft draft;
  int64_t began, drafted_until, held;
  struct recent_waits waits;
  uint64_t wakes; // Of serving threads.
  bool uses_resources;
  uint64_t awaited_lock; // The id of the last one, until its next release by anyone but the one that ends the wait.

  // A serving thread's draft is its last request, up to `answered`, and what it has done since.
  bool serves;
  bool occupied, is_job;
  uint64_t occupant; // The id of the request's span.
  struct recorded_request request;
  bool is_whole;
  size_t answered;
  struct recent_waits waker_waits;
};

static struct thread *thread_of(struct track *track) { return (struct thread *)(void *)track->extra; }

static void add_step(struct workload_collector *collector, struct thread *thread, enum step_kind kind, int64_t value) {
  draft_add(&thread->draft, (struct draft_entry){step_of(kind, value), collector->timeline.now});
  thread->uses_resources |= kind == STEP_ACQUIRE;
  collector->workload->steps_seen++;
}

// `require` is waited for once, and by no later request.
static bool is_replayed(const struct lock_change *awaited) { return awaited && awaited->kind != LOCK_REQUIRE; }

// Adds the time since the thread's last step.
static void catch_up(struct workload_collector *collector, struct track *track) {
  struct thread *thread = thread_of(track);
  int64_t began = thread->drafted_until, time = collector->timeline.now - began;
  thread->drafted_until = collector->timeline.now;
  if (track->state == STATE_ABSENT || track->state == STATE_WANTS_GVL || is_replayed(track->awaited) || !time) return;

  struct draft_entry entry = {step_of(STEP_WAIT, time), began,
                              track->reason == REASON_QUEUE || track->reason == REASON_CONDITION};
  if (state_holds_gvl(track->state)) {
    entry = (struct draft_entry){step_of(track->state == STATE_GC ? STEP_C_CALL : STEP_RUBY, time), began};
    thread->held += time;
  }
  draft_add(&thread->draft, entry);
  collector->workload->steps_seen++;
}

// ---- Requests

// Keeps what the thread did right after its answer, as far as the step `until`.
static void store_request(struct workload_collector *collector, struct thread *thread, size_t until) {
  if (!thread->answered || !thread->is_whole) return;

  size_t end = thread->answered;
  for (; end < until; end++) {
    struct step step = draft_entry(&thread->draft, end)->step;
    if (step.kind == STEP_WAIT && step.value >= LONGEST_WAIT_AFTER_ANSWER) break;
  }
  thread->request.script = draft_copy(&thread->draft, 0, end, &collector->workload->steps);
  buffer_append(&collector->workload->requests, &thread->request, sizeof thread->request);
  collector->workload->jobs += thread->is_job;
  collector->served++;
}

// The thread's last wait for work since its answer, or NULL if the request was ready for it.
static const struct draft_entry *find_idle_wait(const struct thread *thread, int64_t arrival) {
  for (size_t index = draft_count(&thread->draft); index-- > thread->answered;) {
    const struct draft_entry *entry = draft_entry(&thread->draft, index);
    if (entry->step.kind == STEP_WAIT && (entry->awaits_work || entry->began < arrival)) return entry;
  }
  return NULL;
}

// Where the next request's steps begin. A thread that was not idle has as many waits to go as the last one that was.
static size_t find_start(struct workload_collector *collector, const struct thread *thread,
                         const struct draft_entry *idle) {
  size_t index = draft_count(&thread->draft), waits = 0;
  for (; index > thread->answered; index--) {
    const struct draft_entry *entry = draft_entry(&thread->draft, index - 1);
    if (entry->step.kind != STEP_WAIT) continue;
    if (idle ? entry == idle : waits == collector->waits_to_start) break;
    waits++;
  }
  if (idle) collector->waits_to_start = waits;
  return idle || thread->serves ? index : draft_count(&thread->draft);
}

static void measure_lead(struct workload *workload, const struct thread *thread, const struct draft_entry *idle) {
  int64_t arrival = thread->request.arrival, woke_at = idle->began + (int64_t)idle->step.value;
  if (idle->began > arrival || woke_at < arrival) return;

  int count = 0;
  if (idle->awaits_work) {
    while (count < REMEMBERED_WAITS && thread->waker_waits.asked_at[count] >= arrival) count++;
    if (!count) return;
    woke_at = thread->waker_waits.asked_at[count - 1];
  }
  distribution_add(&workload->dispatcher_holds, count);
  distribution_add(&workload->lead, woke_at - arrival);
}

static void begin_request(struct workload_collector *collector, struct track *track, struct served served) {
  struct thread *thread = thread_of(track);
  struct draft *draft = &thread->draft;
  int64_t now = collector->timeline.now, arrival = now - served.queued;
  const struct draft_entry *idle = find_idle_wait(thread, arrival);
  size_t start = find_start(collector, thread, idle);
  store_request(collector, thread, idle ? start - 1 : start);

  thread->request = (struct recorded_request){arrival};
  thread->is_whole = now > collector->timeline.began;
  if (idle) measure_lead(collector->workload, thread, idle);
  draft_drop(draft, start);
  FOR_EACH(struct draft_entry, entry, &draft->entries) {
    if (entry->step.kind > STEP_WAIT) entry->step = (struct step){STEP_NONE};
  }
  add_step(collector, thread, STEP_ENTER, 0);

  if (!thread->serves && ++collector->serving_threads > collector->most_serving_threads)
    collector->most_serving_threads++;
  if (served.threads) collector->stated_threads = served.threads;
  collector->workload->without_queue_time += thread->is_whole && !served.has_queue_time;
  collector->workload->first_on_their_thread += !thread->serves && !served.threads;
  thread->serves = true;
  thread->occupied = true;
  thread->is_job = served.role == SPAN_JOB;
  thread->occupant = track->span->id;
  thread->answered = 0;
}

static void answer(struct workload_collector *collector, struct thread *thread, struct text name, enum span_end end) {
  thread->request.name = intern_add(&collector->workload->span_names, name);
  thread->request.latency = collector->timeline.now - thread->request.arrival;
  thread->is_whole &= end != SPAN_CUT;
  draft_leave(&thread->draft, thread->request.name, collector->timeline.now);
  add_step(collector, thread, STEP_ANSWER, 0);
  thread->answered = draft_count(&thread->draft);
  thread->occupied = false;
}

// A request keeps its thread while its span is paused. Between requests, spans are no steps.
static void observe_span(struct workload_collector *collector, struct track *track, const struct event *event) {
  struct thread *thread = thread_of(track);
  const struct span *span = track->span;
  bool opens = event->type == EVENT_SPAN_OPEN;
  catch_up(collector, track);
  if (thread->occupied && span->id == thread->occupant) {
    if (!opens && event->span.end != SPAN_PAUSED) answer(collector, thread, span->name, event->span.end);
    return;
  }
  struct served served = opens && !span->resumed ? served_of(buffer_text(&span->attributes)) : (struct served){0};
  if (served.role && !thread->occupied) {
    begin_request(collector, track, served);
  } else if (served.role && !span->outer) {
    collector->workload->sharing_a_thread++;
  } else if (thread->serves && !thread->occupied) {
    return;
  } else if (opens) {
    add_step(collector, thread, STEP_ENTER, 0);
  } else {
    draft_leave(&thread->draft, intern_add(&collector->workload->span_names, span->name), event->time);
  }
}

// ---- Threads

static void store_other_thread(struct workload_collector *collector, struct thread *thread, bool lasted) {
  struct workload *workload = collector->workload;
  bool wakes_often = thread->wakes && 4 * thread->wakes >= collector->wakes;
  if (wakes_often && thread->held / MOST_DISPATCHER_TIME <= (int64_t)collector->served) {
    workload->dispatcher_time += thread->held;
  } else if (thread->uses_resources ||
             thread->held > (collector->timeline.now - collector->timeline.began) / BACKGROUND_SHARE) {
    struct background background = {thread->began, lasted,
                                    draft_copy(&thread->draft, 0, draft_count(&thread->draft), &workload->steps)};
    buffer_append(&collector->backgrounds, &background, sizeof background);
  }
}

static void end_thread(struct workload_collector *collector, struct track *track, bool lasted) {
  struct thread *thread = thread_of(track);
  if (thread->serves) {
    store_request(collector, thread, draft_count(&thread->draft));
    collector->serving_threads--;
  } else {
    store_other_thread(collector, thread, lasted);
  }
  if (collector->last_other_holder == track) collector->last_other_holder = NULL;
  collector->workload->held += thread->held;
  collector->workload->too_large |= thread->draft.entries.failed;
  buffer_free(&thread->draft.entries);
}

// A serving thread that waited for work was woken by the last other thread to have run.
static void ask_for_gvl(struct workload_collector *collector, struct track *track) {
  struct thread *thread = thread_of(track);
  memmove(thread->waits.asked_at + 1, thread->waits.asked_at, sizeof thread->waits - sizeof(int64_t));
  thread->waits.asked_at[0] = collector->timeline.now;

  bool waited_for_work =
      track->state == STATE_WAITING && (track->reason == REASON_QUEUE || track->reason == REASON_CONDITION);
  if (!waited_for_work || !thread->serves || thread->occupied || !collector->last_other_holder) return;

  struct thread *waker = thread_of(collector->last_other_holder);
  thread->waker_waits = waker->waits;
  waker->wakes++;
  collector->wakes++;
}

static void change_holder(struct workload_collector *collector, struct track *track, bool takes) {
  int64_t now = collector->timeline.now, free_for = now - collector->released_at;
  if (takes && collector->released_at) {
    collector->workload->hand_over_sum += free_for < LONGEST_HAND_OVER ? free_for : LONGEST_HAND_OVER;
    collector->workload->hand_over_count++;
  }
  collector->released_at = !takes && collector->timeline.waiters ? now : 0;
  if (takes && !thread_of(track)->serves) collector->last_other_holder = track;
}

static void observe_state(struct workload_collector *collector, struct track *track,
                          const struct state_change *change) {
  struct thread *thread = thread_of(track);
  if (track->state == STATE_ABSENT) thread->began = collector->timeline.now;
  catch_up(collector, track);
  if (change->reason == REASON_PASSED) add_step(collector, thread, STEP_WAIT, 0);
  if (change->to == STATE_WANTS_GVL) ask_for_gvl(collector, track);
  if (state_holds_gvl(track->state) != state_holds_gvl(change->to))
    change_holder(collector, track, state_holds_gvl(change->to));
  if (state_ends_thread(change->to)) end_thread(collector, track, change->to == STATE_ABSENT);
}

static void observe_sample(struct workload_collector *collector, struct track *track, const struct sample *sample) {
  struct draft *draft = &thread_of(track)->draft;
  if (sample->kind == KIND_GC || sample->kind == KIND_RUBY) return;

  catch_up(collector, track);
  if (sample->kind == KIND_BLOCKED) {
    draft_reclassify(draft, STEP_BLOCKED, sample->partial ? sample->interval : sample->stall);
  } else if (sample->kind == KIND_DESCHEDULED) {
    draft_reclassify(draft, STEP_DESCHEDULED, sample->interval);
    collector->workload->descheduled += step_of(STEP_DESCHEDULED, sample->interval).value;
  } else {
    draft_reclassify(draft, STEP_C_CALL, sample->stall ? sample->stall : sample->interval);
  }
}

// ---- Locks and pools

static uint32_t resource_id(struct workload_collector *collector, const struct lock_change *named) {
  bool is_pool = named->kind == LOCK_POOL;
  uint32_t id = workload_add_resource(collector->workload, named->name,
                                      (struct resource){is_pool, is_pool && named->size ? named->size : 1});
  while (collector->leased.size <= id * sizeof id && !collector->leased.failed)
    buffer_append(&collector->leased, &(uint32_t){0}, sizeof id);
  return collector->leased.failed ? 0 : id;
}

static void observe_pool(struct workload_collector *collector, struct track *track, const struct lock_change *change) {
  const struct lock_change *named =
      change->action == LOCK_RETURNS ? timeline_leases(track)[timeline_find_lease(track, change->id)] : change;
  uint32_t id = resource_id(collector, named);
  if (!id) return;

  uint32_t *leased = (uint32_t *)(void *)collector->leased.bytes + id;
  struct resource *pool = workload_resource(collector->workload, id);
  if (change->action == LOCK_WAITS) {
    if (*leased > pool->most_leased_at_a_wait) pool->most_leased_at_a_wait = *leased;
  } else {
    *leased += change->action == LOCK_LEASES ? 1 : UINT32_MAX;
    add_step(collector, thread_of(track), change->action == LOCK_LEASES ? STEP_ACQUIRE : STEP_RELEASE, id);
  }
}

// Only its waiters name a lock. It has been held since the first of them began to wait.
static void observe_release(struct workload_collector *collector, struct track *releaser, uint64_t lock) {
  const struct track *first = NULL;
  bool after_waiting = thread_of(releaser)->awaited_lock == lock;
  for (struct track *track = collector->timeline.first_track; track; track = track->next) {
    if (is_replayed(track->awaited) && track->awaited->id == lock) {
      if (!first || track->since < first->since) first = track;
    } else if (thread_of(track)->awaited_lock == lock) {
      thread_of(track)->awaited_lock = 0;
    }
  }
  uint32_t id = first ? resource_id(collector, first->awaited) : 0;
  if (!id) return;

  draft_release_lock(&thread_of(releaser)->draft, id, after_waiting, first->since, collector->timeline.now);
  thread_of(releaser)->uses_resources = true;
}

static void observe_lock(struct workload_collector *collector, struct track *track, const struct lock_change *change) {
  struct thread *thread = thread_of(track);
  catch_up(collector, track);
  if (change->kind == LOCK_POOL || change->action == LOCK_RETURNS) {
    observe_pool(collector, track, change);
  } else if (thread->serves && !thread->occupied) {
    return; // The server's own locks.
  } else if (change->action == LOCK_RELEASES) {
    observe_release(collector, track, change->id);
  } else if (is_replayed(change)) {
    uint32_t id = resource_id(collector, change);
    if (id) draft_wait_for_lock(&thread->draft, id, collector->timeline.now);
    thread->awaited_lock = change->id;
  }
}

static void observe(void *context, struct track *track, const struct event *event) {
  if (event->type == EVENT_STATE) {
    observe_state(context, track, &event->state);
  } else if (event->type == EVENT_SPAN_OPEN || event->type == EVENT_SPAN_CLOSE) {
    observe_span(context, track, event);
  } else if (event->type == EVENT_SAMPLE) {
    observe_sample(context, track, &event->sample);
  } else if (event->type == EVENT_LOCK) {
    observe_lock(context, track, &event->lock);
  }
}

void workload_collector_init(struct workload_collector *collector, struct workload *workload) {
  *collector = (struct workload_collector){workload, .waits_to_start = SIZE_MAX};
  timeline_init(&collector->timeline, &(struct timeline_observer){observe, collector, sizeof(struct thread)});
}

void workload_collector_take(struct workload_collector *collector, const struct event *event) {
  struct workload *workload = collector->workload;
  workload->too_large |= workload->steps_seen > workload->step_limit;
  if (!workload->too_large) timeline_apply(&collector->timeline, event);
}

void workload_collector_free(struct workload_collector *collector) {
  struct workload *workload = collector->workload;
  int64_t began = collector->timeline.began, ended = collector->timeline.now;
  timeline_free(&collector->timeline);
  if (collector->served) {
    uint32_t threads = collector->stated_threads ? collector->stated_threads : collector->most_serving_threads;
    if (threads > workload->threads) workload->threads = threads;
    if (began < workload->began) workload->began = began;
    if (ended > workload->ended) workload->ended = ended;
  }
  if (collector->served > workload->most_served) {
    workload->most_served = collector->served;
    buffer_free(&workload->backgrounds);
    workload->backgrounds = collector->backgrounds;
  } else {
    buffer_free(&collector->backgrounds);
  }
  buffer_free(&collector->leased);
}
