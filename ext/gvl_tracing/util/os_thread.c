#include "util/os_thread.h"

#ifdef __linux__
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { HEAD_BYTES = 192 }; // Reaches a thread's state in `stat`, and the end of `syscall`.

// Leaves `head` empty if the file cannot be read.
static void read_head(uint32_t os_thread_id, const char *file, char head[HEAD_BYTES]) {
  char path[64];
  snprintf(path, sizeof path, "/proc/self/task/%u/%s", (unsigned)os_thread_id, file);
  int descriptor = open(path, O_RDONLY | O_CLOEXEC);
  ssize_t size = descriptor < 0 ? 0 : read(descriptor, head, HEAD_BYTES - 1);
  if (descriptor >= 0) close(descriptor);
  head[size > 0 ? size : 0] = '\0';
}

// The state comes from `stat`, because a process that has changed its user may not read its own `syscall`.
int os_thread_blocking_call(uint32_t os_thread_id, cpu_clock_id clock) {
  char head[HEAD_BYTES], *end;
  read_head(os_thread_id, "stat", head);
  const char *after_name = strrchr(head, ')');
  if (!after_name || (strncmp(after_name, ") S", 3) != 0 && strncmp(after_name, ") D", 3) != 0)) return NOT_BLOCKED;

  read_head(os_thread_id, "syscall", head);
  long number = strtol(head, &end, 10);
  return end != head && number >= 0 ? (int)number : UNKNOWN_CALL;
}

// These are the last two numbers of the line, which is otherwise "running".
bool os_thread_blocked_at(uint32_t os_thread_id, uint64_t *stack_pointer, uint64_t *pc) {
  char head[HEAD_BYTES];
  read_head(os_thread_id, "syscall", head);
  *stack_pointer = *pc = 0;
  for (const char *space = strchr(head, ' '); space; space = strchr(space + 1, ' ')) {
    *stack_pointer = *pc;
    *pc = strtoull(space, NULL, 16);
  }
  return *stack_pointer && *pc;
}

int64_t os_thread_own_sleeps(void) {
  struct rusage usage;
  return getrusage(RUSAGE_THREAD, &usage) == 0 ? usage.ru_nvcsw : -1;
}

bool system_call_is_futex(int number) { return number == SYS_futex; }

// clang-format off
#define CALL(name) case SYS_##name: return TEXT(#name);

struct text system_call_name(int number) {
  switch (number) {
    CALL(read) CALL(readv) CALL(pread64) CALL(write) CALL(writev) CALL(pwrite64)
    CALL(openat) CALL(close) CALL(fsync) CALL(fdatasync) CALL(msync) CALL(flock) CALL(fcntl) CALL(ioctl)
    CALL(connect) CALL(accept4) CALL(recvfrom) CALL(recvmsg) CALL(sendto) CALL(sendmsg)
    CALL(ppoll) CALL(pselect6) CALL(epoll_pwait) CALL(nanosleep) CALL(clock_nanosleep) CALL(futex)
    CALL(clone) CALL(wait4) CALL(waitid) CALL(mmap) CALL(munmap) CALL(restart_syscall)
#ifdef __x86_64__
    CALL(accept) CALL(poll) CALL(select) CALL(epoll_wait) CALL(vfork)
#endif
    default: return TEXT("");
  }
}
// clang-format on
#else
#ifdef __APPLE__
#include "util/mach_thread.h"

// A thread that is queued for a CPU is TH_STATE_RUNNING too.
int os_thread_blocking_call(uint32_t os_thread_id, cpu_clock_id clock) {
  thread_basic_info_data_t info;
  if (!mach_thread_read(clock, &info)) return NOT_BLOCKED;
  return info.run_state == TH_STATE_WAITING || info.run_state == TH_STATE_UNINTERRUPTIBLE ? UNKNOWN_CALL : NOT_BLOCKED;
}
#else
int os_thread_blocking_call(uint32_t os_thread_id, cpu_clock_id clock) { return NOT_BLOCKED; }
#endif

bool os_thread_blocked_at(uint32_t os_thread_id, uint64_t *stack_pointer, uint64_t *pc) { return false; }

int64_t os_thread_own_sleeps(void) { return -1; }

bool system_call_is_futex(int number) { return false; }

struct text system_call_name(int number) {
  return TEXT("");
}
#endif
