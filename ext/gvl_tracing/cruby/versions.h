// All that differs between Ruby versions, as constants and small functions. No other C file tests a version.
#pragma once

#include <ruby.h>
#include <ruby/debug.h>
#include <ruby/thread.h>
#include <ruby/version.h>

#include "model/event.h"

// Exported by every version, and declared only from 4.0. True unless the caller is inside a blocking region.
int ruby_thread_has_gvl_p(void);

#define RUBY_BEFORE(major, minor) (RUBY_API_VERSION_CODE < (major)*10000 + (minor)*100)

enum {
  // A thread event names its thread, and may come from any OS thread. Otherwise it is about the caller.
  EVENTS_NAME_THEIR_THREAD = !RUBY_BEFORE(3, 3),
  // STARTED comes from the creator, with the GVL. Otherwise it comes from the new thread, without.
  CREATOR_SENDS_STARTED = !RUBY_BEFORE(3, 3),
  // Ruby's current thread is unset in a thread's first and last events, which include its last SUSPENDED.
  HOOKS_MAY_LACK_CURRENT_THREAD = RUBY_BEFORE(3, 3),
  // A thread that is preempted, or passes, sends no SUSPENDED.
  PREEMPTION_IS_SILENT = RUBY_BEFORE(3, 3),
  // Another Ractor's GC does not wait for SUSPENDED and RESUMED hooks.
  GC_OVERLAPS_THREAD_HOOKS = RUBY_BEFORE(3, 3),
  // A scheduler's tick stays pending through a blocking call, and is handled as that returns.
  TICKS_OUTLAST_BLOCKING_CALLS = RUBY_BEFORE(3, 3),
  // A waiter that wakes to find the GVL taken again sends a tick at once, which comes as that hold begins. The timer's
  // own ticks start over whenever a thread finds the GVL free.
  TICKS_COME_EARLY = RUBY_BEFORE(3, 3),
  // Any OS thread may request a postponed job. Otherwise that can crash.
  ANY_THREAD_CAN_POSTPONE = !RUBY_BEFORE(3, 3),
  // One thread can take the stack of another, with thread_frames.
  OTHER_THREADS_HAVE_FRAMES = !RUBY_BEFORE(3, 3),
  // Any GC hook slows every allocation.
  GC_HOOKS_SLOW_ALLOCATION = RUBY_BEFORE(3, 3),
  // Any GC hook crashes Ruby if a new Ractor's first allocations collect, since its thread has no frame yet.
  GC_HOOKS_CRASH_NEW_RACTORS = RUBY_BEFORE(3, 3),
  // A GC hook misses other Ractors' collections, and goes silent, in mid-pause, when a Ractor is freed.
  RACTORS_DISTURB_GC_HOOKS = RUBY_BEFORE(4, 0),
  // A Ractor waits for another in a method of Ractor::Port.
  RACTORS_HAVE_PORTS = !RUBY_BEFORE(4, 0),
};

// How often the scheduler interrupts a holder while another thread waits.
#define SCHEDULER_TICK ((RUBY_BEFORE(3, 3) ? 100 : 10) * MILLISECOND)

// Adds or removes a hook for those ticks. `*is_on` is the hook's own, and starts as false. It needs the GVL.
static inline void tick_hook_switch(rb_event_hook_func_t hook, bool *is_on, bool on) {
  if (on && !*is_on) rb_add_event_hook(hook, RUBY_INTERNAL_EVENT_SWITCH, Qnil);
  if (!on && *is_on) rb_remove_event_hook(hook);
  *is_on = on;
}

// Keeps an object alive and in place for the life of the process.
static inline VALUE pinned(VALUE object) {
  rb_gc_register_mark_object(object);
  return object;
}

// Whether RUBY_DESCRIPTION has this word now. It needs the GVL, and checks for no interrupts.
bool description_mentions(const char *word);

// A JIT can be enabled at any time. The first needs the GVL; the second gives its last answer to any thread.
bool jit_is_enabled(void);
bool jit_was_enabled(void);

// Whether only a major collection can free this heap object. On 3.2 the flag is two bits of age, both of which
// must be set, and RB_OBJ_PROMOTED accepts either one.
static inline bool object_is_old(VALUE object) { return RB_FL_ALL_RAW(object, RUBY_FL_PROMOTED); }

// As rb_profile_frames, for any Thread. It faults if that thread's stack changes meanwhile.
static inline int thread_frames(VALUE thread, int limit, VALUE *frames, int *lines) {
#if RUBY_BEFORE(3, 3)
  return 0;
#else
  return rb_profile_thread_frames(thread, 0, limit, frames, lines);
#endif
}

// ---- A word of storage on each Thread.

enum { NO_STORAGE_KEY = -1 };

// Returns NO_STORAGE_KEY on 3.2, and when Ruby has no key to give.
int thread_storage_new_key(void);

#ifdef HAVE_RB_INTERNAL_THREAD_SPECIFIC_GET
static inline VALUE event_thread(const rb_internal_thread_event_data_t *data) { return data->thread; }

static inline uintptr_t thread_storage_get(int key, VALUE thread) {
  return (uintptr_t)rb_internal_thread_specific_get(thread, key);
}

static inline void thread_storage_set(int key, VALUE thread, uintptr_t word) {
  rb_internal_thread_specific_set(thread, key, (void *)word);
}
#else
static inline VALUE event_thread(const rb_internal_thread_event_data_t *data) { return Qfalse; }
static inline uintptr_t thread_storage_get(int key, VALUE thread) { return 0; }
static inline void thread_storage_set(int key, VALUE thread, uintptr_t word) {}
#endif

// ---- A function that the GVL's holder runs when it next checks for interrupts.

struct postponed_job {
  void (*function)(void *);
  unsigned handle;
};

struct postponed_job postponed_job_new(void (*function)(void *));
void postponed_job_request(const struct postponed_job *job);
