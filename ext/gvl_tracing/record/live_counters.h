// Blame that is needed at once: the hooks' own running totals, in cycles, which a span reads as it opens and closes
// without waiting for the drain thread. They follow the same rule as the timeline.
//
// The waiting that a holder causes is the growth, during its hold, of the integral of waiters over time. At time t that
// integral is (sum of the ends of waits) - (sum of their beginnings) + (waiters now) * t. One word holds the sums, in
// its upper 48 bits and modulo their size, and the waiters in its lower 16, so a wait begins or ends in one atomic add.
//
// A thread's counters are changed only by hooks about it, or by the main GVL's holder while that thread waits.
#pragma once

#include <stdatomic.h>

#include "model/timeline.h"

struct live_counters {
  atomic_bool open; // While closed, no wait is added to the integral and totals are meaningless.
  _Atomic uint64_t integral;
};

struct thread_counters {
  uint64_t wanting_since; // 0 unless the thread wants its GVL.
  atomic_bool counted;    // Whether this wait is in the integral.
  atomic_bool own;        // The thread is the gem's, and its waits are not counted.
  uint64_t holding_since, integral_at_hold;
  int64_t held, waited, caused, gc;
};

enum { COUNTERS_WAITER_BITS = 16, COUNTERS_WAITER_MASK = (1 << COUNTERS_WAITER_BITS) - 1 };

static inline bool live_counters_is_open(struct live_counters *live) {
  return atomic_load_explicit(&live->open, memory_order_relaxed);
}

// Still shifted, so that differences wrap correctly.
static inline uint64_t live_counters_integral(struct live_counters *live, uint64_t now) {
  uint64_t word = atomic_load_explicit(&live->integral, memory_order_relaxed);
  return (word & ~(uint64_t)COUNTERS_WAITER_MASK) + (word & COUNTERS_WAITER_MASK) * (now << COUNTERS_WAITER_BITS);
}

// `on_main_gvl`: whether the main Ractor's holder is to blame for this wait. It may be repeated.
static inline void live_counters_begin_wait(struct live_counters *live, struct thread_counters *counters,
                                            bool on_main_gvl, uint64_t now) {
  if (!counters->wanting_since) counters->wanting_since = now;
  if (live_counters_is_open(live) && on_main_gvl && !counters->own && !atomic_exchange(&counters->counted, true)) {
    atomic_fetch_add_explicit(&live->integral, 1 - (now << COUNTERS_WAITER_BITS), memory_order_relaxed);
  }
}

// Stops charging the holder for this thread's wait.
static inline void live_counters_uncount_wait(struct live_counters *live, struct thread_counters *counters,
                                              uint64_t now) {
  if (!atomic_load_explicit(&counters->counted, memory_order_relaxed)) return;
  atomic_store_explicit(&counters->counted, false, memory_order_relaxed);
  atomic_fetch_add_explicit(&live->integral, (now << COUNTERS_WAITER_BITS) - 1, memory_order_relaxed);
}

static inline void live_counters_end_wait(struct live_counters *live, struct thread_counters *counters, uint64_t now) {
  if (counters->wanting_since) counters->waited += (int64_t)(now - counters->wanting_since);
  counters->wanting_since = 0;
  live_counters_uncount_wait(live, counters, now);
}

static inline void live_counters_begin_hold(struct live_counters *live, struct thread_counters *counters,
                                            uint64_t now) {
  counters->holding_since = now;
  counters->integral_at_hold = live_counters_integral(live, now);
}

// Brings a holder's totals up to `now`. Its hold may go on.
static inline void live_counters_update_totals(struct live_counters *live, struct thread_counters *counters,
                                               bool on_main_gvl, uint64_t now) {
  if (!live_counters_is_open(live)) return;

  uint64_t integral = live_counters_integral(live, now);
  int64_t caused = (int64_t)(integral - counters->integral_at_hold) / (1 << COUNTERS_WAITER_BITS);
  if (on_main_gvl && caused > 0) counters->caused += caused;
  counters->held += (int64_t)(now - counters->holding_since);
  counters->holding_since = now;
  counters->integral_at_hold = integral;
}
