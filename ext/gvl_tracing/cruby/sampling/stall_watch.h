// Measures a thread's longest stall: the most CPU time, less GC, between being asked to check for interrupts and doing
// so. It needs no recording, only the tracer's FEATURE_THREADS and FEATURE_GC.
//
// While any watch is open, the main Ractor's holder is asked every millisecond or so, by a postponed job. A late
// question only shortens the measure, so a busy machine never makes a stall of code that has none.
//
// The questions come from one OS thread. Where that may not ask (on 3.2; before 4.0 once Ractors are in use), each
// watch has a timer on its thread's CPU clock instead. That sends a real-time signal which nobody else handles, and
// only while the thread computes, so that it interrupts no sleep.
//
// Ruby sends an OS thread's requests to the newest thread, from when that starts until the next switch. So open
// watches change to timers when a thread is created, and whoever opens a watch must then let the waiting threads run.
//
// Unless it says otherwise, a function is for the main Ractor's holder.
#pragma once

#include "cruby/sampling/cpu_timer.h"
#include "cruby/sampling/frames.h"

// The data of a Ruby object, `self`, which must call stall_watch_mark. An open watch keeps that object alive.
struct stall_watch {
  VALUE self;
  struct stall_watch *next;
  uint32_t tid;
  unsigned forks;
  bool open, timed;
  struct timed_thread native;
  void *timer;
  int64_t longest; // Nanoseconds.
  VALUE stack;     // At the end of the longest stall, from captured_stack_describe.
};

void stall_watches_init(void);

// Watches the calling thread. Returns 0, or an errno: ENOTSUP where a timer is needed and the system has none.
int stall_watch_open(struct stall_watch *watch);

// It may be repeated.
void stall_watch_close(struct stall_watch *watch);

// Whether the questions stopped while the watch was open, because a first Ractor began.
bool stall_watch_was_disturbed(const struct stall_watch *watch);

void stall_watch_mark(const struct stall_watch *watch);

// For the STARTED hook, as a thread of the main Ractor is created.
void stall_watches_note_new_thread(void);

// For the GC hooks, in any Ractor.
void stall_watches_begin_pause(const struct traced_thread *collector);
void stall_watches_end_pause(const struct traced_thread *collector);
