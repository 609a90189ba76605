// Measures stalls: how long the main Ractor's holder computes, outside GC, without checking for interrupts. The sampler
// and the stall watch each own a meter, so a report and an assertion measure by the same rule.
//
// One measurement has four steps:
//
//   stall_meter_request   the requester   notes which hold it wants a sample of
//   stall_meter_send      the requester   asks Ruby for the meter's postponed job
//   stall_meter_start     the requester   reads the holder's CPU clock, and the CPU time spent in GC
//   stall_meter_finish    the holder      in that job, reads both again, and takes the differences
//
// Ruby code runs the job within microseconds, and a C call only as it returns. The clocks are read after sending, so a
// requester that the OS pauses can only shorten the result. GC is subtracted as CPU time too: on a busy machine its
// wall time is longer, and would cancel a real stall.
#pragma once

#include "cruby/holder.h"

#define STALL_UNKNOWN (-1)

// The clocks of a measurement, in nanoseconds. Each kind of time that a stall is divided into has a clock here.
struct stall_clocks {
  _Atomic int64_t cpu;     // STALL_UNKNOWN until started, and written last. Wall time if threads have no CPU clock.
  _Atomic int64_t gc;      // STALL_UNKNOWN while the GC hooks are off.
  _Atomic int64_t gc_stat; // GC.stat(:time), in whole milliseconds' worth, which stands in for suspended GC hooks.
};

struct stall_meter {
  struct postponed_job job;
  bool may_read_gc_stat; // True only if, where GC_HOOKS_CRASH_NEW_RACTORS, the requester runs on a Ruby thread.
  _Atomic hold_id hold;  // Of the pending request, or 0.
  struct stall_clocks at_start;
};

void stall_meters_init(void);

// Whether stall_meter_send can ever succeed in this process, as it is now.
static inline bool stall_meters_can_send(void) {
  return ANY_THREAD_CAN_POSTPONE && !(RACTORS_DISTURB_GC_HOOKS && threads_seen_other_ractor());
}

// Replaces any pending request. This and stall_meter_start are safe in a signal handler.
void stall_meter_request(struct stall_meter *meter, hold_id hold);

// For any OS thread. Returns false, having sent nothing, while that is unsafe. Repeat it while the request is pending,
// because Ruby loses a job on a fiber that switches away. The holder itself may use postponed_job_request instead.
bool stall_meter_send(const struct stall_meter *meter);

// Only the first call for a request has an effect.
void stall_meter_start(struct stall_meter *meter, const struct traced_thread *holder);

static inline bool stall_meter_is_pending(const struct stall_meter *meter) { return meter->hold == holder_current(); }

// For the holder, while a request is pending. Ends it, and returns the stall in nanoseconds: 0 if it was never started,
// and STALL_UNKNOWN if the time in GC is unknown.
int64_t stall_meter_finish(struct stall_meter *meter, const struct traced_thread *holder);

// The clock that stalls of this thread are measured on.
static inline clockid_t stall_clock_of(const struct traced_thread *thread) {
  return thread->has_cpu_clock ? thread->cpu_clock : CLOCK_MONOTONIC;
}

// For the GC hooks, while tracer.gc_pausing is set. `collector` may be NULL.
void stall_meters_begin_pause(const struct traced_thread *collector);
void stall_meters_end_pause(void);
