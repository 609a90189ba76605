// All that differs between Ruby versions, as constants and small functions. No other file tests a version.
#pragma once

#include <ruby.h>
#include <ruby/debug.h>
#include <ruby/thread.h>
#include <ruby/version.h>

#include "model/event.h"

// Exported by every version, and declared only from 4.0. True unless the caller is inside a blocking region.
int ruby_thread_has_gvl_p(void);

enum {
  // From 3.3 a thread event names its thread, and may come from any OS thread. On 3.2 it is about the caller, a
  // preempted thread sends no SUSPENDED, and Ruby's idea of the current thread is unset for its first and last events.
  EVENTS_NAME_THEIR_THREAD = RUBY_API_VERSION_CODE >= 30300,

  // On 3.2 asking for a postponed job from another thread can crash, and any GC hook slows every allocation.
  ANY_THREAD_CAN_POSTPONE = RUBY_API_VERSION_CODE >= 30300,
  GC_HOOKS_ARE_FREE = RUBY_API_VERSION_CODE >= 30300,

  // On 3.2 any GC hook crashes Ruby if a new Ractor's first allocations collect, since its thread has no frame yet.
  GC_HOOKS_CRASH_NEW_RACTORS = RUBY_API_VERSION_CODE < 30300,

  // Before 4.0 a GC hook misses other Ractors' collections, and goes silent when a Ractor is freed.
  RACTORS_DISTURB_GC_HOOKS = RUBY_API_VERSION_CODE < 40000,
};

// How often the scheduler interrupts a holder while another thread waits.
#define SCHEDULER_TICK ((EVENTS_NAME_THEIR_THREAD ? 10 : 100) * MILLISECOND)

// Whether RUBY_DESCRIPTION has this word now. It needs the GVL, and checks for no interrupts.
bool description_mentions(const char *word);

// Whether only a major collection can free this heap object. On 3.2 the flag is two bits of age, and RB_OBJ_PROMOTED
// is content with either.
static inline bool object_is_old(VALUE object) { return RB_FL_ALL_RAW(object, RUBY_FL_PROMOTED); }

// ---- A word of storage on each Thread. `available` is false on 3.2, and when Ruby had no key to give.

struct thread_storage {
  bool available;
  int key;
};

struct thread_storage thread_storage_new(void);

#ifdef HAVE_RB_INTERNAL_THREAD_SPECIFIC_GET
static inline VALUE event_thread(const rb_internal_thread_event_data_t *data) { return data->thread; }

static inline uintptr_t thread_storage_get(struct thread_storage storage, VALUE thread) {
  return (uintptr_t)rb_internal_thread_specific_get(thread, storage.key);
}

static inline void thread_storage_set(struct thread_storage storage, VALUE thread, uintptr_t word) {
  rb_internal_thread_specific_set(thread, storage.key, (void *)word);
}
#else
static inline VALUE event_thread(const rb_internal_thread_event_data_t *data) { return Qfalse; }
static inline uintptr_t thread_storage_get(struct thread_storage storage, VALUE thread) { return 0; }
static inline void thread_storage_set(struct thread_storage storage, VALUE thread, uintptr_t word) {}
#endif

// ---- A function that the GVL's holder runs when it next checks for interrupts.

struct postponed_job {
  void (*function)(void *);
  unsigned handle;
};

struct postponed_job postponed_job_new(void (*function)(void *));
void postponed_job_request(const struct postponed_job *job);
