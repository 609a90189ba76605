// Runs a function that only reads memory, but may fault, where a fault harms nothing: in a short-lived process that
// shares this one's memory and has signal handlers of its own. Only Linux has such processes.
//
// The program cannot wait for the helper, and gets no SIGCHLD for it. It copies no page table and no descriptor.
#pragma once

#include <stdbool.h>

// False off Linux, and under Valgrind, which ends a program that starts such a process. It reads the environment, so
// no other thread may be changing that.
bool helper_processes_can_run(void);

// For a thread that blocks every signal, which the helper inherits. That thread stands still meanwhile, and lends the
// helper its stack and its thread-local storage. `function` must take no lock, since it can end at any instruction.
//
// Returns false if there could be no helper, or it faulted, or it computed for over 50 ms.
bool helper_process_run(void (*function)(void *), void *argument);
