// Measures stalls: how long the main Ractor's holder computes or is blocked without checking for interrupts. The
// sampler and the stall watch each own a meter, so a report and an assertion measure by the same rule.
//
// One measurement has five steps:
//
//   stall_meter_request   the requester   notes which hold it wants a sample of
//   stall_meter_send      the requester   asks Ruby for the meter's postponed job
//   stall_meter_start     the requester   reads the holder's CPU clock, and the CPU time spent in GC
//   stall_meter_look      the requester   asks the kernel whether the holder is blocked, in each round until the job
//   stall_meter_finish    the holder      in that job, reads the clocks again, and takes the differences
//
// Ruby code runs the job within microseconds, and a C call only as it returns. The clocks are read after sending, so a
// requester that the OS pauses can only shorten the result. GC is subtracted as CPU time too: on a busy machine its
// wall time is longer, and would cancel a real stall. Time off the CPU counts as blocked only between two looks that
// both found the holder so, because a holder that merely waits for a CPU is not at fault.
#pragma once

#include "cruby/holder.h"
#include "util/os_thread.h"

#define STALL_UNKNOWN (-1)
#define CPU_TO_WAKE (300 * MICROSECOND) // At most, from a sleep to the next check for interrupts.

// The clocks of a measurement, in nanoseconds. Each kind of time that a stall is divided into has a clock here.
struct stall_clocks {
  _Atomic int64_t cpu;     // STALL_UNKNOWN until started, and written last.
  _Atomic int64_t off_cpu; // See stall_off_cpu_clock.
  _Atomic int64_t gc;      // STALL_UNKNOWN while the GC hooks are off.
  _Atomic int64_t gc_stat; // GC.stat(:time), in whole milliseconds' worth, which stands in for suspended GC hooks.
};

// What the looks at one request's holder have found. The requester writes it.
struct stall_looks {
  _Atomic int64_t blocked;
  _Atomic int64_t off_cpu, last_step; // At the last look, and what that look added to `blocked`.
  atomic_int first_call, last_call;   // Of the first look and of the last, as from os_thread_blocking_call.
  atomic_int call;                    // Of the last look that found the holder blocked.
  _Atomic int64_t cpu_when_blocked;   // The holder's CPU clock then.
  atomic_bool any;
};

// In nanoseconds, and but for `on_cpu` outside GC.
struct stall {
  int64_t computing; // STALL_UNKNOWN if the time in GC is unknown.
  int64_t blocked;
  int64_t off_cpu; // Includes `blocked`.
  int call;        // That it was last found blocked in, or NOT_BLOCKED.
  bool began_blocked, ended_blocked;
  int64_t on_cpu;
};

static inline int64_t stall_length(const struct stall *stall) { return stall->computing + stall->blocked; }

struct stall_meter {
  struct postponed_job job;
  bool may_read_gc_stat;     // True only if, where GC_HOOKS_CRASH_NEW_RACTORS, the requester runs on a Ruby thread.
  _Atomic hold_id hold;      // Of the pending request, or 0.
  _Atomic uint64_t requests; // How many there have been.
  struct stall_clocks at_start;
  struct stall_looks looks;
};

void stall_meters_init(void);

// Whether stall_meter_send can ever succeed in this process, as it is now.
static inline bool stall_meters_can_send(void) {
  return ANY_THREAD_CAN_POSTPONE && !(RACTORS_DISTURB_GC_HOOKS && threads_seen_other_ractor());
}

// For any OS thread but the holder's, and briefly, since a collection spins meanwhile. If it returns true, none is
// under way, and none begins until stall_meters_allow_gc.
bool stall_meters_hold_off_gc(void);
void stall_meters_allow_gc(void);

// Replaces any pending request. This and stall_meter_start are safe in a signal handler.
void stall_meter_request(struct stall_meter *meter, hold_id hold);

// For any OS thread. Returns false, having sent nothing, while that is unsafe. Repeat it while the request is pending,
// because Ruby loses a job on a fiber that switches away. The holder itself may use postponed_job_request instead.
bool stall_meter_send(const struct stall_meter *meter);

// Only the first call for a request has an effect.
void stall_meter_start(struct stall_meter *meter, const struct traced_thread *holder);

// After stall_meter_send, on another OS thread than the holder's. It costs a system call unless the holder is off the
// CPU, and then reads procfs.
void stall_meter_look(struct stall_meter *meter, const struct traced_thread *holder);

// Whether the looks have found the holder blocked for some milliseconds of its present hold.
bool stall_meters_saw_blocking(void);

// Since a look last found any holder blocked, however briefly.
int64_t stall_meters_time_without_blocking(void);

static inline bool stall_meter_is_pending(const struct stall_meter *meter) { return meter->hold == holder_current(); }

// The pending request's stall so far, which is empty if it was never started.
struct stall stall_meter_peek(const struct stall_meter *meter, const struct traced_thread *holder);

// For the holder, while a request is pending. Ends it, and returns the stall.
struct stall stall_meter_finish(struct stall_meter *meter, const struct traced_thread *holder);

// Advances while the holder is off the CPU outside GC, so its readings compare only within one hold. `cpu` is a fresh
// reading of the holder's clock.
int64_t stall_off_cpu_clock(int64_t cpu);

// For the GC hooks, on the collecting thread, while tracer.gc_pausing is set. `collector` may be NULL.
void stall_meters_begin_pause(const struct traced_thread *collector);
void stall_meters_end_pause(void);
