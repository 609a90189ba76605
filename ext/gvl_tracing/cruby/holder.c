#include "cruby/holder.h"

static _Atomic hold_id current_hold; // Lasts as long as the process, so that no id comes twice.

hold_id holder_current(void) { return atomic_load_explicit(&current_hold, memory_order_acquire); }

static void next_hold(uint16_t slot) {
  atomic_store_explicit(&current_hold, ((holder_current() >> 16) + 1) << 16 | slot, memory_order_release);
}

void holder_forget(void) {
  next_hold(0);
  tracer.live_counters.open = false;
  tracer.live_counters.integral = 0;
}

void holder_leave(struct traced_thread *thread, uint64_t now) {
  if (!thread->holding) return;
  thread->holding = false;
  live_counters_update_totals(&tracer.live_counters, &thread->counters, thread->ractor_kind == RACTOR_MAIN, now);
  if (holder_of(holder_current()) == thread) next_hold(0);
}

static NEVER_INLINE void record_os_thread_id(struct traced_thread *thread, uint64_t now) {
  uint32_t id = thread->os_thread_id;
  struct text payload = {(const char *)&id, sizeof id};
  if (tracer_record_payload(thread, RECORD_OS_THREAD, 0, now, payload)) thread->recorded_os_thread_id = id;
}

// Where PREEMPTION_IS_SILENT the last holder may still seem to hold. It sends READY only once the OS runs it again.
static void displace_holder(uint64_t now) {
  struct traced_thread *preempted = holder_of(holder_current());
  if (!preempted) return;
  holder_leave(preempted, now);
  if (PREEMPTION_IS_SILENT) live_counters_begin_wait(&tracer.live_counters, &preempted->counters, true, now);
}

void holder_arrive(struct traced_thread *thread, uint64_t now) {
  live_counters_end_wait(&tracer.live_counters, &thread->counters, now);
  thread_note_os_thread(thread);
  if (thread->recorded_os_thread_id != thread->os_thread_id) record_os_thread_id(thread, now);
  if (!thread->ractor_kind || thread->holding) return;

  if (thread->ractor_kind == RACTOR_MAIN) {
    displace_holder(now);
    next_hold(thread->slot);
  }
  thread->holding = true;
  thread->accounted.at = now;
  thread->accounted.by_sample = false;
  live_counters_begin_hold(&tracer.live_counters, &thread->counters, now);
}

struct traced_thread *holder_confirm(void) {
  struct traced_thread *thread = tracer_hooks_active() ? thread_current() : NULL;
  if (!thread || thread->holding) return thread;

  uint64_t now = cycles_now();
  holder_arrive(thread, now);
  tracer_record(thread, RECORD_HOLDING, 0, now);
  return thread;
}

void holder_set_dormant(bool dormant) {
  if (tracer.dormant && !dormant) {
    for (uint32_t slot = 1; slot < thread_slot_limit(); slot++) {
      struct traced_thread *thread = thread_in_slot(slot);
      if (!thread->tid || thread->ractor_kind != RACTOR_MAIN) continue;
      holder_leave(thread, cycles_now());
      live_counters_end_wait(&tracer.live_counters, &thread->counters, cycles_now());
    }
  }
  tracer.dormant = dormant;
}

void holder_keep_counters(bool wanted) {
  if (atomic_exchange(&tracer.live_counters.open, wanted) || !wanted) return;

  uint64_t now = cycles_now();
  for (uint32_t slot = 1; slot < thread_slot_limit(); slot++) {
    struct traced_thread *thread = thread_in_slot(slot);
    if (thread->ractor_kind != RACTOR_MAIN || !thread->tid) continue;
    if (thread->counters.wanting_since) live_counters_begin_wait(&tracer.live_counters, &thread->counters, true, now);
    if (thread->holding) live_counters_begin_hold(&tracer.live_counters, &thread->counters, now);
  }
}
