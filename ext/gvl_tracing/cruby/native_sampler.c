#include "cruby/native_sampler.h"

#include <errno.h>
#include <sched.h>

#include "cruby/stall_meter.h"
#include "native/branch_event.h"
#include "native/unwinder.h"
#include "util/cpu_timer.h"

#define TIMER_INTERVAL MILLISECOND // The kernel rounds it up to its own tick.
#define LEAST_STALL MILLISECOND    // The sampler may record no Ruby stack for a shorter one.
#define BRANCHES_SPACING (20 * MILLISECOND)

enum { SLOTS = 32 };

struct slot {
  struct native_sample sample; // Without its stack.
  int64_t at;
  bool is_valid;
  union {
    struct snapshot snapshot;
    struct branches branches;
  };
};

static void on_signal(int signal, siginfo_t *info, void *context);

// `busy` is a lock, which is held for a few system calls at most. Sampling only tries it. Switching on and off, and the
// end of a recording, spin for it.
static struct {
  const struct stall_meter *meter;
  const struct libdw *_Atomic libdw;
  atomic_bool on, busy;
  bool can_copy;
  struct cpu_timers timers;

  // Guarded by `busy`.
  void *timer;
  uint32_t timed_thread; // An OS thread's id, or 0 while there is no timer.
  uint64_t filled;

  // The holder's, and its handler's. See NATIVE_ROLE_TABLE.
  _Atomic hold_id in_c_method; // The hold whose last Ruby sample found a C method.
  atomic_bool has_nearby, wants_anchor;

  // Slot number N is slots[N % SLOTS], and is the drain thread's from its record until `unwound` has passed it.
  struct slot *slots; // Kept for the life of the process.
  _Atomic uint64_t unwound;
} native = {.timers.handler = on_signal};

// The drain thread's.
static struct {
  struct unwinder unwinder;
  struct branch_event event;
  uint32_t event_thread;  // The OS thread that `event` was opened on, or tried to be.
  uint64_t event_request; // The meter's request that was pending when the event was last emptied, or 0.
  int64_t emptied_at, branches_taken_at;
} drain;

static bool try_lock(void) { return !atomic_exchange(&native.busy, true); }
static void unlock(void) { native.busy = false; }

static void lock(void) {
  while (!try_lock()) sched_yield();
}

// How long the holder has stalled, or 0 unless all that it does now belongs to the sample that will end the stall.
// Where only ticks sample, Ruby code may run for a whole tick after the request.
static int64_t stall_so_far(const struct traced_thread *holder, enum kind kind) {
  if (tracer.gc_pausing || !stall_meter_is_pending(native.meter)) return 0;

  struct stall stall = stall_meter_peek(native.meter, holder);
  int64_t length = kind == KIND_BLOCKED ? stall.blocked : stall.computing;
  bool is_certain = stall_meters_can_send() || stall_length(&stall) > SCHEDULER_TICK;
  return length >= LEAST_STALL && is_certain ? length : 0;
}

// With the lock. Returns NULL while every slot waits for the drain thread.
static struct slot *next_slot(struct native_sample sample, int64_t at) {
  if (native.filled - native.unwound >= SLOTS) return NULL;

  struct slot *slot = &native.slots[native.filled % SLOTS];
  slot->sample = sample;
  slot->at = at;
  slot->is_valid = true;
  return slot;
}

// With the lock.
static void record_slot(const struct traced_thread *holder) {
  struct text number = {(const char *)&native.filled, sizeof native.filled};
  native.filled += tracer_record_payload(holder, RECORD_NATIVE, 0, cycles_now(), number);
}

// ---- In the signal handler.

// Without a role, there is nothing to take.
static struct native_sample wanted_sample(const struct traced_thread *holder) {
  if (native.wants_anchor) return (struct native_sample){KIND_C_CALL, NATIVE_ANCHOR};
  if (tracer.gc_pausing)
    return (struct native_sample){KIND_GC, tracer_needs(FEATURE_GC) ? NATIVE_STACK : NATIVE_NO_ROLE};

  int64_t stall = stall_so_far(holder, KIND_C_CALL);
  if (stall) return (struct native_sample){KIND_C_CALL, NATIVE_STACK, stall};
  if (native.in_c_method != holder_current()) return (struct native_sample){0};
  native.has_nearby = true;
  return (struct native_sample){KIND_C_CALL, NATIVE_NEARBY};
}

static void take_interrupted(const void *context) {
  const struct traced_thread *holder = holder_of(holder_current());
  if (!holder || holder->os_thread_id != cpu_timer_thread_id()) return;

  struct native_sample sample = wanted_sample(holder);
  struct slot *slot = sample.role ? next_slot(sample, monotonic_now()) : NULL;
  if (!slot) return;

  snapshot_take_interrupted(&slot->snapshot, context);
  record_slot(holder);
}

static void on_signal(int signal, siginfo_t *info, void *context) {
  if (!try_lock()) return;
  int saved_errno = errno;
  if (native.on) take_interrupted(context);
  errno = saved_errno;
  unlock();
}

// ---- On the drain thread.

// With the lock. NULL stops the timer.
static void move_timer(const struct traced_thread *holder) {
  uint32_t thread = holder ? holder->os_thread_id : 0;
  if (thread == native.timed_thread) return;

  if (native.timed_thread) cpu_timer_stop(&native.timers, native.timer);
  bool started =
      thread && cpu_timer_start(&native.timers, &native.timer, thread, holder->cpu_clock, TIMER_INTERVAL) == 0;
  native.timed_thread = started ? thread : 0;
}

// With the lock. The copy counts only if the holder has not run until after its record, as it may have changed its
// stack, or recorded the stall's Ruby sample first.
static void take_blocked(const struct traced_thread *holder) {
  int64_t cpu = cpu_clock_read(holder->cpu_clock);
  struct native_sample sample = {KIND_BLOCKED, NATIVE_STACK, stall_so_far(holder, KIND_BLOCKED)};
  struct slot *slot = sample.stall ? next_slot(sample, monotonic_now()) : NULL;
  if (!slot || !snapshot_take_blocked(&slot->snapshot, holder->os_thread_id)) return;

  record_slot(holder);
  slot->is_valid = cpu_clock_read(holder->cpu_clock) == cpu;
}

static void close_branch_event(void) {
  branch_event_close(&drain.event);
  drain.event_thread = 0;
  drain.event_request = 0;
}

// The event's samples have no time. So they count only if one request was pending from before the event was last
// emptied until after their record.
static void take_branches(const struct traced_thread *holder) {
  uint64_t request = native.meter->requests;
  struct native_sample sample = {KIND_C_CALL, NATIVE_BRANCHES, stall_so_far(holder, KIND_C_CALL)};
  if (holder->os_thread_id != drain.event_thread) close_branch_event();
  if (sample.stall && !drain.event_thread) branch_event_open(&drain.event, drain.event_thread = holder->os_thread_id);

  struct branches branches;
  int64_t since = drain.emptied_at;
  bool is_same_stall = sample.stall && request == drain.event_request;
  drain.event_request = sample.stall ? request : 0;
  drain.emptied_at = monotonic_now();
  if (!branch_event_read(&drain.event, &branches) || !is_same_stall) return;
  if (drain.emptied_at - drain.branches_taken_at < BRANCHES_SPACING || !try_lock()) return;

  struct slot *slot = next_slot(sample, since);
  if (slot) {
    slot->branches = branches;
    record_slot(holder);
    slot->is_valid = stall_meter_is_pending(native.meter) && native.meter->requests == request;
    drain.branches_taken_at = drain.emptied_at;
  }
  unlock();
}

void native_sampler_poll(const struct traced_thread *followed) {
  if (!native.on && !drain.event_thread) return;
  if (!native.on || (followed && followed->cpu_clock == NO_CPU_CLOCK)) followed = NULL;
  if (followed && !drain.unwinder.libraries.listed_at) libraries_list(&drain.unwinder.libraries);

  if (try_lock()) {
    if (followed && !(native.on && cpu_timers_have_signal(&native.timers))) followed = NULL;
    move_timer(followed);
    if (followed && native.meter->looks.last_call != NOT_BLOCKED) take_blocked(followed);
    unlock();
  }
  if (followed && (tracer_needs(FEATURE_BRANCHES) || tracer.always[FEATURE_BRANCHES])) {
    take_branches(followed);
  } else {
    close_branch_event();
  }
}

bool native_sampler_unwind(uint64_t number, struct native_sample *sample) {
  const struct slot *slot = &native.slots[number % SLOTS];
  *sample = slot->sample;
  drain.unwinder.libdw = native.libdw;
  if (slot->is_valid) {
    sample->stack = sample->role == NATIVE_BRANCHES ? unwinder_branches(&drain.unwinder, &slot->branches, slot->at)
                                                    : unwinder_stack(&drain.unwinder, &slot->snapshot, slot->at);
  }
  native.unwound = number + 1;
  return sample->stack.depth;
}

void native_sampler_end(void) {
  if (!native.slots) return;
  lock();
  move_timer(NULL);
  unlock();
  close_branch_event();
  unwinder_free(&drain.unwinder);
}

// ---- On the holder.

void native_sampler_init(const struct stall_meter *meter) { native.meter = meter; }

// The first copy also binds the functions that the handler calls.
struct native_obstacles native_sampler_prepare(bool with_branches) {
  struct native_obstacles obstacles = {0};
  char byte;
  errno = ENOTSUP;
  native.can_copy = own_memory_read(&byte, (uintptr_t)&obstacles, 1);
  if (!native.can_copy) return (struct native_obstacles){errno};

  native.libdw = libdw_load();
  if (!native.libdw) obstacles.libdw = ENOENT;

  struct branch_event trial = {0};
  if (with_branches) obstacles.branches = branch_event_open(&trial, cpu_timer_thread_id());
  branch_event_close(&trial);
  return obstacles;
}

bool native_sampler_is_on(void) { return native.on; }

// A thread's signal to itself arrives before `raise` returns, so it interrupts nothing.
void native_sampler_note_sample(bool in_c_method) {
  native.wants_anchor = in_c_method && native.has_nearby && cpu_timers_have_signal(&native.timers);
  if (native.wants_anchor) (void)raise(native.timers.signal);
  native.wants_anchor = native.has_nearby = false;
  native.in_c_method = in_c_method ? holder_current() : 0;
}

static bool switch_on(void) {
  if (!native.slots) native.slots = calloc(SLOTS, sizeof *native.slots);
  return native.slots && cpu_timers_retain(&native.timers) == 0;
}

static bool switch_off(void) {
  move_timer(NULL);
  cpu_timers_release(&native.timers);
  return false;
}

void native_sampler_switch(bool recording) {
  bool wanted = recording && native.can_copy && (tracer_needs(FEATURE_NATIVE) || tracer.always[FEATURE_NATIVE]) &&
                tracer_needs(FEATURE_STACKS) && tracer_may_use_signals();
  if (wanted != native.on) {
    lock();
    native.on = wanted ? switch_on() : switch_off();
    unlock();
  }
  if (!recording) native.unwound = native.filled; // Records that the drain thread never read have no use for a slot.
}

// The drain thread may have been changing its state, which is therefore abandoned.
void native_sampler_forget(void) {
  if (!native.slots) return;
  cpu_timers_forget(&native.timers);
  native.on = native.busy = false;
  native.timed_thread = 0;
  native.unwound = native.filled;
  memset(&drain, 0, sizeof drain);
}
