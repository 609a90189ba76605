// Timers on a thread's CPU clock, which signal that same thread. Only Linux has them.
//
// While any runs, they borrow the highest real-time signal that has no handler. The GVL orders these functions.
#pragma once

#include <stdint.h>
#include <time.h>

// Runs in a signal handler, on the timed thread.
typedef void cpu_timer_handler(uint32_t os_thread_id);

// Calls `handler` each time that the thread has computed for `interval` nanoseconds, or for the kernel's timer period
// if that is longer. All timers must share one handler. Returns 0 or an errno.
int cpu_timer_start(void **timer, uint32_t os_thread_id, clockid_t clock, int64_t interval, cpu_timer_handler *handler);

void cpu_timer_stop(void *timer);

// For a forked child, which inherits the handler and no timer.
void cpu_timers_forget(void);
