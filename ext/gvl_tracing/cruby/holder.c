#include "cruby/holder.h"

static _Atomic hold_id current_hold; // Lasts as long as the process, so that no id comes twice.

hold_id holder_current(void) { return atomic_load_explicit(&current_hold, memory_order_acquire); }

static void next_hold(uint16_t seat) {
  atomic_store_explicit(&current_hold, ((holder_current() >> 16) + 1) << 16 | seat, memory_order_release);
}

void holder_forget(void) {
  next_hold(0);
  tracer.ledger.open = false;
  tracer.ledger.integral = 0;
}

void holder_leave(struct traced_thread *thread, uint64_t now) {
  if (!thread->holding) return;
  thread->holding = false;
  ledger_settle_hold(&tracer.ledger, &thread->account, thread->placement == PLACEMENT_MAIN, now);
  if (holder_of(holder_current()) == thread) next_hold(0);
}

static ASIDE void record_native_id(struct traced_thread *thread, uint64_t now) {
  struct text id = {(const char *)&thread->native_id, sizeof thread->native_id};
  if (tracer_record_payload(thread, RECORD_NATIVE, 0, now, id)) thread->recorded_native_id = thread->native_id;
}

// On 3.2 the last holder may have been preempted without a word. It says READY only once the OS runs it again.
static void displace_holder(uint64_t now) {
  struct traced_thread *preempted = holder_of(holder_current());
  if (!preempted) return;
  holder_leave(preempted, now);
  if (!EVENTS_NAME_THEIR_THREAD) ledger_begin_wait(&tracer.ledger, &preempted->account, true, now);
}

void holder_arrive(struct traced_thread *thread, uint64_t now) {
  ledger_end_wait(&tracer.ledger, &thread->account, now);
  thread_note_native(thread);
  if (thread->recorded_native_id != thread->native_id) record_native_id(thread, now);
  if (!thread->placement || thread->holding) return;

  if (thread->placement == PLACEMENT_MAIN) {
    displace_holder(now);
    next_hold(thread->seat);
  }
  thread->holding = true;
  ledger_begin_hold(&tracer.ledger, &thread->account, now);
}

struct traced_thread *holder_confirm(void) {
  struct traced_thread *thread = tracer_is_tracking() ? thread_current() : NULL;
  if (!thread || thread->holding) return thread;

  uint64_t now = ticks_now();
  holder_arrive(thread, now);
  tracer_record(thread, RECORD_HOLDING, 0, now);
  return thread;
}

void holder_set_dormant(bool dormant) {
  if (tracer.dormant && !dormant) {
    for (uint32_t seat = 1; seat < threads_seat_limit(); seat++) {
      struct traced_thread *thread = thread_in_seat(seat);
      if (!thread->tid || thread->placement != PLACEMENT_MAIN) continue;
      holder_leave(thread, ticks_now());
      ledger_end_wait(&tracer.ledger, &thread->account, ticks_now());
    }
  }
  tracer.dormant = dormant;
}

void holder_keep_ledger(bool wanted) {
  if (atomic_exchange(&tracer.ledger.open, wanted) || !wanted) return;

  uint64_t now = ticks_now();
  for (uint32_t seat = 1; seat < threads_seat_limit(); seat++) {
    struct traced_thread *thread = thread_in_seat(seat);
    if (thread->placement != PLACEMENT_MAIN || !thread->tid) continue;
    if (thread->account.wanting_since) ledger_begin_wait(&tracer.ledger, &thread->account, true, now);
    if (thread->holding) ledger_begin_hold(&tracer.ledger, &thread->account, now);
  }
}
