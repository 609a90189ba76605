// Records the time in which the main Ractor's holder had no CPU to run on, in two ways.
//
//  - Each sample accounts for the time off the CPU since the last one in its hold, or else since its request.
//  - A CPU quota or a stop signal pauses the drain thread too, so a brief hold may last long and have no sample. If the
//    drain thread was held up, such a hold is checked as it ends, and as a span opens or closes in it. The holder's CPU
//    time since its last reading, in whichever hold, is the most that it can have computed; the rest is descheduled,
//    unless the holder was seen to be blocked.
//
// Each function runs on the thread that it is given, while that has its GVL or is letting go of it.
#pragma once

#include "cruby/stall_meter.h"

// For a job or a tick, before the sample of the same moment. `stall` is the request's, and is empty if there was none.
void descheduling_account_at_sample(struct traced_thread *thread, const struct stall *stall);

void descheduling_account_long_hold(struct traced_thread *thread, uint64_t now);

// It may run in a thread hook. It makes a system call only after the drain thread was held up.
static inline void descheduling_check(struct traced_thread *thread, uint64_t now) {
  enum { LONG_HOLD_CYCLES = 1 << 23 }; // From 2 to 8 ms.
  if (now - thread->accounted.at > LONG_HOLD_CYCLES) descheduling_account_long_hold(thread, now);
}
