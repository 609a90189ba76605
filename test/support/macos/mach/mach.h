// Stands in for Mach's thread_info on Linux, with the flavour THREAD_BASIC_INFO alone. A thread's port is its id.
// `rake macos` compiles the same callers against Apple's headers.
#pragma once

#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

typedef unsigned mach_port_t, mach_msg_type_number_t;
typedef int *thread_info_t;

typedef struct {
  int seconds, microseconds;
} time_value_t;

typedef struct {
  time_value_t user_time, system_time;
  int run_state;
} thread_basic_info_data_t;

enum { KERN_SUCCESS, KERN_INVALID_ARGUMENT };
enum { THREAD_BASIC_INFO = 3, THREAD_BASIC_INFO_COUNT = sizeof(thread_basic_info_data_t) / sizeof(int) };
enum { TH_STATE_RUNNING = 1, TH_STATE_STOPPED, TH_STATE_WAITING, TH_STATE_UNINTERRUPTIBLE };

static inline mach_port_t pthread_mach_thread_np(pthread_t caller) { return (mach_port_t)gettid(); }

// Linux derives the id of a thread's CPU clock from the thread's own.
static inline int64_t mach_nanoseconds_of(mach_port_t thread) {
  struct timespec time;
  return clock_gettime((clockid_t)(~thread << 3 | 6), &time) == 0 ? time.tv_sec * 1000000000 + time.tv_nsec : -1;
}

static inline int mach_state_of(mach_port_t thread) {
  char path[64], line[128] = {0};
  (void)snprintf(path, sizeof path, "/proc/self/task/%u/stat", thread);
  int fd = open(path, O_RDONLY | O_CLOEXEC);
  const char *after_name = fd >= 0 && read(fd, line, sizeof line - 1) > 0 ? strrchr(line, ')') : NULL;
  if (fd >= 0) close(fd);
  switch (after_name ? after_name[2] : 'R') {
    case 'S': return TH_STATE_WAITING;
    case 'D': return TH_STATE_UNINTERRUPTIBLE;
    case 'T': return TH_STATE_STOPPED;
    default: return TH_STATE_RUNNING;
  }
}

static inline time_value_t mach_time_value(int64_t nanoseconds) {
  return (time_value_t){(int)(nanoseconds / 1000000000), (int)(nanoseconds % 1000000000 / 1000)};
}

// The times of a thread that is on a CPU are as old as XNU lets them be: those of its last whole timeslice.
static inline int thread_info(mach_port_t thread, int flavor, thread_info_t result, mach_msg_type_number_t *count) {
  enum { TIMESLICE = 10000000 };
  int64_t time = thread ? mach_nanoseconds_of(thread) : -1;
  if (time < 0 || flavor != THREAD_BASIC_INFO || *count < THREAD_BASIC_INFO_COUNT) return KERN_INVALID_ARGUMENT;

  int is_on_cpu = mach_nanoseconds_of(thread) != time;
  if (is_on_cpu) time -= time % TIMESLICE;
  thread_basic_info_data_t info = {mach_time_value(time - time / 4), mach_time_value(time / 4),
                                   is_on_cpu ? TH_STATE_RUNNING : mach_state_of(thread)};
  memcpy(result, &info, sizeof info);
  return KERN_SUCCESS;
}
