// The process's one tracer: its recorder, what its users want of it, and so which hooks are on.
//
// It lives as long as the process. Only a thread of the main Ractor that holds the GVL calls the functions below, and
// none of them lets go of it, so each is atomic to Ruby code. Hooks and the drain thread read the atomic fields.
#pragma once

#include "cruby/threads.h"
#include "probes/patch_point.h"
#include "record/recorder.h"

enum feature {
  FEATURE_THREADS, // The thread hook and the slots, even while nothing records.
  FEATURE_GC,
  FEATURE_STACKS,
  FEATURE_COUNTERS,
  FEATURE_PROBES, // The thread and GC hooks, for the USDT probes alone.
  FEATURE_COUNT
};

enum arming { DISARMED, ARMED_BY_JUMP, ARMED_BY_FLAG };

struct tracer {
  atomic_bool hooks_active;  // Whether hooks do anything. In a forked child the thread hook may be installed, yet off.
  atomic_bool dormant;       // Nothing follows threads, so hooks may skip the changes of the GVL that no probe watches.
  _Atomic enum arming armed; // Whether they make records. Only while tracking.
  atomic_uint features[FEATURE_COUNT];
  struct live_counters live_counters;
  struct recorder recorder;
  size_t ring_bytes;
  bool patch_wanted; // By the latest recording.
  int patch_error;
  unsigned forks;      // Grows in each child. What was made under a smaller count is the parent's.
  bool freshly_forked; // The atfork handler has run, and the child has not yet let go of the parent's state.
};

extern struct tracer tracer;

void tracer_init(void);

// Keeps the recorder running, and starts it and the hooks if need be. Returns 0 or an errno; `*started` tells whether
// this is a new recording. With `patch`, a new one is armed through the jump sites, if they can be patched.
int tracer_retain(size_t ring_bytes, bool patch, bool *started);
void tracer_release(void);

// Counts a user in (+1) or out (-1). tracer_sync_hooks then acts on it.
void tracer_count_feature(enum feature want, int change);

// Turns hooks on and off to match what is wanted, and clears up after a recording that has ended.
void tracer_sync_hooks(void);

static inline bool tracer_needs(enum feature want) {
  return atomic_load_explicit(&tracer.features[want], memory_order_relaxed) > 0;
}

static inline bool tracer_hooks_active(void) {
  return atomic_load_explicit(&tracer.hooks_active, memory_order_acquire);
}
static inline bool tracer_is_armed(void) { return atomic_load_explicit(&tracer.armed, memory_order_acquire); }

// Whether an OS thread may ask the holder for a postponed job, as long as it does so in gc_hooks_outside_pause.
static inline bool tracer_can_interrupt_holder(void) {
  return ANY_THREAD_CAN_POSTPONE && !(RACTORS_DISTURB_GC_HOOKS && threads_seen_other_ractor());
}

// tracer_is_armed, as a jump site. The flag has a say even after the jump, so that all sites take effect at once, and
// so that disarming needs no system call and cannot fail: the drain thread and the atfork handler only clear the flag,
// and tracer_sync_hooks puts the sites back.
static inline __attribute__((always_inline)) bool tracer_patch_point_is_armed(void) {
  return patch_point_jumps() ? tracer_is_armed()
                             : atomic_load_explicit(&tracer.armed, memory_order_acquire) == ARMED_BY_FLAG;
}

// Each site costs a system call to patch, so only the thread hook has its own, and the rest share this one.
bool tracer_shared_patch_point_is_armed(void);

// ---- For hooks, on any thread. Each does nothing unless the tracer is armed.

static inline void tracer_record(const struct traced_thread *thread, enum record_type type, unsigned detail,
                                 uint64_t cycles) {
  if (tracer_shared_patch_point_is_armed())
    recorder_push(&tracer.recorder, thread_record(thread, type, detail), cycles);
}

// Returns whether the record was made.
static inline bool tracer_record_payload(const struct traced_thread *thread, enum record_type type, unsigned detail,
                                         uint64_t cycles, struct text payload) {
  return tracer_shared_patch_point_is_armed() &&
         recorder_push_payload(&tracer.recorder, thread_record(thread, type, detail), cycles, payload);
}

static inline void tracer_record_lifecycle(const struct traced_thread *thread, enum record_type type, uint64_t cycles,
                                           struct text payload) {
  if (tracer_shared_patch_point_is_armed())
    recorder_push_lifecycle(&tracer.recorder, thread_record(thread, type, 0), cycles, payload);
}
