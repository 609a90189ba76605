#include "util/cpu_clock.h"

#include <pthread.h>

#ifdef __APPLE__
#include "util/mach_thread.h"

// Unlike mach_thread_self, this takes no reference that would have to be given back.
cpu_clock_id cpu_clock_of_caller(void) { return pthread_mach_thread_np(pthread_self()); }

static int64_t nanoseconds_of(time_value_t time) { return time.seconds * SECOND + time.microseconds * MICROSECOND; }

int64_t cpu_clock_read(cpu_clock_id clock) {
  if (clock == cpu_clock_of_caller()) return nanoseconds_on(CLOCK_THREAD_CPUTIME_ID);

  thread_basic_info_data_t info;
  if (!mach_thread_read(clock, &info)) return -1;
  return nanoseconds_of(info.user_time) + nanoseconds_of(info.system_time);
}
#else
cpu_clock_id cpu_clock_of_caller(void) {
  clockid_t clock;
  return pthread_getcpuclockid(pthread_self(), &clock) == 0 ? clock : NO_CPU_CLOCK;
}

int64_t cpu_clock_read(cpu_clock_id clock) { return nanoseconds_on(clock); }
#endif
