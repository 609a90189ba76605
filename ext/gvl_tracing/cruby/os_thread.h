// The calling OS thread's id and CPU clock. The system is asked once per thread.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

struct os_thread {
  uint32_t id; // As Thread#native_thread_id gives it, where it does. Never 0.
  bool has_cpu_clock;
  clockid_t cpu_clock; // Other threads may read this clock too.
  uintptr_t ticket;    // For cruby/threads.c.
};

// Keeps errno, although a thread's first call allocates its thread-local storage.
struct os_thread *os_thread(void);

// For a forked child, whose one thread has a new id.
void os_thread_forget(void);
