// Which thread an event is about. Each living thread has a seat in a fixed table, so that a hook allocates nothing, and
// the tracer keeps no Thread object alive.
//
// Lifetime: a seat is taken at the thread's first event or by the census, and freed at its last. Seats are valid only
// while the thread hook stays on; threads_forget clears them before it is next turned on.
//
// Ordering: hooks about one thread never overlap each other or that thread's own code, so a seat needs no lock. Taking
// and freeing seats is lock-free.
#pragma once

#include <pthread.h>
#include <time.h>

#include "record/live_counters.h"
#include "record/record.h"
#include "cruby/versions.h"

struct traced_thread {
  uint32_t tid; // 0 while the seat is free.
  uint16_t seat;
  _Atomic uint16_t next_free;
  enum placement placement;
  bool holding; // Whether the hooks last saw it take its GVL, rather than let go.
  VALUE object; // Compared, never followed. Ruby pins a living Thread. 0 until known.
  bool has_run;
  pthread_t last_ran_on;
  uint32_t native_id; // Of the OS thread that last ran it.
  uint32_t recorded_native_id;
  _Atomic clockid_t cpu_clock; // That OS thread's, if `has_cpu_clock`. The drain thread reads it.
  atomic_bool has_cpu_clock;
  struct account account;
  struct live_span *span; // The innermost open one (cruby/spans.h).
  VALUE fiber;            // The running one. Valid, and marked, only while there is a `span`.
  unsigned gaps_seen;     // The recorder's count when its spans were last stated.
};

void threads_init(void);

// No hook may be running.
void threads_forget(void);

// Until the census has seated the threads that exist, only a hook with the GVL may seat one: two would race.
// `other_ractors` tells of threads that the census cannot list.
void threads_end_census(bool other_ractors);

// These return NULL when there is no seat and none can be taken.

// For a thread hook, other than for EXITED.
struct traced_thread *thread_of_event(rb_event_flag_t event, const rb_internal_thread_event_data_t *data);

// For EXITED, and on 3.2 for a thread's last SUSPENDED. Takes no seat.
struct traced_thread *thread_of_exit(const rb_internal_thread_event_data_t *data);

// For a thread that holds its GVL. Its placement is known afterwards.
struct traced_thread *thread_current(void);

// For the census: a living thread of the main Ractor. `native_id` is 0 when Ruby gives none.
struct traced_thread *thread_adopt(VALUE object, uint32_t native_id);

// For any Thread. One that is not yet initialized, or that ended before the gem was loaded, has no storage to read, so
// this searches the seats. Takes no seat.
struct traced_thread *thread_search(VALUE object);

// For Ruby 3.2, where a thread that has never run is known only by its OS thread. Takes no seat.
struct traced_thread *thread_search_by_native_id(uint32_t native_id);

void thread_free_seat(struct traced_thread *thread);

// Seats are numbered from 1 up to, but not including, threads_seat_limit().
struct traced_thread *thread_in_seat(uint32_t seat);
uint32_t threads_seat_limit(void);

// The placement of the calling native thread, which must have a current Ruby thread.
enum placement placement_of_caller(void);

// The placement of a thread that the caller is creating.
enum placement placement_of_offspring(bool in_new_ractor);

// Whether any thread outside the main Ractor has been seen in this process.
bool threads_seen_foreign(void);

// Notes that the calling OS thread runs `thread` now.
void thread_note_native(struct traced_thread *thread);

static inline struct record thread_record(const struct traced_thread *thread, enum record_type type, unsigned detail) {
  return (struct record){thread->tid, thread->seat, (uint8_t)detail, type, thread->placement};
}
