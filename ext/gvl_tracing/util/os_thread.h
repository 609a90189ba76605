// What the kernel tells about this process's OS threads. macOS tells only whether one is blocked. On other systems, and
// on Linux without procfs, no thread is ever found blocked.
#pragma once

#include <stdint.h>

#include "util/cpu_clock.h"
#include "util/text.h"

// Beside the numbers of system calls. UNKNOWN_CALL includes a wait outside any, as for a page from the disk.
enum { NOT_BLOCKED = -2, UNKNOWN_CALL = -1 };

// The system call in which the thread sleeps now. A thread that is queued for a CPU, or stopped, is NOT_BLOCKED.
// It takes some 10 microseconds, and briefly a descriptor. Linux finds the thread by its id, and macOS by its clock.
int os_thread_blocking_call(uint32_t os_thread_id, cpu_clock_id clock);

// Where in its own code the thread sleeps now. Returns false if it does not, or if procfs will not say.
bool os_thread_blocked_at(uint32_t os_thread_id, uint64_t *stack_pointer, uint64_t *pc);

// How often the calling thread has gone to sleep or been stopped; -1 if that is unknown.
int64_t os_thread_own_sleeps(void);

// Whether the call is the one in which threads wait for one another, as for the GVL.
bool system_call_is_futex(int number);

// Empty for a call that seldom blocks.
struct text system_call_name(int number);
