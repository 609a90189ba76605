#include "util/cpu_timer.h"

#include <errno.h>

#ifdef __linux__
#include <sys/syscall.h>
#include <unistd.h>

#ifndef sigev_notify_thread_id
#define sigev_notify_thread_id _sigev_un._tid // glibc names it only from 2.41.
#endif

uint32_t cpu_timer_thread_id(void) { return (uint32_t)syscall(SYS_gettid); }

static bool is_free(int signal) {
  struct sigaction action;
  return sigaction(signal, NULL, &action) == 0 && action.sa_handler == SIG_DFL;
}

bool cpu_timers_have_signal(const struct cpu_timers *timers) {
  struct sigaction action;
  return timers->signal && sigaction(timers->signal, NULL, &action) == 0 && action.sa_sigaction == timers->handler;
}

// Not on the alternate stack, which Ruby frees while its thread may still get a signal. SIGRTMAX itself is
// left out: Valgrind keeps it, and a sanitizer may report it as free when it is not.
static void borrow_signal(struct cpu_timers *timers) {
  struct sigaction action = {.sa_sigaction = timers->handler, .sa_flags = SA_RESTART | SA_SIGINFO};
  sigfillset(&action.sa_mask);
  for (int signal = SIGRTMAX - 1; signal >= SIGRTMIN && !timers->signal; signal--) {
    if (is_free(signal) && sigaction(signal, &action, NULL) == 0) timers->signal = signal;
  }
}

static bool dispose(int signal, void (*disposition)(int)) {
  return sigaction(signal, &(struct sigaction){.sa_handler = disposition}, NULL) == 0;
}

// Ignoring the signal first discards any that is pending, which would otherwise end the process.
void cpu_timers_forget(struct cpu_timers *timers) {
  if (cpu_timers_have_signal(timers) && dispose(timers->signal, SIG_IGN)) dispose(timers->signal, SIG_DFL);
  timers->signal = 0;
  timers->users = 0;
}

int cpu_timers_retain(struct cpu_timers *timers) {
  if (!timers->signal) borrow_signal(timers);
  if (!timers->signal) return EBUSY;
  timers->users++;
  return 0;
}

void cpu_timers_release(struct cpu_timers *timers) {
  if (--timers->users == 0) cpu_timers_forget(timers);
}

int cpu_timer_start(struct cpu_timers *timers, void **timer, uint32_t os_thread_id, cpu_clock_id clock,
                    int64_t interval) {
  int error = cpu_timers_retain(timers);
  if (error) return error;

  struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = timers->signal};
  event.sigev_notify_thread_id = (pid_t)os_thread_id;
  if (timer_create(clock, &event, timer) != 0) {
    error = errno;
    cpu_timers_release(timers);
    return error;
  }
  // Relative, since a time that has passed already would send the signal at once, even into a system call.
  struct timespec period = {.tv_nsec = interval};
  timer_settime(*timer, 0, &(struct itimerspec){period, period}, NULL);
  return 0;
}

void cpu_timer_stop(struct cpu_timers *timers, void *timer) {
  timer_delete(timer);
  cpu_timers_release(timers);
}
#else
int cpu_timers_retain(struct cpu_timers *timers) { return ENOTSUP; }
void cpu_timers_release(struct cpu_timers *timers) {}
bool cpu_timers_have_signal(const struct cpu_timers *timers) { return false; }
int cpu_timer_start(struct cpu_timers *timers, void **timer, uint32_t os_thread_id, cpu_clock_id clock,
                    int64_t interval) {
  return ENOTSUP;
}
void cpu_timer_stop(struct cpu_timers *timers, void *timer) {}
void cpu_timers_forget(struct cpu_timers *timers) {}
uint32_t cpu_timer_thread_id(void) { return 0; }
#endif
