// Blame that is needed at once: the hooks' own running totals, in ticks, which a span reads as it opens and closes
// without waiting for the drain thread. They follow the same rule as the timeline.
//
// The waiting that a holder causes is the growth, during its hold, of the integral of waiters over time. At time t that
// integral is (sum of the ends of waits) - (sum of their beginnings) + (waiters now) * t. One word holds the sums, in
// its upper 48 bits and modulo their size, and the waiters in its lower 16, so a wait begins or ends in one atomic add.
//
// An account is changed only by hooks about its thread, or by the main GVL's holder while that thread waits for it.
#pragma once

#include <stdatomic.h>

#include "model/timeline.h"

struct ledger {
  atomic_bool open; // While closed, no wait is added to the integral and totals are meaningless.
  _Atomic uint64_t integral;
};

struct account {
  uint64_t wanting_since; // 0 unless the thread wants its GVL.
  atomic_bool counted;    // Whether this wait is in the integral.
  atomic_bool own;        // The thread is the gem's, and its waits are not counted.
  uint64_t holding_since, integral_at_hold;
  int64_t held, waited, caused, gc;
};

enum { LEDGER_WAITER_BITS = 16, LEDGER_WAITER_MASK = (1 << LEDGER_WAITER_BITS) - 1 };

static inline bool ledger_is_open(struct ledger *ledger) {
  return atomic_load_explicit(&ledger->open, memory_order_relaxed);
}

// Still shifted, so that differences wrap correctly.
static inline uint64_t ledger_integral(struct ledger *ledger, uint64_t now) {
  uint64_t word = atomic_load_explicit(&ledger->integral, memory_order_relaxed);
  return (word & ~(uint64_t)LEDGER_WAITER_MASK) + (word & LEDGER_WAITER_MASK) * (now << LEDGER_WAITER_BITS);
}

// `on_main_gvl`: whether the main Ractor's holder is to blame for this wait. It may be repeated.
static inline void ledger_begin_wait(struct ledger *ledger, struct account *account, bool on_main_gvl, uint64_t now) {
  if (!account->wanting_since) account->wanting_since = now;
  if (ledger_is_open(ledger) && on_main_gvl && !account->own && !atomic_exchange(&account->counted, true)) {
    atomic_fetch_add_explicit(&ledger->integral, 1 - (now << LEDGER_WAITER_BITS), memory_order_relaxed);
  }
}

// Stops charging the holder for this thread's wait.
static inline void ledger_uncount_wait(struct ledger *ledger, struct account *account, uint64_t now) {
  if (!atomic_load_explicit(&account->counted, memory_order_relaxed)) return;
  atomic_store_explicit(&account->counted, false, memory_order_relaxed);
  atomic_fetch_add_explicit(&ledger->integral, (now << LEDGER_WAITER_BITS) - 1, memory_order_relaxed);
}

static inline void ledger_end_wait(struct ledger *ledger, struct account *account, uint64_t now) {
  if (account->wanting_since) account->waited += (int64_t)(now - account->wanting_since);
  account->wanting_since = 0;
  ledger_uncount_wait(ledger, account, now);
}

static inline void ledger_begin_hold(struct ledger *ledger, struct account *account, uint64_t now) {
  account->holding_since = now;
  account->integral_at_hold = ledger_integral(ledger, now);
}

// Brings a holder's totals up to `now`. Its hold may go on.
static inline void ledger_settle_hold(struct ledger *ledger, struct account *account, bool on_main_gvl, uint64_t now) {
  if (!ledger_is_open(ledger)) return;

  uint64_t integral = ledger_integral(ledger, now);
  int64_t caused = (int64_t)(integral - account->integral_at_hold) / (1 << LEDGER_WAITER_BITS);
  if (on_main_gvl && caused > 0) account->caused += caused;
  account->held += (int64_t)(now - account->holding_since);
  account->holding_since = now;
  account->integral_at_hold = integral;
}
