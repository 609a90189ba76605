// Included ahead of every C file, this builds the code for macOS on Linux. It hides what macOS lacks, supplies what
// only macOS has, and changes the calls that behave otherwise there. The headers beside it have the rest.
#pragma once

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

// The system's headers come first, so that they see nothing of what follows.
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "mach/mach.h"

#undef __linux__
#define __APPLE__ 1

// ---- What macOS lacks.

#undef CPU_COUNT
#undef MADV_POPULATE_WRITE
#undef MADV_WIPEONFORK
#pragma GCC poison pthread_getcpuclockid

static inline const char *macos_path(const char *path) {
  return strncmp(path, "/proc/", 6) == 0 || strncmp(path, "/sys/", 5) == 0 ? "" : path;
}

static inline int macos_open(const char *path, int flags, ...) { return open(macos_path(path), flags, 0666); }

#define open macos_open // Members of that name change too, all alike.
#define fopen(path, mode) fopen(macos_path(path), mode)
#define stat(path, status) stat(macos_path(path), status)

// ---- What only macOS has.

static inline int pthread_threadid_np(void *caller, uint64_t *id) {
  *id = (uint64_t)gettid();
  return 0;
}

static inline int getpeereid(int socket, uid_t *user, gid_t *group) {
  struct ucred peer;
  if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) != 0) return -1;
  *user = peer.uid;
  *group = peer.gid;
  return 0;
}

// Linux keeps this number with each open file, and uses it only under O_ASYNC.
#define F_GETNOSIGPIPE F_GETSIG
#define F_SETNOSIGPIPE F_SETSIG

// ---- What differs.

// The monotonic clock and the wall clock count whole microseconds.
static inline int macos_clock_gettime(clockid_t clock, struct timespec *time) {
  int result = clock_gettime(clock, time);
  if (result == 0 && (clock == CLOCK_MONOTONIC || clock == CLOCK_REALTIME)) time->tv_nsec -= time->tv_nsec % 1000;
  return result;
}

// A failed write signals the process, and not the thread that wrote.
static inline ssize_t macos_signal_failure(ssize_t result, int wants_no_sigpipe) {
  if (result < 0 && errno == EPIPE && !wants_no_sigpipe) kill(getpid(), SIGPIPE);
  if (result < 0 && errno == EFBIG) kill(getpid(), SIGXFSZ);
  return result;
}

static inline ssize_t macos_write(int fd, const void *bytes, size_t size) {
  int wants_no_sigpipe = fcntl(fd, F_GETNOSIGPIPE);
  return macos_signal_failure(write(fd, bytes, size), wants_no_sigpipe);
}

// Only O_NONBLOCK keeps it from waiting for room.
static inline ssize_t macos_send(int socket, const void *bytes, size_t size, int flags) {
  return macos_signal_failure(send(socket, bytes, size, flags & ~MSG_DONTWAIT), flags & MSG_NOSIGNAL);
}

#define clock_gettime macos_clock_gettime
#define write macos_write
#define send macos_send
