#include "util/helper_process.h"

#ifdef __linux__
#include <sched.h>
#include <signal.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STACK_BYTES = 128 * 1024, CPU_LIMIT_MICROSECONDS = 50000 };

struct call {
  void (*function)(void *);
  void *argument;
  bool returned;
};

bool helper_processes_can_run(void) {
  const char *preloaded = getenv("LD_PRELOAD");
  return !preloaded || !strstr(preloaded, "vgpreload");
}

// Not `_exit`, which a sanitizer or a profiler may have replaced with code that changes the shared memory.
static void end_helper(int signal) { syscall(SYS_exit, 0); }

static int run_helper(void *pointer) {
  static const int endings[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGPROF};
  sigset_t handled;
  sigemptyset(&handled);
  for (size_t i = 0; i < sizeof endings / sizeof *endings; i++) {
    if (sigaction(endings[i], &(struct sigaction){.sa_handler = end_helper}, NULL) != 0) return 0;
    sigaddset(&handled, endings[i]);
  }
  sigprocmask(SIG_UNBLOCK, &handled, NULL);
  setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_usec = CPU_LIMIT_MICROSECONDS}, NULL);

  struct call *call = pointer;
  call->function(call->argument);
  call->returned = true;
  return 0;
}

// A child with no exit signal is seen only by a `wait` that passes __WCLONE or __WALL.
bool helper_process_run(void (*function)(void *), void *argument) {
  alignas(16) char stack[STACK_BYTES];
  struct call call = {function, argument};
  pid_t helper = clone(run_helper, stack + sizeof stack, CLONE_VM | CLONE_VFORK | CLONE_FILES, &call);
  if (helper > 0) waitpid(helper, NULL, (int)__WCLONE);
  return call.returned;
}
#else
bool helper_processes_can_run(void) { return false; }
bool helper_process_run(void (*function)(void *), void *argument) { return false; }
#endif
