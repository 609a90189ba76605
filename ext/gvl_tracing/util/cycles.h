// The hooks' clock. A cycle is whatever is cheapest to read: the CPU's time-stamp counter where the kernel itself
// trusts it, and otherwise a nanosecond of the monotonic clock. Cycles become monotonic nanoseconds later, off the hot
// path.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#define MICROSECOND INT64_C(1000)
#define MILLISECOND INT64_C(1000000)
#define SECOND INT64_C(1000000000)

// Set by cycles_choose_source, before any hook runs.
extern bool cycles_use_tsc;

// Picks the source, the first time that it is called.
void cycles_choose_source(void);

// Returns -1 when the clock cannot be read, as a dead thread's CPU clock cannot.
static inline int64_t nanoseconds_on(clockid_t clock) {
  struct timespec now;
  return clock_gettime(clock, &now) == 0 ? now.tv_sec * SECOND + now.tv_nsec : -1;
}

static inline int64_t monotonic_now(void) { return nanoseconds_on(CLOCK_MONOTONIC); }

// Out of line, or each hook would guard its stack for this one's timespec.
uint64_t cycles_of_monotonic_clock(void);

static inline uint64_t cycles_now(void) {
#ifdef __x86_64__
  if (cycles_use_tsc) return __builtin_ia32_rdtsc();
#endif
  return cycles_of_monotonic_clock();
}

// One instant, read on both clocks.
struct cycle_anchor {
  uint64_t cycles;
  int64_t time;
};

// Converts cycles by a line through the latest anchor and a recent one. Cycles from before the latest anchor are thus
// interpolated, with no calibration delay, and the line follows the kernel's adjustments. It belongs to one thread.
struct cycle_scale {
  struct cycle_anchor base, next_base, latest;
  double nanoseconds_per_cycle;
};

void cycle_scale_init(struct cycle_scale *scale);

// Takes a new anchor. Call it after the cycles to be converted were read.
void cycle_scale_update(struct cycle_scale *scale);

static inline int64_t cycle_scale_duration(const struct cycle_scale *scale, int64_t cycles) {
  return (int64_t)((double)cycles * scale->nanoseconds_per_cycle);
}

static inline int64_t cycle_scale_time(const struct cycle_scale *scale, uint64_t cycles) {
  return scale->latest.time + cycle_scale_duration(scale, (int64_t)(cycles - scale->latest.cycles));
}
