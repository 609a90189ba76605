// OS threads with every signal blocked. They never run a Ruby signal handler, nor die of SIGPIPE or SIGXFSZ.
#pragma once

#include <pthread.h>
#include <signal.h>

// Returns 0 or an errno.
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
