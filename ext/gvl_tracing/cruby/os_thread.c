#include "cruby/os_thread.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/syscall.h>
#endif

static _Thread_local struct os_thread known;

static uint32_t ask_for_id(void) {
#if defined(__linux__)
  return (uint32_t)syscall(SYS_gettid);
#elif defined(__APPLE__)
  uint64_t id = 0;
  pthread_threadid_np(NULL, &id);
  return (uint32_t)id;
#else
  static _Atomic uint32_t last_id;
  return ++last_id;
#endif
}

static void learn(struct os_thread *self) {
  self->id = ask_for_id();
#ifdef HAVE_PTHREAD_GETCPUCLOCKID
  self->has_cpu_clock = pthread_getcpuclockid(pthread_self(), &self->cpu_clock) == 0;
#endif
}

struct os_thread *os_thread(void) {
  int programs_errno = errno;
  struct os_thread *self = &known;
  if (!self->id) learn(self);
  errno = programs_errno;
  return self;
}

void os_thread_forget(void) { known.id = 0; }
