#include "record/recorder.h"

#include <errno.h>
#include <stdlib.h>

#include "record/drain.h"
#include "util/condition.h"

enum { OVERFLOW_RING_BYTES = 512 * 1024 };

// Healthy work is over far sooner.
#define STALLED_AFTER (10 * MILLISECOND)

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

  recorder->normalizer = normalizer_new(recorder->host->silent_preemption, drain_broadcast, recorder);
  if (!recorder->normalizer) return ENOMEM;

  int error = drain_start(recorder);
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
  if (drain_is_unneeded(recorder)) pthread_cond_signal(&recorder->wake);
  pthread_mutex_unlock(&recorder->lock);
}

bool recorder_reap(struct recorder *recorder) {
  pthread_mutex_lock(&recorder->lock);
  while (recorder->phase == RECORDER_RUNNING && drain_is_unneeded(recorder)) {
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
  if (sink && monotonic_now() - recorder->working_since >= STALLED_AFTER && drain_start(recorder) == 0) {
    // The stalled thread inherits the recorder's reference, and releases it if the work ever returns.
    pthread_detach(stalled);
    drain_unlink(recorder, sink);
    sink->abandoned = true;
    recorder->working = NULL;
  }
  pthread_mutex_unlock(&recorder->lock);
}

void recorder_await_or_abandon(struct recorder *recorder, struct sink *sink, int64_t deadline) {
  int64_t timeout = deadline - monotonic_now();
  for (; !recorder_await(recorder, sink, timeout > 0 ? timeout : 0); timeout = STALLED_AFTER) abandon_stalled(recorder);
}

bool recorder_has_abandoned(struct recorder *recorder, const struct sink *sink) {
  pthread_mutex_lock(&recorder->lock);
  bool abandoned = sink->abandoned;
  pthread_mutex_unlock(&recorder->lock);
  return abandoned;
}
