// Runs a function that only reads memory, but may fault, where a fault harms nothing: in a short-lived process that
// shares this one's memory and has signal handlers of its own. Only Linux has such processes.
//
// The program cannot wait for the helper, and gets no SIGCHLD for it. It copies no page table and no descriptor.
#pragma once

#include <stdbool.h>

#ifdef __linux__
#define HELPER_PROCESSES_SUPPORTED 1
#else
#define HELPER_PROCESSES_SUPPORTED 0
#endif

// For a thread that blocks every signal, which the helper inherits. That thread stands still meanwhile, and lends the
// helper its stack and its thread-local storage. `function` must take no lock, since it can end at any instruction.
//
// Returns false if there could be no helper, or it faulted, or it computed for over 50 ms.
bool helper_process_run(void (*function)(void *), void *argument);
