#include "cruby/descheduling.h"

#define WORTH_A_SAMPLE MILLISECOND
#define TEN_LOOKS (10 * USUAL_POLL)

static void record(const struct traced_thread *thread, int64_t time, uint64_t now) {
  if (time < WORTH_A_SAMPLE) return;
  tracer_record_payload(thread, RECORD_DESCHEDULED, 0, now, (struct text){(const char *)&time, sizeof time});
}

// The time since the thread was last accounted for, or 0 if the drain thread kept to its rounds. A long blocking call
// may fit between two of those, and must not pass for descheduling.
static int64_t time_without_rounds(const struct traced_thread *thread, uint64_t now) {
  int64_t elapsed = recorder_time_between(&tracer.recorder, thread->accounted.at, now);
  return recorder_was_held_up(&tracer.recorder, elapsed) ? elapsed : 0;
}

// Returns how long the thread can have been on a CPU, or in GC, since the last call. A new OS thread's clock is at 0.
static int64_t advance_cpu_clock(struct traced_thread *thread, int64_t *off_cpu) {
  *off_cpu = stall_off_cpu_clock(cpu_clock_read(thread->cpu_clock));
  int64_t before = thread->accounted.os_thread_id == thread->os_thread_id ? thread->accounted.on_cpu : 0;
  thread->accounted.os_thread_id = thread->os_thread_id;
  thread->accounted.on_cpu = monotonic_now() - *off_cpu;
  return thread->accounted.on_cpu - before;
}

NEVER_INLINE void descheduling_account_long_hold(struct traced_thread *thread, uint64_t now) {
  bool is_sampled = thread->ractor_kind == RACTOR_MAIN && tracer_needs(FEATURE_STACKS);
  int64_t elapsed = is_sampled && thread->holding ? time_without_rounds(thread, now) : 0, off_cpu;
  thread->accounted.at = now;
  if (!elapsed || stall_meters_saw_blocking()) return;

  thread->accounted.by_sample = false;
  record(thread, elapsed - advance_cpu_clock(thread, &off_cpu), now);
}

// For a system that does not count a thread's sleeps. Code that sleeps much is soon met by a look.
static bool seems_not_to_sleep(const struct stall *stall) {
  return stall->call == NOT_BLOCKED && stall_meters_time_without_blocking() > TEN_LOOKS;
}

// A holder that is descheduled in Ruby code has mostly no request pending, so this counts from its last sample where it
// can. That is ruled out by a sleep which may have fitted between two looks.
void descheduling_account_at_sample(struct traced_thread *thread, const struct stall *stall) {
  int64_t sleeps = os_thread_own_sleeps(), off_cpu;
  uint64_t now = cycles_now();
  int64_t unwatched = time_without_rounds(thread, now) - advance_cpu_clock(thread, &off_cpu);
  bool same_hold = thread->accounted.by_sample && (sleeps >= 0 || seems_not_to_sleep(stall));
  bool slept = same_hold ? sleeps != thread->accounted.sleeps : stall->call != NOT_BLOCKED;
  int64_t time = (same_hold ? off_cpu - thread->accounted.off_cpu : stall->off_cpu) - stall->blocked;
  if (slept) time = 0;
  if (stall->call == NOT_BLOCKED && unwatched > time) time = unwatched;
  record(thread, time, now);

  thread->accounted.at = now;
  thread->accounted.by_sample = true;
  thread->accounted.off_cpu = off_cpu;
  thread->accounted.sleeps = sleeps;
}
