// One process's recording: the ring that hooks fill, the thread that drains it, and the sinks that share the result.
//
// It runs from recorder_retain until it has neither a reference nor a sink. Then the drain thread disarms the hooks and
// ends by itself, and recorder_reap clears up.
//
// Threads: recorder_retain, recorder_reap and recorder_free_rings must not overlap one another (the GVL sees to that).
// Every other function is for any thread. `lock` is never held across a sink's callback, so no caller waits for I/O
// except in recorder_await.
#pragma once

#include <pthread.h>

#include "model/sink.h"
#include "record/normalizer.h"

#define USUAL_POLL (5 * MILLISECOND)
#define SLOW_POLL (16 * MILLISECOND)

// What the recorder needs from the virtual machine. The functions run on the drain thread.
struct recorder_host {
  bool silent_preemption; // See struct normalizer.

  // Called once a round, with all that has been normalized. `undecided`: the normalizer cannot tell yet whether the
  // last holder let go. Returns how long to sleep while Ruby runs, from USUAL_POLL to SLOW_POLL.
  int64_t (*poll)(const struct timeline *timeline, bool undecided);

  // Stops hooks from making new records, as the drain thread ends.
  void (*disarm)(void);

  snapshot_unwinder *unwind;
};

// How long anyone waits for a disk. docs/safety.md states it.
#define SINK_DEADLINE (5 * SECOND)

enum request_type {
  REQUEST_ATTACH,     // The sink takes the present state of every thread, and then every event.
  REQUEST_CHECKPOINT, // The sink takes an EVENT_CHECKPOINT.
  REQUEST_DETACH,     // The sink takes an EVENT_END, and is dropped.
};

// Requests bypass the ring, so that none is ever lost, and are served when the drain thread reaches their position.
struct request {
  enum request_type type;
  struct sink *sink;
  uint32_t tid, position;
  int64_t time;
  bool delivered; // Only the sinks' work is left to do.
  struct request *next;
};

struct recorder {
  struct ring *_Atomic ring;
  struct ring *overflow;     // Takes the starts, names and ends of threads while `ring` is dropping.
  atomic_bool in_long_sleep; // The drain thread has stopped polling, and needs recorder_wake.
  atomic_uint gaps; // How many gaps in the ring have ended. What is pushed after this has grown comes after the loss.

  // The drain thread writes these, for recorder_was_held_up and for hooks that measure a time.
  _Atomic int64_t due_at, held_up_until; // `due_at` is 0 while it is awake.
  _Atomic double nanoseconds_per_cycle;

  const struct recorder_host *host;
  struct normalizer *normalizer; // The drain thread's.
  int64_t allowed_sleep;         // The drain thread's: the host's last `poll`.
  int64_t rested_until;          // The drain thread's: the end of its last long sleep.

  pthread_mutex_t lock; // Guards all below. The drain thread alone changes `sinks`, and reads it without the lock.
  pthread_cond_t wake, served;
  enum { RECORDER_IDLE, RECORDER_RUNNING, RECORDER_ENDED } phase;
  pthread_t drain_thread;
  unsigned references;
  struct request *requests;
  struct sink *sinks;
  struct sink *working; // While this sink's `work` runs, recorder_await_or_abandon may change `sinks` instead.
  int64_t working_since;
};

// For a zeroed recorder, or in a forked child, where it abandons the parent's recording without touching its sinks.
void recorder_init(struct recorder *recorder, const struct recorder_host *host);

// Keeps the recorder running, and starts it if need be, with a ring of `ring_bytes`. Returns 0 or an errno.
// `*started` tells whether this is a new recording; the caller then arms the hooks.
int recorder_retain(struct recorder *recorder, size_t ring_bytes, bool *started);
void recorder_release(struct recorder *recorder);

// If nothing needs the recorder, waits a moment for the drain thread to end. Returns whether it is now idle.
bool recorder_reap(struct recorder *recorder);

// For an idle recorder that no hook can still be writing to. Rings that are not freed serve the next recording.
void recorder_free_rings(struct recorder *recorder);

// Queues a request, to take effect after every record made so far. `tid` is the caller's thread. REQUEST_ATTACH does
// nothing unless the recorder is retained, nor do other requests to a sink that is not attached. Returns 0 or ENOMEM.
int recorder_request(struct recorder *recorder, enum request_type type, struct sink *sink, uint32_t tid);

// Waits at most `timeout` nanoseconds for all of the sink's requests to be served, and its work on them to be done.
bool recorder_await(struct recorder *recorder, struct sink *sink, int64_t timeout);

// As recorder_await, but until the requests are served. From `deadline` on, a sink in whose work the drain thread is
// stuck is abandoned, whichever sink that is, and a new drain thread goes on without it.
void recorder_await_or_abandon(struct recorder *recorder, struct sink *sink, int64_t deadline);

bool recorder_has_abandoned(struct recorder *recorder, const struct sink *sink);

// Whether the drain thread has overrun a sleep by some milliseconds, at any time in the `last` nanoseconds.
bool recorder_was_held_up(const struct recorder *recorder, int64_t last);

void recorder_end_long_sleep(struct recorder *recorder);

// For a hook that has just pushed a sign that Ruby runs. It makes a system call only to end a long sleep.
static inline void recorder_wake(struct recorder *recorder) {
  if (atomic_load_explicit(&recorder->in_long_sleep, memory_order_relaxed)) recorder_end_long_sleep(recorder);
}

// ---- For hooks. These return false when the record was dropped.

static inline bool recorder_push(struct recorder *recorder, struct record record, uint64_t cycles) {
  return ring_push(recorder->ring, record_header(record), cycles);
}

static inline bool recorder_push_payload(struct recorder *recorder, struct record record, uint64_t cycles,
                                         struct text payload) {
  return ring_push_payload(recorder->ring, record_header(record), cycles, payload);
}

// For what no later record repeats: a thread's start, name and end.
static inline void recorder_push_lifecycle(struct recorder *recorder, struct record record, uint64_t cycles,
                                           struct text payload) {
  if (recorder_push_payload(recorder, record, cycles, payload)) return;
  ring_push_payload(recorder->overflow, record_header(record), cycles, payload);
}

// The nanoseconds from one reading of the cycle counter to another; 0 until the drain thread has first slept.
static inline int64_t recorder_time_between(const struct recorder *recorder, uint64_t from, uint64_t to) {
  return (int64_t)((double)(int64_t)(to - from) * recorder->nanoseconds_per_cycle);
}
