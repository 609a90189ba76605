// Which thread an event is about. Each living thread has a slot in a fixed table, so that a hook allocates nothing, and
// the tracer keeps no Thread object alive.
//
// Lifetime: a slot is taken at the thread's first event or by the thread snapshot, and freed at its last. Slots are
// valid only while the thread hook stays on; threads_forget clears them before it is next turned on.
//
// Ordering: hooks about one thread never overlap each other or that thread's own code, so a slot needs no lock. Taking
// and freeing slots is lock-free.
#pragma once

#include <pthread.h>

#include "cruby/versions.h"
#include "record/live_counters.h"
#include "record/record.h"
#include "util/cpu_clock.h"

// How far a thread's time has been divided into computing and descheduled (cruby/descheduling.h).
struct cpu_account {
  uint64_t at;             // In cycles. Never before the present hold's start.
  bool by_sample;          // Whether `off_cpu` and `sleeps` are from a sample in the present hold.
  uint32_t os_thread_id;   // That `on_cpu` is about.
  int64_t on_cpu, off_cpu; // Readings of stall_off_cpu_clock, and of the rest of the wall clock.
  int64_t sleeps;          // See os_thread_own_sleeps.
};

// A thread's sleeps on locks and pools, in cycles, for a span that cannot wait for the drain thread (cruby/locks.h).
struct lock_waits {
  uint64_t since; // The latest sleep's beginning.
  bool is_for_pool;
  int64_t lock, pool; // Of the sleeps that have ended.
};

struct traced_thread {
  uint32_t tid; // 0 while the slot is free.
  uint16_t slot;
  _Atomic uint16_t next_free;
  enum ractor_kind ractor_kind;
  bool holding; // Whether the hooks last saw it take its GVL, rather than let go.
  VALUE object; // Compared, never followed. Ruby pins a living Thread. 0 until known.
  bool has_run;
  pthread_t last_ran_on;
  _Atomic uint32_t os_thread_id; // Of the OS thread that last ran it. The drain thread reads it.
  uint32_t recorded_os_thread_id;
  _Atomic cpu_clock_id cpu_clock; // That OS thread's; NO_CPU_CLOCK until `has_run`. The drain thread reads it.
  struct thread_counters counters;
  struct cpu_account accounted;
  _Atomic uint64_t awaited_lock; // The id of the lock that it sleeps on, until that is released (cruby/locks.h).
  struct lock_waits lock_waits;
  VALUE pool;             // A Fixnum while it gets a connection, and otherwise 0.
  int64_t fiber_since;    // `accounted.on_cpu` as the running fiber was first sampled; 0 after a switch of fibers.
  struct live_span *span; // The innermost open one (cruby/spans.h).
  VALUE fiber;            // The running one. Valid, and marked, only while there is a `span`.
  _Atomic int64_t longest_sleep; // With the GVL, since a stall watch last took it, and in `longest_sleep_call`.
  atomic_int longest_sleep_call;
  unsigned gaps_seen; // The recorder's `gaps` when its open spans were last recorded.
};

void threads_init(void);

// No hook may be running.
void threads_forget(void);

// Until the thread snapshot has registered the threads that exist, only a hook with the GVL may give one a slot, or
// the two would race. `other_ractors` tells of threads that the thread snapshot cannot list.
void threads_end_snapshot(bool other_ractors);

// These return NULL when there is no slot and none can be taken.

// For a thread hook, other than for EXITED.
struct traced_thread *thread_of_event(rb_event_flag_t event, const rb_internal_thread_event_data_t *data);

// For EXITED and, where HOOKS_MAY_LACK_CURRENT_THREAD, for a thread's last SUSPENDED. Takes no slot.
struct traced_thread *thread_of_exit(const rb_internal_thread_event_data_t *data);

// For a thread that holds its GVL. Its kind of Ractor is known afterwards.
struct traced_thread *thread_current(void);

// For the thread snapshot: a living thread of the main Ractor. `os_thread_id` is 0 when Ruby gives none.
struct traced_thread *thread_adopt(VALUE object, uint32_t os_thread_id);

// For any Thread. One that is not yet initialized, or that ended before the gem was loaded, has no storage to read, so
// this searches the slots. Takes no slot.
struct traced_thread *thread_search(VALUE object);

// Unless EVENTS_NAME_THEIR_THREAD, a thread that has never run is known only by its OS thread. Takes no slot.
struct traced_thread *thread_search_by_os_thread_id(uint32_t os_thread_id);

void thread_free_slot(struct traced_thread *thread);

// Slots are numbered from 1 up to, but not including, thread_slot_limit().
struct traced_thread *thread_in_slot(uint32_t slot);
uint32_t thread_slot_limit(void);

// The kind of Ractor of the calling OS thread, which must have a current Ruby thread.
enum ractor_kind ractor_kind_of_caller(void);

// Makes threads_seen_other_ractor true, and returns RACTOR_OTHER.
enum ractor_kind threads_note_other_ractor(void);

// Whether any thread outside the main Ractor has been seen in this process.
bool threads_seen_other_ractor(void);

// Notes that the calling OS thread runs `thread` now.
void thread_note_os_thread(struct traced_thread *thread);

static inline struct record thread_record(const struct traced_thread *thread, enum record_type type, unsigned detail) {
  return (struct record){thread->tid, thread->slot, (uint8_t)detail, type, thread->ractor_kind};
}
