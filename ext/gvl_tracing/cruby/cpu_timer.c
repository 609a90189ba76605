#include "cruby/cpu_timer.h"

#include <errno.h>

#if defined(__linux__) && defined(HAVE_TIMER_CREATE)
#include <signal.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifndef sigev_notify_thread_id
#define sigev_notify_thread_id _sigev_un._tid // glibc names it only from 2.41.
#endif

static struct {
  unsigned count;
  int signal; // 0 while none is borrowed.
  cpu_timer_handler *handler;
} timers;

static void on_signal(int signal) {
  int saved_errno = errno;
  timers.handler((uint32_t)syscall(SYS_gettid)); // Not from thread-local storage, whose first use allocates.
  errno = saved_errno;
}

static bool is_handled_by(int signal, void (*handler)(int)) {
  struct sigaction action;
  return sigaction(signal, NULL, &action) == 0 && action.sa_handler == handler;
}

static bool handle(int signal, void (*handler)(int)) {
  return sigaction(signal, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_RESTART}, NULL) == 0;
}

static void borrow_signal(void) {
  for (int signal = SIGRTMAX; signal >= SIGRTMIN && !timers.signal; signal--) {
    if (is_handled_by(signal, SIG_DFL) && handle(signal, on_signal)) timers.signal = signal;
  }
}

// Ignoring the signal first discards any that is pending, which would otherwise end the process.
static void return_signal(void) {
  if (timers.signal && is_handled_by(timers.signal, on_signal) && handle(timers.signal, SIG_IGN)) {
    handle(timers.signal, SIG_DFL);
  }
  timers.signal = 0;
}

int cpu_timer_start(void **timer, uint32_t os_thread_id, clockid_t clock, int64_t interval,
                    cpu_timer_handler *handler) {
  timers.handler = handler;
  borrow_signal();
  if (!timers.signal) return EBUSY;

  struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = timers.signal};
  event.sigev_notify_thread_id = (pid_t)os_thread_id;
  if (timer_create(clock, &event, timer) != 0) {
    int error = errno;
    if (!timers.count) return_signal();
    return error;
  }
  timers.count++;
  struct timespec period = {.tv_nsec = interval};
  timer_settime(*timer, 0, &(struct itimerspec){period, period}, NULL);
  return 0;
}

void cpu_timer_stop(void *timer) {
  timer_delete(timer);
  if (--timers.count == 0) return_signal();
}

void cpu_timers_forget(void) {
  timers.count = 0;
  return_signal();
}
#else
int cpu_timer_start(void **timer, uint32_t os_thread_id, clockid_t clock, int64_t interval,
                    cpu_timer_handler *handler) {
  return ENOTSUP;
}
void cpu_timer_stop(void *timer) {}
void cpu_timers_forget(void) {}
#endif
