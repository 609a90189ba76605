// An OS thread's CPU time, which any thread of the process can read.
//
// On macOS, another thread's reading can be up to 10 ms behind while the thread is on a CPU: the kernel adds the time
// up only as the thread leaves the CPU, ends a timeslice or, on some CPUs, enters the kernel. A thread's own reading is
// exact everywhere, and is that of CLOCK_THREAD_CPUTIME_ID.
#pragma once

#include "util/cycles.h"

#ifdef __APPLE__
typedef uint32_t cpu_clock_id; // The thread's Mach port.
#else
typedef clockid_t cpu_clock_id;
#endif

enum { NO_CPU_CLOCK = 0 }; // Is no thread's.

// It lasts as long as the thread, and needs no freeing. A forked child's differs.
cpu_clock_id cpu_clock_of_caller(void);

// In nanoseconds, or -1 once the thread has ended. It costs a system call.
int64_t cpu_clock_read(cpu_clock_id clock);
