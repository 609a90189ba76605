// The state of the process's one tracer, which every hook reads, and the way to make a record. It lives as long as the
// process. The main Ractor's holder changes it, mostly in cruby/hooks/tracer_control.h; any thread may read its
// atomics.
#pragma once

#include "cruby/threads.h"
#include "probes/patch_point.h"
#include "record/recorder.h"

enum feature {
  FEATURE_THREADS, // The thread hook and the slots, even while nothing records.
  FEATURE_GC,
  FEATURE_STACKS,
  FEATURE_COUNTERS,
  FEATURE_PROBES,     // The thread and GC hooks, for the USDT probes alone.
  FEATURE_NO_SIGNALS, // No handler and no helper process, whatever other users want.
  FEATURE_NATIVE,
  FEATURE_BRANCHES,
  FEATURE_COUNT
};

struct tracer {
  atomic_bool hooks_active;  // Whether hooks do anything. In a forked child the thread hook may be installed, yet off.
  atomic_bool dormant;       // Only probes need the hooks, which skip the changes of the GVL that no probe watches.
  struct patched_flag armed; // Whether hooks make records. Set only while they are active.
  atomic_bool gc_hooks_on, gc_pausing; // Written by cruby/hooks/gc_hooks.c.
  atomic_bool signals_forbidden;       // For good, and in forked children too.
  atomic_uint features[FEATURE_COUNT]; // The number of users of each.
  atomic_bool always[FEATURE_COUNT];   // Wanted for every recording, in forked children too. Only for native samples.
  struct live_counters live_counters;
  struct recorder recorder;
  size_t ring_bytes;
  unsigned forks; // Grows in each child. What was made under a smaller count is the parent's.
};

extern struct tracer tracer;

static inline bool tracer_needs(enum feature feature) {
  return atomic_load_explicit(&tracer.features[feature], memory_order_relaxed) > 0;
}

static inline bool tracer_may_use_signals(void) {
  return !tracer.signals_forbidden && !tracer_needs(FEATURE_NO_SIGNALS);
}

static inline bool tracer_hooks_active(void) {
  return atomic_load_explicit(&tracer.hooks_active, memory_order_acquire);
}

static inline bool tracer_is_armed(void) { return patched_flag_is_set(&tracer.armed); }

// ---- For hooks, on any thread. Each does nothing unless the tracer is armed.

void tracer_record(const struct traced_thread *thread, enum record_type type, unsigned detail, uint64_t cycles);

// Returns whether the record was made.
bool tracer_record_payload(const struct traced_thread *thread, enum record_type type, unsigned detail, uint64_t cycles,
                           struct text payload);

// See recorder_push_lifecycle.
void tracer_record_lifecycle(const struct traced_thread *thread, enum record_type type, uint64_t cycles,
                             struct text payload);
