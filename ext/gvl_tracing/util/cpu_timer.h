// Timers on a thread's CPU clock, which signal that same thread. Only Linux has them.
//
// The kernel sends such a signal as the thread returns to user mode, so it interrupts no system call. While a group has
// users, it borrows a high real-time signal that has no handler. The caller orders the calls for one group, and the
// GVL orders all that may borrow or return a signal.
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

#include "util/cpu_clock.h"

// Timers that share a handler, which runs with every signal blocked and must keep errno.
struct cpu_timers {
  void (*handler)(int signal, siginfo_t *info, void *context);
  unsigned users; // Each running timer, and each cpu_timers_retain.
  int signal;     // 0 while none is borrowed.
};

// Keeps the signal borrowed, so that any thread may start and stop timers meanwhile. Returns 0 or an errno.
int cpu_timers_retain(struct cpu_timers *timers);
void cpu_timers_release(struct cpu_timers *timers);

// False once the program has given the signal a handler of its own.
bool cpu_timers_have_signal(const struct cpu_timers *timers);

// Signals the thread each time that it has computed for `interval` nanoseconds, or for the kernel's timer period if
// that is longer. Returns 0 or an errno.
int cpu_timer_start(struct cpu_timers *timers, void **timer, uint32_t os_thread_id, cpu_clock_id clock,
                    int64_t interval);
void cpu_timer_stop(struct cpu_timers *timers, void *timer);

// For a forked child, which inherits the handler and no timer.
void cpu_timers_forget(struct cpu_timers *timers);

// The calling thread's id, for a handler: thread-local storage would allocate at its first use.
uint32_t cpu_timer_thread_id(void);
