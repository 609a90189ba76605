// Timers on a thread's CPU clock, which signal that same thread. Only Linux has them.
//
// While any runs, they borrow the highest real-time signal that has no handler. The GVL orders these functions.
#pragma once

#include <stdint.h>
#include <time.h>

struct timed_thread {
  uint32_t os_thread_id;
  clockid_t cpu_clock;
};

// Calls `on_tick` in a signal handler, with the thread's native id, each time that the thread has computed for
// `interval` nanoseconds, or for a kernel tick if that is longer. All timers must share one `on_tick`.
// Returns 0 or an errno.
int cpu_timer_start(void **timer, struct timed_thread thread, int64_t interval, void (*on_tick)(uint32_t os_thread_id));

void cpu_timer_stop(void *timer);

// For a forked child, which inherits the handler and no timer.
void cpu_timers_forget(void);
