#include "cruby/threads.h"

#include <ruby/ractor.h>
#include <unistd.h>

#include "cruby/os_thread.h"

// A thread finds its seat by a ticket, its tid and seat number in one word. The ticket is kept on the Thread or,
// on 3.2, on the OS thread. It is stale unless the seat still has that tid.

static struct {
  struct thread_storage storage;
  rb_ractor_local_key_t main_ractor_tag;
  atomic_bool census_done, seen_foreign;
  uint32_t pid;
  _Atomic uint32_t last_tid;
  _Atomic uint32_t seats_used;
  _Atomic uint64_t free_seats; // The top of a stack in the low 16 bits; above them a count of changes, against ABA.
  struct traced_thread seats[THREAD_SEATS];
} threads;

void threads_init(void) {
  static const struct rb_ractor_local_storage_type plain_pointer = {NULL, NULL};
  threads.storage = thread_storage_new();
  threads.main_ractor_tag = rb_ractor_local_storage_ptr_newkey(&plain_pointer);
  rb_ractor_local_storage_ptr_set(threads.main_ractor_tag, &threads);
}

void threads_forget(void) {
  memset(threads.seats, 0, threads_seat_limit() * sizeof *threads.seats);
  threads.seats_used = 0;
  threads.free_seats = 0;
  threads.census_done = false;
  threads.pid = (uint32_t)getpid();
  native_thread_forget();
}

void threads_end_census(bool other_ractors) {
  if (other_ractors) threads.seen_foreign = true;
  threads.census_done = true;
}

bool threads_seen_foreign(void) { return atomic_load_explicit(&threads.seen_foreign, memory_order_relaxed); }
struct traced_thread *thread_in_seat(uint32_t seat) {
  return &threads.seats[seat];
}
uint32_t threads_seat_limit(void) { return threads.seats_used + 1; }

static enum placement foreign(void) {
  threads.seen_foreign = true;
  return PLACEMENT_FOREIGN;
}

enum placement placement_of_caller(void) {
  return rb_ractor_local_storage_ptr(threads.main_ractor_tag) ? PLACEMENT_MAIN : foreign();
}

enum placement placement_of_offspring(bool in_new_ractor) { return in_new_ractor ? foreign() : placement_of_caller(); }

static uint64_t with_top(uint64_t free_seats, uint16_t seat) { return ((free_seats >> 16) + 1) << 16 | seat; }

// Returns 0 when all are taken.
static uint16_t free_seat_number(void) {
  for (uint64_t top = threads.free_seats; (uint16_t)top;) {
    uint64_t rest = with_top(top, threads.seats[(uint16_t)top].next_free);
    if (atomic_compare_exchange_weak(&threads.free_seats, &top, rest)) return (uint16_t)top;
  }
  for (uint32_t used = threads.seats_used; used + 1 < THREAD_SEATS;) {
    if (atomic_compare_exchange_weak(&threads.seats_used, &used, used + 1)) return (uint16_t)(used + 1);
  }
  return 0;
}

void thread_free_seat(struct traced_thread *thread) {
  thread->tid = 0;
  thread->object = 0;
  thread->span = NULL;
  thread->native_id = 0;
  uint64_t top = threads.free_seats;
  do thread->next_free = (uint16_t)top;
  while (!atomic_compare_exchange_weak(&threads.free_seats, &top, with_top(top, thread->seat)));
}

// Perfetto takes the thread whose tid is the pid for the main one.
static uint32_t new_tid(void) {
  uint32_t tid;
  do tid = ++threads.last_tid;
  while (tid == 0 || tid == threads.pid);
  return tid;
}

static uintptr_t ticket_for(const struct traced_thread *thread) { return (uintptr_t)thread->tid << 32 | thread->seat; }

static inline struct traced_thread *redeem(uintptr_t ticket) {
  struct traced_thread *thread = &threads.seats[(uint16_t)ticket];
  return ticket && thread->tid == ticket >> 32 ? thread : NULL;
}

// A thread keeps its tid from one recording to the next, where it has a place to keep it.
static struct traced_thread *take_seat(VALUE object) {
  uint16_t seat = free_seat_number();
  if (!seat) return NULL;

  uint32_t old_tid = threads.storage.available ? (uint32_t)(thread_storage_get(threads.storage, object) >> 32) : 0;
  struct traced_thread *thread = &threads.seats[seat];
  *thread = (struct traced_thread){.tid = old_tid ? old_tid : new_tid(), .seat = seat, .object = object};
  if (threads.storage.available) thread_storage_set(threads.storage, object, ticket_for(thread));
  return thread;
}

ASIDE struct traced_thread *thread_search(VALUE object) {
  for (uint32_t seat = 1, limit = threads_seat_limit(); seat < limit; seat++) {
    if (threads.seats[seat].object == object) return &threads.seats[seat];
  }
  return NULL;
}

struct traced_thread *thread_search_by_native_id(uint32_t native_id) {
  for (uint32_t seat = 1, limit = threads_seat_limit(); native_id && seat < limit; seat++) {
    if (threads.seats[seat].native_id == native_id) return &threads.seats[seat];
  }
  return NULL;
}

// Only for a living thread, since no other is sure to have storage.
static struct traced_thread *thread_find(VALUE object) {
  return threads.storage.available ? redeem(thread_storage_get(threads.storage, object)) : thread_search(object);
}

// Ruby 3.2. The census may have seated the caller already, under its Thread or, if it has never run, its OS thread.
static struct traced_thread *find_caller(void) {
  struct traced_thread *thread = redeem(native_thread()->ticket);
  if (thread) return thread;

  thread =
      ruby_native_thread_p() ? thread_search(rb_thread_current()) : thread_search_by_native_id(native_thread()->id);
  if (thread) native_thread()->ticket = ticket_for(thread);
  return thread;
}

static struct traced_thread *seat_caller(void) {
  struct traced_thread *thread = take_seat(ruby_native_thread_p() ? rb_thread_current() : 0);
  if (!thread) return NULL;
  thread->native_id = native_thread()->id;
  native_thread()->ticket = ticket_for(thread);
  return thread;
}

// A thread that is first seen with no stack left ended before the hooks came on, and is of no interest.
static bool is_dying(void) {
  VALUE top;
  return rb_profile_frames(0, 1, &top, NULL) == 0;
}

static ASIDE struct traced_thread *seat_newcomer(rb_event_flag_t event, const rb_internal_thread_event_data_t *data) {
  bool without_gvl = event == (RUBY_INTERNAL_THREAD_EVENT_READY) ||
                     (event == (RUBY_INTERNAL_THREAD_EVENT_STARTED) && !EVENTS_NAME_THEIR_THREAD);
  if (without_gvl && !threads.census_done) return NULL;
  if (EVENTS_NAME_THEIR_THREAD && event == (RUBY_INTERNAL_THREAD_EVENT_SUSPENDED) && is_dying()) return NULL;
  return EVENTS_NAME_THEIR_THREAD ? take_seat(event_thread(data)) : seat_caller();
}

struct traced_thread *thread_of_event(rb_event_flag_t event, const rb_internal_thread_event_data_t *data) {
  struct traced_thread *thread = EVENTS_NAME_THEIR_THREAD ? thread_find(event_thread(data)) : find_caller();
  return thread ? thread : seat_newcomer(event, data);
}

// The Thread is no longer pinned, and another Ractor's GC could free it, so its storage is not read.
struct traced_thread *thread_of_exit(const rb_internal_thread_event_data_t *data) {
  return EVENTS_NAME_THEIR_THREAD ? thread_search(event_thread(data)) : find_caller();
}

struct traced_thread *thread_current(void) {
  VALUE object = rb_thread_current();
  struct traced_thread *thread = EVENTS_NAME_THEIR_THREAD ? thread_find(object) : find_caller();
  if (!thread) thread = EVENTS_NAME_THEIR_THREAD ? take_seat(object) : seat_caller();
  if (!thread) return NULL;

  thread->object = object;
  if (!thread->placement) thread->placement = placement_of_caller();
  return thread;
}

struct traced_thread *thread_adopt(VALUE object, uint32_t native_id) {
  struct traced_thread *thread = object == rb_thread_current() ? thread_current() : thread_find(object);
  if (!thread && !EVENTS_NAME_THEIR_THREAD) {
    if (!native_id) return NULL; // Its STARTED is still to come.
    thread = thread_search_by_native_id(native_id);
  }
  if (!thread) thread = take_seat(object);
  if (!thread) return NULL;

  thread->object = object;
  thread->placement = PLACEMENT_MAIN;
  if (!thread->native_id) thread->native_id = native_id;
  return thread;
}

void thread_note_native(struct traced_thread *thread) {
  if (thread->has_run && pthread_equal(thread->last_ran_on, pthread_self())) return;

  const struct native_thread *native = native_thread();
  thread->has_run = true;
  thread->last_ran_on = pthread_self();
  thread->native_id = native->id;
  atomic_store_explicit(&thread->cpu_clock, native->cpu_clock, memory_order_relaxed);
  atomic_store_explicit(&thread->has_cpu_clock, native->has_cpu_clock, memory_order_relaxed);
}
