// Condition variables with timeouts that a change of the wall clock does not stretch, where the system allows that.
#pragma once

#include <pthread.h>

#include "util/cycles.h"

#ifdef HAVE_PTHREAD_CONDATTR_SETCLOCK
#define CONDITION_CLOCK CLOCK_MONOTONIC
#else
#define CONDITION_CLOCK CLOCK_REALTIME
#endif

static inline void condition_init(pthread_cond_t *condition) {
  pthread_condattr_t attributes;
  pthread_condattr_init(&attributes);
#ifdef HAVE_PTHREAD_CONDATTR_SETCLOCK
  pthread_condattr_setclock(&attributes, CONDITION_CLOCK);
#endif
  pthread_cond_init(condition, &attributes);
  pthread_condattr_destroy(&attributes);
}

static inline struct timespec condition_deadline(int64_t timeout) {
  int64_t time = nanoseconds_on(CONDITION_CLOCK) + timeout;
  return (struct timespec){time / SECOND, time % SECOND};
}
