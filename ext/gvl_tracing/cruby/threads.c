#include "cruby/threads.h"

#include <errno.h>
#include <ruby/ractor.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/syscall.h>
#endif

// A thread finds its slot by a reference: its tid and slot number in one word. That is kept on the Thread if
// EVENTS_NAME_THEIR_THREAD, and otherwise on the OS thread. It is stale unless the slot still has that tid.

static _Thread_local struct os_thread {
  uint32_t id; // As Thread#native_thread_id gives it, where it does. 0 until read.
  cpu_clock_id cpu_clock;
  uintptr_t slot_ref;
} own_os_thread;

static struct {
  int storage_key;
  rb_ractor_local_key_t main_ractor_tag;
  atomic_bool snapshot_done, seen_other_ractor;
  uint32_t pid;
  _Atomic uint32_t last_tid;
  _Atomic uint32_t slots_used;
  _Atomic uint64_t free_slots; // The top of a stack in the low 16 bits; above them a count of changes, against ABA.
  struct traced_thread slots[THREAD_SLOTS];
} threads;

static uint32_t read_os_thread_id(void) {
#if defined(__linux__)
  return (uint32_t)syscall(SYS_gettid);
#elif defined(__APPLE__)
  uint64_t id = 0;
  pthread_threadid_np(NULL, &id);
  return (uint32_t)id;
#else
  static _Atomic uint32_t last_id;
  return ++last_id;
#endif
}

// The calling OS thread. Its first call allocates thread-local storage and makes system calls, but keeps errno.
static struct os_thread *os_thread(void) {
  int programs_errno = errno;
  struct os_thread *self = &own_os_thread;
  if (!self->id) {
    self->id = read_os_thread_id();
    self->cpu_clock = cpu_clock_of_caller();
  }
  errno = programs_errno;
  return self;
}

void threads_init(void) {
  static const struct rb_ractor_local_storage_type plain_pointer = {NULL, NULL};
  threads.storage_key = thread_storage_new_key();
  threads.main_ractor_tag = rb_ractor_local_storage_ptr_newkey(&plain_pointer);
  rb_ractor_local_storage_ptr_set(threads.main_ractor_tag, &threads);
}

void threads_forget(void) {
  memset(threads.slots, 0, thread_slot_limit() * sizeof *threads.slots);
  threads.slots_used = 0;
  threads.free_slots = 0;
  threads.snapshot_done = false;
  threads.pid = (uint32_t)getpid();
  own_os_thread.id = 0; // A forked child's one thread has a new id.
}

void threads_end_snapshot(bool other_ractors) {
  if (other_ractors) threads.seen_other_ractor = true;
  threads.snapshot_done = true;
}

bool threads_seen_other_ractor(void) { return atomic_load_explicit(&threads.seen_other_ractor, memory_order_relaxed); }

uint32_t thread_slot_limit(void) { return threads.slots_used + 1; }

struct traced_thread *thread_in_slot(uint32_t slot) {
  return &threads.slots[slot];
}

enum ractor_kind threads_note_other_ractor(void) {
  threads.seen_other_ractor = true;
  return RACTOR_OTHER;
}

enum ractor_kind ractor_kind_of_caller(void) {
  return rb_ractor_local_storage_ptr(threads.main_ractor_tag) ? RACTOR_MAIN : threads_note_other_ractor();
}

static uint64_t with_top(uint64_t free_slots, uint16_t slot) { return ((free_slots >> 16) + 1) << 16 | slot; }

// Returns 0 when all are taken.
static uint16_t free_slot_number(void) {
  for (uint64_t top = threads.free_slots; (uint16_t)top;) {
    uint64_t rest = with_top(top, threads.slots[(uint16_t)top].next_free);
    if (atomic_compare_exchange_weak(&threads.free_slots, &top, rest)) return (uint16_t)top;
  }
  for (uint32_t used = threads.slots_used; used + 1 < THREAD_SLOTS;) {
    if (atomic_compare_exchange_weak(&threads.slots_used, &used, used + 1)) return (uint16_t)(used + 1);
  }
  return 0;
}

void thread_free_slot(struct traced_thread *thread) {
  thread->tid = 0;
  thread->object = 0;
  thread->span = NULL;
  thread->os_thread_id = 0;
  uint64_t top = threads.free_slots;
  do thread->next_free = (uint16_t)top;
  while (!atomic_compare_exchange_weak(&threads.free_slots, &top, with_top(top, thread->slot)));
}

// Perfetto takes the thread whose tid is the pid for the main one.
static uint32_t new_tid(void) {
  uint32_t tid;
  do tid = ++threads.last_tid;
  while (tid == 0 || tid == threads.pid);
  return tid;
}

static bool has_storage(void) { return threads.storage_key != NO_STORAGE_KEY; }

static uintptr_t slot_ref_of(const struct traced_thread *thread) { return (uintptr_t)thread->tid << 32 | thread->slot; }

static inline struct traced_thread *thread_by_ref(uintptr_t slot_ref) {
  struct traced_thread *thread = &threads.slots[(uint16_t)slot_ref];
  return slot_ref && thread->tid == slot_ref >> 32 ? thread : NULL;
}

// A thread keeps its tid from one recording to the next, where it has a place to keep it.
static struct traced_thread *take_slot(VALUE object) {
  uint16_t slot = free_slot_number();
  if (!slot) return NULL;

  uint32_t old_tid = has_storage() ? (uint32_t)(thread_storage_get(threads.storage_key, object) >> 32) : 0;
  struct traced_thread *thread = &threads.slots[slot];
  *thread = (struct traced_thread){.tid = old_tid ? old_tid : new_tid(), .slot = slot, .object = object};
  if (has_storage()) thread_storage_set(threads.storage_key, object, slot_ref_of(thread));
  return thread;
}

NEVER_INLINE struct traced_thread *thread_search(VALUE object) {
  for (uint32_t slot = 1, limit = thread_slot_limit(); slot < limit; slot++) {
    if (threads.slots[slot].object == object) return &threads.slots[slot];
  }
  return NULL;
}

struct traced_thread *thread_search_by_os_thread_id(uint32_t os_thread_id) {
  for (uint32_t slot = 1, limit = thread_slot_limit(); os_thread_id && slot < limit; slot++) {
    if (threads.slots[slot].os_thread_id == os_thread_id) return &threads.slots[slot];
  }
  return NULL;
}

// Only for a living thread, since no other is sure to have storage.
static struct traced_thread *thread_find(VALUE object) {
  return has_storage() ? thread_by_ref(thread_storage_get(threads.storage_key, object)) : thread_search(object);
}

// For events that name no thread. The thread snapshot may have registered the caller already, under its Thread or, if
// it has never run, under its OS thread.
static struct traced_thread *find_caller(void) {
  struct traced_thread *thread = thread_by_ref(os_thread()->slot_ref);
  if (thread) return thread;

  thread = ruby_native_thread_p() ? thread_search(rb_thread_current()) : thread_search_by_os_thread_id(os_thread()->id);
  if (thread) os_thread()->slot_ref = slot_ref_of(thread);
  return thread;
}

static struct traced_thread *register_caller(void) {
  struct traced_thread *thread = take_slot(ruby_native_thread_p() ? rb_thread_current() : 0);
  if (!thread) return NULL;
  thread->os_thread_id = os_thread()->id;
  os_thread()->slot_ref = slot_ref_of(thread);
  return thread;
}

// A thread that is first seen with no stack left ended before the hooks came on, and is of no interest.
static bool is_dying(void) {
  VALUE top;
  return rb_profile_frames(0, 1, &top, NULL) == 0;
}

static NEVER_INLINE struct traced_thread *register_new_thread(rb_event_flag_t event,
                                                              const rb_internal_thread_event_data_t *data) {
  bool without_gvl = event == (RUBY_INTERNAL_THREAD_EVENT_READY) ||
                     (event == (RUBY_INTERNAL_THREAD_EVENT_STARTED) && !CREATOR_SENDS_STARTED);
  if (without_gvl && !threads.snapshot_done) return NULL;
  if (!HOOKS_MAY_LACK_CURRENT_THREAD && event == (RUBY_INTERNAL_THREAD_EVENT_SUSPENDED) && is_dying()) return NULL;
  return EVENTS_NAME_THEIR_THREAD ? take_slot(event_thread(data)) : register_caller();
}

struct traced_thread *thread_of_event(rb_event_flag_t event, const rb_internal_thread_event_data_t *data) {
  struct traced_thread *thread = EVENTS_NAME_THEIR_THREAD ? thread_find(event_thread(data)) : find_caller();
  return thread ? thread : register_new_thread(event, data);
}

// The Thread is no longer pinned, and another Ractor's GC could free it, so its storage is not read.
struct traced_thread *thread_of_exit(const rb_internal_thread_event_data_t *data) {
  return EVENTS_NAME_THEIR_THREAD ? thread_search(event_thread(data)) : find_caller();
}

struct traced_thread *thread_current(void) {
  VALUE object = rb_thread_current();
  struct traced_thread *thread = EVENTS_NAME_THEIR_THREAD ? thread_find(object) : find_caller();
  if (!thread) thread = EVENTS_NAME_THEIR_THREAD ? take_slot(object) : register_caller();
  if (!thread) return NULL;

  thread->object = object;
  if (!thread->ractor_kind) thread->ractor_kind = ractor_kind_of_caller();
  return thread;
}

struct traced_thread *thread_adopt(VALUE object, uint32_t os_thread_id) {
  struct traced_thread *thread = object == rb_thread_current() ? thread_current() : thread_find(object);
  if (!thread && !EVENTS_NAME_THEIR_THREAD) {
    if (!os_thread_id) return NULL; // Its STARTED is still to come.
    thread = thread_search_by_os_thread_id(os_thread_id);
  }
  if (!thread) thread = take_slot(object);
  if (!thread) return NULL;

  thread->object = object;
  thread->ractor_kind = RACTOR_MAIN;
  if (!thread->os_thread_id) thread->os_thread_id = os_thread_id;
  return thread;
}

void thread_note_os_thread(struct traced_thread *thread) {
  if (thread->has_run && pthread_equal(thread->last_ran_on, pthread_self())) return;

  const struct os_thread *self = os_thread();
  thread->has_run = true;
  thread->last_ran_on = pthread_self();
  atomic_store_explicit(&thread->os_thread_id, self->id, memory_order_relaxed);
  atomic_store_explicit(&thread->cpu_clock, self->cpu_clock, memory_order_relaxed);
}
