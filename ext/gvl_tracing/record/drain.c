#include "record/drain.h"

#include <stdlib.h>

#include "util/condition.h"
#include "util/signal_blocked_thread.h"

// A batch's output should still be in the cache when it is written.
enum { BATCH_RECORDS = 2048 };

// More than the busiest program makes during a short sleep.
enum { BUSY_SLEEP_RECORDS = 64 * 1024 };

// Hooks make no system call, so they cannot wake this thread: it polls, quickly while Ruby runs and slowly otherwise.
// Each round finds its caches cold, so in a server the number of rounds is most of this thread's cost.
#define HURRIED_SLEEP (100 * MICROSECOND)
#define SHORT_SLEEP (5 * MILLISECOND)
#define EASY_SLEEP (16 * MILLISECOND)
#define LONG_SLEEP (80 * MILLISECOND)

enum progress {
  PROGRESS_MORE,      // The batch was full.
  PROGRESS_CAUGHT_UP, // The cursor is at its end.
  PROGRESS_UNWRITTEN, // A hook is still writing the next record.
  PROGRESS_IN_DOUBT,  // The normalizer needs records that have not come yet.
};

void drain_broadcast(void *recorder, const struct event *event) {
  for (struct sink *sink = ((struct recorder *)recorder)->sinks; sink; sink = sink->next) sink->type->take(sink, event);
}

void drain_unlink(struct recorder *recorder, struct sink *sink) {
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
      progress = PROGRESS_IN_DOUBT;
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
  int64_t settled = monotonic_now();
  struct ring_cursor cursor = ring_cursor(recorder->ring);
  if (request) cursor.end = request->position;
  pthread_mutex_unlock(&recorder->lock);

  struct normalizer *normalizer = recorder->normalizer;
  cycle_scale_update(&normalizer->scale);
  normalizer->patient = !request;
  if (cursor.end - cursor.position >= BATCH_RECORDS) ring_prepare_ahead(recorder->ring, BUSY_SLEEP_RECORDS);
  enum progress progress = normalize_batch(recorder, cursor);
  if (progress == PROGRESS_CAUGHT_UP) {
    normalize_gap(recorder);
    if (request) deliver(recorder, request);
    if (!request) timeline_advance(&normalizer->timeline, settled);
  }
  recorder->host_at_ease = recorder->host->watch(&normalizer->timeline, progress == PROGRESS_IN_DOUBT);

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
    drain_unlink(recorder, sink);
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
  bool has_room = recorder->ring->capacity >= BUSY_SLEEP_RECORDS * (EASY_SLEEP / SHORT_SLEEP + 1);
  return recorder->host_at_ease && has_room ? EASY_SLEEP : SHORT_SLEEP;
}

// Returns how long to sleep next time, if nothing happens meanwhile.
static int64_t sleep_for(struct recorder *recorder, int64_t duration) {
  // Sampling happens once a round, so rounds must not fall in step with a periodic workload.
  int64_t jitter = duration * ((int64_t)(cycles_now() / 64 % 512) - 256) / 1024;
  struct timespec deadline = condition_deadline(duration + jitter);

  atomic_store(&recorder->dozing, duration > EASY_SLEEP);
  bool woken = pthread_cond_timedwait(&recorder->wake, &recorder->lock, &deadline) == 0;
  atomic_store(&recorder->dozing, false);
  if (woken || duration < SHORT_SLEEP) return SHORT_SLEEP;
  return duration * 4 < LONG_SLEEP ? duration * 4 : LONG_SLEEP;
}

static void *drain(void *argument) {
  struct recorder *recorder = argument;
#if defined(HAVE_PTHREAD_SETNAME_NP) && defined(__linux__)
  pthread_setname_np(pthread_self(), "gvl-timeline");
#endif
  int64_t next_sleep = SHORT_SLEEP;
  uint32_t position_at_wake = 0;

  pthread_mutex_lock(&recorder->lock);
  while (!drain_is_unneeded(recorder)) {
    enum progress progress = take_events(recorder);
    if (!let_sinks_work(recorder)) return NULL;
    complete_request(recorder);

    bool pressed = recorder->requests || drain_is_unneeded(recorder) || ring_is_dropping(recorder->ring);
    if (progress == PROGRESS_MORE || (pressed && progress == PROGRESS_CAUGHT_UP)) continue;

    uint32_t position = ring_head_position(recorder->ring);
    uint32_t arrived = position - position_at_wake;
    position_at_wake = position;
    if (arrived || recorder->normalizer->timeline.holder) next_sleep = sleep_while_ruby_runs(recorder);
    // A ring that fills in a few sleeps is small for its load.
    bool hurried = pressed || arrived > recorder->ring->capacity / 8;
    next_sleep = sleep_for(recorder, hurried ? HURRIED_SLEEP : next_sleep);
  }

  recorder->host->disarm();
  recorder->phase = RECORDER_ENDED;
  pthread_cond_broadcast(&recorder->served);
  pthread_mutex_unlock(&recorder->lock);
  return NULL;
}

int drain_start(struct recorder *recorder) {
  pthread_t thread;
  int error = signal_blocked_thread_start(&thread, drain, recorder);
  if (!error) recorder->drain_thread = thread;
  return error;
}
