// Finds a thread's longest stall (cruby/stall_meter.h). It needs no recording, only FEATURE_THREADS and FEATURE_GC.
//
// While any watch is open, a timer thread requests a sample of the main Ractor's holder every millisecond or so. Where
// other threads cannot send requests, each watch has a timer on its thread's CPU clock instead (util/cpu_timer.h).
// That signals the thread only while it computes, so it interrupts no sleep. The timer thread then times each
// single sleep with the GVL, and cannot tell its stack.
//
// From a thread's start until the next switch, Ruby delivers other OS threads' requests to that new thread. So when
// a thread is created, open watches change to CPU timers, or without those sample at the scheduler's ticks too. And
// whoever opens a watch must then let waiting threads run.
//
// Unless it says otherwise, a function is for the main Ractor's holder.
#pragma once

#include "cruby/threads.h"

// The data of a Ruby object, `self`, which must mark itself and `stack`. An open watch keeps that object alive.
struct stall_watch {
  VALUE self;
  struct stall_watch *next;
  uint32_t tid, os_thread_id;
  cpu_clock_id cpu_clock;
  unsigned forks;
  bool open, has_cpu_timer;
  void *cpu_timer;
  int64_t longest; // Nanoseconds.
  int64_t blocked; // The part of `longest` that was blocked, last in the system call `call`.
  int call;
  bool late;   // As in struct sample.
  VALUE stack; // Of the longest stall: an Array of [label, path, line], innermost first. Empty if it is not known.
};

void stall_watches_init(void);

// Watches the calling thread. Returns 0, or an errno: ENOTSUP where a timer is needed and the system has none.
int stall_watch_open(struct stall_watch *watch);

// It may be repeated.
void stall_watch_close(struct stall_watch *watch);

// Whether requests stopped while the watch was open, because a first Ractor began.
bool stall_watch_was_disturbed(const struct stall_watch *watch);

// For the STARTED hook, as a thread of the main Ractor is created.
void stall_watches_note_new_thread(void);
