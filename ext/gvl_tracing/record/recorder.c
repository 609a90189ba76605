#include "record/recorder.h"

#include <errno.h>
#include <stdlib.h>

#include "util/threading.h"

enum {
  OVERFLOW_RING_BYTES = 512 * 1024,
  BATCH_RECORDS = 2048,           // A batch's output should still be in the cache when it is written.
  BUSY_SLEEP_RECORDS = 64 * 1024, // More than the busiest program makes during USUAL_POLL.
};

// A sink that works for this long is taken to be stuck.
#define STALLED_AFTER (10 * MILLISECOND)

// While Ruby runs, this thread polls, so that the hooks need no system call. Once Ruby rests it sleeps for longer, and
// the first hook wakes it. Each round finds its caches cold, so the number of rounds is most of this thread's cost.
#define FAST_POLL (100 * MICROSECOND)
#define LONG_SLEEP (80 * MILLISECOND)
#define IDLE_SLEEP (2 * SECOND)
#define HELD_UP_AFTER (3 * MILLISECOND)

enum progress {
  PROGRESS_MORE,      // The batch was full.
  PROGRESS_CAUGHT_UP, // The cursor is at its end.
  PROGRESS_UNWRITTEN, // A hook is still writing the next record.
  PROGRESS_UNDECIDED, // The normalizer needs records that have not come yet.
};

// ---- The drain thread. In each round it normalizes a batch, hands the events to the sinks, and lets them work.

// The caller holds the lock.
static bool is_unneeded(const struct recorder *recorder) {
  return !recorder->references && !recorder->sinks && !recorder->requests;
}

static void broadcast(void *recorder, const struct event *event) {
  for (struct sink *sink = ((struct recorder *)recorder)->sinks; sink; sink = sink->next) sink->type->take(sink, event);
}

// The caller holds the lock, and later releases the recorder's reference to the sink.
static void unlink_sink(struct recorder *recorder, struct sink *sink) {
  struct sink **link = &recorder->sinks;
  while (*link != sink) link = &(*link)->next;
  *link = sink->next;
  sink->attached = false;
}

static INLINE_CALLEES enum progress normalize_batch(struct recorder *recorder, struct ring_cursor cursor) {
  enum progress progress = PROGRESS_MORE;
  for (int count = 0; count < BATCH_RECORDS && progress == PROGRESS_MORE; count++) {
    struct ring_entry entry;
    if (!ring_next(&cursor, &entry)) {
      progress = cursor.position == cursor.end ? PROGRESS_CAUGHT_UP : PROGRESS_UNWRITTEN;
    } else if (!normalize(recorder->normalizer, &entry, &cursor)) {
      cursor.position = entry.position;
      progress = PROGRESS_UNDECIDED;
    }
  }
  ring_release(recorder->ring, cursor.position);
  return progress;
}

// Ends the gap, if the ring has been read up to one.
static void normalize_gap(struct recorder *recorder) {
  uint32_t dropped = ring_take_drops(recorder->ring);
  if (dropped) {
    normalize_loss(recorder->normalizer, dropped);
    recorder->gaps++;
  }
  if (ring_is_dropping(recorder->ring)) return;

  struct ring_cursor cursor = ring_cursor(recorder->overflow);
  if (cursor.position != cursor.end) cycle_scale_update(&recorder->normalizer->scale);
  for (struct ring_entry entry; ring_next(&cursor, &entry);) normalize_overflow(recorder->normalizer, &entry, &cursor);
  ring_release(recorder->overflow, cursor.position);
  ring_take_drops(recorder->overflow); // The main ring has counted these already.
}

static void take(void *sink, const struct event *event) { ((struct sink *)sink)->type->take(sink, event); }

static void deliver(struct recorder *recorder, struct request *request) {
  struct timeline *timeline = &recorder->normalizer->timeline;
  struct sink *sink = request->sink;
  timeline_advance(timeline, request->time);
  request->delivered = true;

  if (request->type == REQUEST_ATTACH) {
    timeline_replay(timeline, request->tid, take, sink);
    sink_retain(sink);
    pthread_mutex_lock(&recorder->lock);
    sink->next = recorder->sinks;
    sink->attached = true;
    recorder->sinks = sink;
    pthread_mutex_unlock(&recorder->lock);
  } else if (sink->attached) {
    take(sink,
         &(struct event){request->type == REQUEST_DETACH ? EVENT_END : EVENT_CHECKPOINT, request->tid, timeline->now});
  }
}

// Takes events up to the next request, or the present. Called with the lock, which it lets go of meanwhile.
static enum progress take_events(struct recorder *recorder) {
  struct request *request = recorder->requests;
  if (request && request->delivered) return PROGRESS_MORE;

  // The cursor is made under the lock, so that it cannot pass the position of a request that is being queued.
  int64_t safe_time = monotonic_now(); // The cursor covers every record pushed before this.
  struct ring_cursor cursor = ring_cursor(recorder->ring);
  if (request) cursor.end = request->position;
  pthread_mutex_unlock(&recorder->lock);

  struct normalizer *normalizer = recorder->normalizer;
  cycle_scale_update(&normalizer->scale);
  normalizer->may_wait = !request;
  if (cursor.end - cursor.position >= BATCH_RECORDS) ring_prepare_ahead(recorder->ring, BUSY_SLEEP_RECORDS);
  enum progress progress = normalize_batch(recorder, cursor);
  if (progress == PROGRESS_CAUGHT_UP) {
    normalize_gap(recorder);
    if (request) deliver(recorder, request);
    if (!request) timeline_advance(&normalizer->timeline, safe_time);
  }
  if (normalizer->timeline.holder) throttle_watch_refresh(&normalizer->payloads.throttling, safe_time);
  recorder->allowed_sleep = recorder->host->poll(&normalizer->timeline, progress == PROGRESS_UNDECIDED);

  pthread_mutex_lock(&recorder->lock);
  return progress;
}

// Called with the lock. Returns false, without it, if this thread was replaced while a sink worked.
static bool let_sinks_work(struct recorder *recorder) {
  int64_t now = recorder->normalizer->timeline.now;
  for (struct sink *sink = recorder->sinks, *next; sink; sink = next) {
    recorder->working = sink;
    recorder->working_since = monotonic_now();
    pthread_mutex_unlock(&recorder->lock);
    bool wants_more = sink->type->work(sink, now);
    pthread_mutex_lock(&recorder->lock);

    if (sink->abandoned) {
      pthread_mutex_unlock(&recorder->lock);
      sink_release(sink);
      return false;
    }
    recorder->working = NULL;
    next = sink->next;
    if (wants_more) continue;
    unlink_sink(recorder, sink);
    sink_release(sink);
  }
  return true;
}

static void complete_request(struct recorder *recorder) {
  struct request *request = recorder->requests;
  if (!request || !request->delivered) return;

  recorder->requests = request->next;
  request->sink->unserved_requests--;
  sink_release(request->sink);
  free(request);
  pthread_cond_broadcast(&recorder->served);
}

static int64_t sleep_while_ruby_runs(const struct recorder *recorder) {
  bool has_room = recorder->ring->capacity >= BUSY_SLEEP_RECORDS * (SLOW_POLL / USUAL_POLL + 1);
  return has_room ? recorder->allowed_sleep : USUAL_POLL;
}

static bool sinks_are_idle(const struct recorder *recorder, int64_t sleep) {
  int64_t until = recorder->normalizer->timeline.now + sleep * 5 / 4; // With the jitter.
  for (const struct sink *sink = recorder->sinks; sink; sink = sink->next) {
    if (!sink->type->is_idle || !sink->type->is_idle(sink, until)) return false;
  }
  return true;
}

// After a sleep of `last` in which no record came.
static int64_t sleep_while_ruby_rests(const struct recorder *recorder, int64_t last) {
  if (last <= SLOW_POLL) return 2 * SLOW_POLL;
  for (int64_t sleep = IDLE_SLEEP; sleep > LONG_SLEEP; sleep /= 2) {
    if (sinks_are_idle(recorder, sleep)) return sleep;
  }
  return LONG_SLEEP;
}

// `position` is the ring's head, as it was when `duration` was chosen.
static void sleep_for(struct recorder *recorder, int64_t duration, uint32_t position) {
  // Sampling happens once a round, so rounds must not fall in step with a periodic workload.
  int64_t jitter = duration * ((int64_t)(cycles_now() / 64 % 512) - 256) / 1024;
  struct timespec deadline = condition_deadline(duration + jitter);

  recorder->due_at = monotonic_now() + duration + jitter;
  recorder->nanoseconds_per_cycle = recorder->normalizer->scale.nanoseconds_per_cycle;

  // A hook pushes and then reads the flag, while this sets the flag and then reads the head.
  bool is_long = duration > SLOW_POLL;
  recorder->in_long_sleep = is_long;
  if (!is_long || ring_head_position(recorder->ring) == position) {
    pthread_cond_timedwait(&recorder->wake, &recorder->lock, &deadline);
  }
  recorder->in_long_sleep = false;

  int64_t now = monotonic_now();
  if (is_long) recorder->rested_until = now;
  if (now - recorder->due_at > HELD_UP_AFTER) recorder->held_up_until = now;
  recorder->due_at = 0;
}

static void *drain(void *argument) {
  struct recorder *recorder = argument;
#if defined(HAVE_PTHREAD_SETNAME_NP) && defined(__linux__)
  pthread_setname_np(pthread_self(), "gvl-timeline");
#endif
  int64_t sleep = USUAL_POLL;
  uint32_t position_at_wake = 0;

  pthread_mutex_lock(&recorder->lock);
  while (!is_unneeded(recorder)) {
    enum progress progress = take_events(recorder);
    if (!let_sinks_work(recorder)) return NULL;
    complete_request(recorder);

    bool has_backlog = recorder->requests || is_unneeded(recorder) || ring_is_dropping(recorder->ring);
    if (progress == PROGRESS_MORE || (has_backlog && progress == PROGRESS_CAUGHT_UP)) continue;

    uint32_t position = ring_head_position(recorder->ring);
    uint32_t arrived = position - position_at_wake;
    position_at_wake = position;
    bool ruby_runs = arrived || recorder->normalizer->timeline.holder || progress != PROGRESS_CAUGHT_UP;
    sleep = ruby_runs ? sleep_while_ruby_runs(recorder) : sleep_while_ruby_rests(recorder, sleep);
    // A ring that fills in a few sleeps is small for its load.
    if (has_backlog || arrived > recorder->ring->capacity / 8) sleep = FAST_POLL;
    sleep_for(recorder, sleep, position);
  }

  recorder->host->disarm();
  recorder->phase = RECORDER_ENDED;
  pthread_cond_broadcast(&recorder->served);
  pthread_mutex_unlock(&recorder->lock);
  return NULL;
}

// The caller holds the lock. Returns 0 or an errno.
static int start_drain_thread(struct recorder *recorder) {
  pthread_t thread;
  int error = signal_blocked_thread_start(&thread, drain, recorder);
  if (!error) recorder->drain_thread = thread;
  return error;
}

// ---- Other threads.

void recorder_init(struct recorder *recorder, const struct recorder_host *host) {
  recorder_free_rings(recorder);
  *recorder = (struct recorder){.host = host};
  pthread_mutex_init(&recorder->lock, NULL);
  condition_init(&recorder->wake);
  condition_init(&recorder->served);
}

void recorder_free_rings(struct recorder *recorder) {
  ring_free(recorder->ring);
  ring_free(recorder->overflow);
  recorder->ring = recorder->overflow = NULL;
}

// A hook may yet write to a ring that was kept. Such a record is stamped before the new normalizer began, and is
// ignored.
static struct ring *empty_ring(struct ring *kept, size_t bytes) {
  uint32_t capacity = ring_capacity_for(bytes);
  if (!kept || kept->capacity != capacity) {
    struct ring *ring = ring_new(capacity);
    if (ring && kept) ring_retire(kept);
    return ring;
  }
  struct ring_cursor cursor = ring_cursor(kept);
  for (struct ring_entry entry; ring_next(&cursor, &entry);) continue;
  ring_release(kept, cursor.position);
  ring_take_drops(kept);
  return kept;
}

// The drain thread has already let go of the lock for the last time, so the join is immediate.
static void clear_up(struct recorder *recorder) {
  if (recorder->phase != RECORDER_ENDED) return;
  pthread_join(recorder->drain_thread, NULL);
  normalizer_free(recorder->normalizer);
  recorder->normalizer = NULL;
  recorder->phase = RECORDER_IDLE;
}

static int start(struct recorder *recorder, size_t ring_bytes) {
  struct ring *ring = empty_ring(recorder->ring, ring_bytes);
  if (!ring) return ENOMEM;
  recorder->ring = ring;
  recorder->overflow = empty_ring(recorder->overflow, OVERFLOW_RING_BYTES);
  if (!recorder->overflow) return ENOMEM;

  recorder->normalizer = normalizer_new(recorder->host->silent_preemption, broadcast, recorder);
  if (!recorder->normalizer) return ENOMEM;
  recorder->normalizer->payloads.unwind = recorder->host->unwind;

  int error = start_drain_thread(recorder);
  if (error) normalizer_free(recorder->normalizer);
  if (!error) recorder->phase = RECORDER_RUNNING;
  return error;
}

int recorder_retain(struct recorder *recorder, size_t ring_bytes, bool *started) {
  pthread_mutex_lock(&recorder->lock);
  clear_up(recorder);
  *started = recorder->phase == RECORDER_IDLE;
  int error = *started ? start(recorder, ring_bytes) : 0;
  if (!error) recorder->references++;
  pthread_mutex_unlock(&recorder->lock);
  return error;
}

void recorder_release(struct recorder *recorder) {
  pthread_mutex_lock(&recorder->lock);
  recorder->references--;
  if (is_unneeded(recorder)) pthread_cond_signal(&recorder->wake);
  pthread_mutex_unlock(&recorder->lock);
}

bool recorder_reap(struct recorder *recorder) {
  pthread_mutex_lock(&recorder->lock);
  while (recorder->phase == RECORDER_RUNNING && is_unneeded(recorder)) {
    pthread_cond_wait(&recorder->served, &recorder->lock);
  }
  clear_up(recorder);
  bool idle = recorder->phase == RECORDER_IDLE;
  pthread_mutex_unlock(&recorder->lock);
  return idle;
}

int recorder_request(struct recorder *recorder, enum request_type type, struct sink *sink, uint32_t tid) {
  struct request *request = malloc(sizeof *request);
  if (!request) return ENOMEM;

  pthread_mutex_lock(&recorder->lock);
  bool futile = type == REQUEST_ATTACH ? !recorder->references : !sink->attached && !sink->unserved_requests;
  if (!futile) {
    *request = (struct request){type, sink, tid, ring_head_position(recorder->ring), monotonic_now()};
    struct request **link = &recorder->requests;
    while (*link) link = &(*link)->next;
    *link = request;
    sink_retain(sink);
    sink->unserved_requests++;
    pthread_cond_signal(&recorder->wake);
  }
  pthread_mutex_unlock(&recorder->lock);
  if (futile) free(request);
  return 0;
}

bool recorder_await(struct recorder *recorder, struct sink *sink, int64_t timeout) {
  struct timespec deadline = condition_deadline(timeout);
  pthread_mutex_lock(&recorder->lock);
  int error = 0;
  while (sink->unserved_requests && !error) {
    error = pthread_cond_timedwait(&recorder->served, &recorder->lock, &deadline);
  }
  bool served = !sink->unserved_requests;
  pthread_mutex_unlock(&recorder->lock);
  return served;
}

// If the drain thread is stuck in a sink's work, leaves it there, drops that sink and starts a new drain thread.
static void abandon_stalled(struct recorder *recorder) {
  pthread_mutex_lock(&recorder->lock);
  struct sink *sink = recorder->working;
  pthread_t stalled = recorder->drain_thread;
  if (sink && monotonic_now() - recorder->working_since >= STALLED_AFTER && start_drain_thread(recorder) == 0) {
    // The stalled thread inherits the recorder's reference, and releases it if the work ever returns.
    pthread_detach(stalled);
    unlink_sink(recorder, sink);
    sink->abandoned = true;
    recorder->working = NULL;
  }
  pthread_mutex_unlock(&recorder->lock);
}

void recorder_await_or_abandon(struct recorder *recorder, struct sink *sink, int64_t deadline) {
  int64_t timeout = deadline - monotonic_now();
  for (; !recorder_await(recorder, sink, timeout > 0 ? timeout : 0); timeout = STALLED_AFTER) abandon_stalled(recorder);
}

// A hook must not wait for the lock. Without it the signal may come just before the sleep, so the flag then stays set,
// and the next hook signals again.
void recorder_end_long_sleep(struct recorder *recorder) {
  if (pthread_mutex_trylock(&recorder->lock) == 0) {
    recorder->in_long_sleep = false;
    pthread_mutex_unlock(&recorder->lock);
  }
  pthread_cond_signal(&recorder->wake);
}

bool recorder_was_held_up(const struct recorder *recorder, int64_t last) {
  int64_t now = monotonic_now(), due_at = recorder->due_at; // Before `held_up_until`, which is written first.
  return (due_at && now - due_at > HELD_UP_AFTER) || recorder->held_up_until > now - last;
}

bool recorder_has_abandoned(struct recorder *recorder, const struct sink *sink) {
  pthread_mutex_lock(&recorder->lock);
  bool abandoned = sink->abandoned;
  pthread_mutex_unlock(&recorder->lock);
  return abandoned;
}
