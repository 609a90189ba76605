// The hooks' clock. A tick is whatever is cheapest to read: the CPU's time-stamp counter where the kernel itself trusts
// it, and otherwise a nanosecond of the monotonic clock. Ticks become monotonic nanoseconds later, off the hot path.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#include "model/event.h"

// Set by ticks_choose_source, before any hook runs.
extern bool ticks_are_cycles;

// Picks the source, the first time that it is called.
void ticks_choose_source(void);

// Returns -1 when the clock cannot be read, as a dead thread's CPU clock cannot.
static inline int64_t nanoseconds_on(clockid_t clock) {
  struct timespec now;
  return clock_gettime(clock, &now) == 0 ? now.tv_sec * SECOND + now.tv_nsec : -1;
}

static inline int64_t monotonic_now(void) { return nanoseconds_on(CLOCK_MONOTONIC); }

// Out of line, or each hook would guard its stack for this one's timespec.
uint64_t ticks_of_monotonic_clock(void);

static inline uint64_t ticks_now(void) {
#ifdef __x86_64__
  if (ticks_are_cycles) return __builtin_ia32_rdtsc();
#endif
  return ticks_of_monotonic_clock();
}

// One instant, read on both clocks.
struct tick_anchor {
  uint64_t ticks;
  int64_t time;
};

// Converts ticks by a line through the latest anchor and a recent one. Ticks from before the latest anchor are thus
// interpolated, with no calibration delay, and the line follows the kernel's adjustments. It belongs to one thread.
struct tick_scale {
  struct tick_anchor base, next_base, latest;
  double nanoseconds_per_tick;
};

void tick_scale_init(struct tick_scale *scale);

// Takes a new anchor. Call it after the ticks to be converted were read.
void tick_scale_update(struct tick_scale *scale);

static inline int64_t tick_scale_duration(const struct tick_scale *scale, int64_t ticks) {
  return (int64_t)((double)ticks * scale->nanoseconds_per_tick);
}

static inline int64_t tick_scale_time(const struct tick_scale *scale, uint64_t ticks) {
  return scale->latest.time + tick_scale_duration(scale, (int64_t)(ticks - scale->latest.ticks));
}
