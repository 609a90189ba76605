#include "util/cpu_timer.h"

#include <pthread.h>
#include <unistd.h>

#include "check.h"

static _Atomic uint32_t signalled_thread;

static void note_thread(int signal, siginfo_t *info, void *context) { signalled_thread = cpu_timer_thread_id(); }

static struct cpu_timers timers = {note_thread};

static void *compute_until_signalled(void *unused) {
  void *timer;
  if (!CHECK_EQ(0, cpu_timer_start(&timers, &timer, cpu_timer_thread_id(), cpu_clock_of_caller(), MILLISECOND)))
    exit(1);
  while (!signalled_thread) continue;
  CHECK_EQ(cpu_timer_thread_id(), signalled_thread);
  CHECK(cpu_timers_have_signal(&timers));
  cpu_timer_stop(&timers, timer);
  return NULL;
}

static void test_a_timer_signals_its_own_thread_and_gives_the_signal_back(void) {
  pthread_t thread;
  CHECK_EQ(0, pthread_create(&thread, NULL, compute_until_signalled, NULL));
  pthread_join(thread, NULL);

  struct sigaction action;
  CHECK(sigaction(SIGRTMAX - 1, NULL, &action) == 0 && action.sa_handler == SIG_DFL);
}

int main(void) {
  alarm(60); // The thread never ends if no signal comes.
  RUN(test_a_timer_signals_its_own_thread_and_gives_the_signal_back);
  return check_summary();
}
