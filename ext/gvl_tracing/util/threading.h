// OS threads and condition variables, as the gem's own threads need them.
#pragma once

#include <pthread.h>
#include <signal.h>

#include "util/cycles.h"

// Where the system allows it, a change of the wall clock does not stretch a timeout.
#ifndef __APPLE__
#define CONDITION_CLOCK CLOCK_MONOTONIC
#else
#define CONDITION_CLOCK CLOCK_REALTIME
#endif

static inline void condition_init(pthread_cond_t *condition) {
  pthread_condattr_t attributes;
  pthread_condattr_init(&attributes);
#ifndef __APPLE__
  pthread_condattr_setclock(&attributes, CONDITION_CLOCK);
#endif
  pthread_cond_init(condition, &attributes);
  pthread_condattr_destroy(&attributes);
}

static inline struct timespec condition_deadline(int64_t timeout) {
  int64_t time = nanoseconds_on(CONDITION_CLOCK) + timeout;
  return (struct timespec){time / SECOND, time % SECOND};
}

// The thread never runs a Ruby signal handler, and may use util/quiet_write.h. Returns 0 or an errno.
static inline int signal_blocked_thread_start(pthread_t *thread, void *(*run)(void *), void *argument) {
  enum { STACK_BYTES = 1024 * 1024 };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, STACK_BYTES);

  // The new thread inherits the mask.
  sigset_t all, previous;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &previous);
  int error = pthread_create(thread, &attributes, run, argument);
  pthread_sigmask(SIG_SETMASK, &previous, NULL);
  pthread_attr_destroy(&attributes);
  return error;
}
