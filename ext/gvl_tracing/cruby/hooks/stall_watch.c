#include "cruby/hooks/stall_watch.h"

#include <errno.h>

#include "cruby/hooks/gc_hooks.h"
#include "cruby/stack_reader.h"
#include "util/cpu_timer.h"
#include "util/threading.h"

#define REQUEST_SPACING MILLISECOND
#define WORTH_READING (5 * MILLISECOND)
#define SWITCH_TIME (200 * MICROSECOND) // More than a thread or a fiber takes to become the running one.

static struct {
  struct stall_meter meter;
  struct stack_reader reader;
  struct postponed_job change_to_cpu_timers;
  struct stall_watch *open;
  unsigned forks;
  bool following_ticks;
  atomic_uint without_cpu_timer; // Of the open watches. The timer thread makes their requests.
  pthread_t timer_thread;
  atomic_bool timer_thread_runs;
} watches;

// When the timer thread made the pending request, on the holder's CPU clock and on the wall clock.
struct request_times {
  int64_t cpu, wall;
};

// A request is lost on a thread or a fiber that is just taking over, and this thread may not run again for long. So the
// meter starts only at a repeated request, once the holder has computed for SWITCH_TIME since the first, or blocked.
static void request_sample(hold_id hold, const struct traced_thread *holder, struct request_times *requested) {
  struct request_times now = {cpu_clock_read(holder->cpu_clock), monotonic_now()};
  if (watches.meter.hold != hold) {
    stall_meter_request(&watches.meter, hold);
    *requested = now;
  }
  if (!stall_meter_send(&watches.meter)) return;

  stall_meter_look(&watches.meter, holder);
  if (now.cpu - requested->cpu > SWITCH_TIME || watches.meter.looks.blocked) stall_meter_start(&watches.meter, holder);
  if (now.wall - requested->wall > WORTH_READING) stack_reader_follow(&watches.reader, holder, WORTH_READING);
}

// A holder's CPU clock has stood at `cpu` since `since`.
struct standstill {
  hold_id hold;
  int64_t cpu, since;
};

// A CPU timer stands still in a blocked call, so this times each single sleep. Where PREEMPTION_IS_SILENT, a thread
// that waits for the GVL may still seem to hold it; so a futex does not count, and nor does a call that cannot be
// named.
static void time_sleep(hold_id hold, struct traced_thread *holder, struct standstill *still) {
  int64_t now = monotonic_now(), cpu = cpu_clock_read(holder->cpu_clock);
  if (hold != still->hold || cpu != still->cpu) *still = (struct standstill){hold, cpu, monotonic_now()};
  if (now - still->since <= holder->longest_sleep || tracer.gc_pausing) return;

  int call = os_thread_blocking_call(holder->os_thread_id, holder->cpu_clock);
  if (call < 0 || system_call_is_futex(call) || holder_current() != hold) return;
  holder->longest_sleep_call = call;
  holder->longest_sleep = now - still->since;
}

static void *run_timer_thread(void *unused) {
  const struct timespec spacing = {.tv_nsec = REQUEST_SPACING};
  struct request_times requested = {0};
  for (struct standstill still = {0}; watches.timer_thread_runs; nanosleep(&spacing, NULL)) {
    hold_id hold = holder_current();
    struct traced_thread *holder = holder_of(hold);
    if (!holder) continue;

    if (watches.without_cpu_timer && stall_meters_can_send()) request_sample(hold, holder, &requested);
    time_sleep(hold, holder, &still);
  }
  return NULL;
}

// In a signal handler, on a watched thread, which may be computing without the GVL.
static void request_own_sample(uint32_t os_thread_id) {
  hold_id hold = holder_current();
  const struct traced_thread *holder = holder_of(hold);
  if (!holder || holder->os_thread_id != os_thread_id || tracer.gc_pausing) return;

  if (watches.meter.hold != hold) stall_meter_request(&watches.meter, hold);
  postponed_job_request(&watches.meter.job);
  stall_meter_start(&watches.meter, holder);
}

static void on_timer_signal(int signal, siginfo_t *info, void *context) {
  int saved_errno = errno;
  request_own_sample(cpu_timer_thread_id());
  errno = saved_errno;
}

static struct cpu_timers cpu_timers = {on_timer_signal};

// The result refers to no frame, so it keeps no class alive.
static VALUE describe(const struct captured_stack *stack, int first) {
  VALUE description = rb_ary_new_capa(stack->depth);
  for (int i = first; i < stack->depth; i++) {
    VALUE frame = stack->frames[i];
    if (FIXNUM_P(frame)) continue;
    VALUE label = rb_profile_frame_full_label(frame);
    rb_ary_push(description, rb_ary_new_from_args(3, label, rb_profile_frame_path(frame), INT2NUM(stack->lines[i])));
  }
  return description;
}

static const struct captured_stack *stack_of_longest_part(int count, const struct stall *whole) {
  const struct captured_stack *stack = NULL;
  int64_t longest = -1;
  for (int i = 0; i < count; i++) {
    struct stall share = stack_reader_share(&watches.reader, i, count, whole);
    if (stall_length(&share) <= longest) continue;
    longest = stall_length(&share);
    stack = &watches.reader.parts[i].stack;
  }
  return stack;
}

static void note_longest(struct stall_watch *watch, const struct stall *stall, int parts) {
  struct captured_stack own;
  stack_take(&own);
  stack_add_top_line(&own);
  watch->longest = stall_length(stall);
  watch->blocked = stall->blocked;
  watch->call = stall->call;
  watch->late = !parts && jit_is_enabled();
  watch->stack = parts ? describe(stack_of_longest_part(parts, stall), 0)
                       : describe(&own, stall->blocked > stall->computing ? stack_blocking_frame(&own) : 0);
}

// The holder may have computed for a whole tick before the stall began.
static void discount_tick(struct stall *stall) {
  if (stall->computing == STALL_UNKNOWN) return;
  stall->computing = stall->computing > SCHEDULER_TICK ? stall->computing - SCHEDULER_TICK : 0;
}

// Any thread may run a job, and long after it was requested.
static void take_sample(bool at_tick) {
  if (!tracer_hooks_active() || ractor_kind_of_caller() != RACTOR_MAIN) return;
  const struct traced_thread *thread = holder_confirm();
  if (!thread || !stall_meter_is_pending(&watches.meter)) return;

  int parts = stack_reader_take(&watches.reader);
  struct stall stall = stall_meter_finish(&watches.meter, thread);
  if (at_tick) discount_tick(&stall);
  for (struct stall_watch *watch = watches.open; watch && stall.computing != STALL_UNKNOWN; watch = watch->next) {
    if (watch->tid == thread->tid && stall_length(&stall) > watch->longest) note_longest(watch, &stall, parts);
  }
  stack_reader_release(&watches.reader);
}

static void run_job(void *unused) { take_sample(false); }

// Jobs run before ticks, so a request that is still pending was lost.
static void on_tick(rb_event_flag_t event, VALUE data, VALUE self, ID method, VALUE klass) { take_sample(true); }

static void follow_ticks(bool wanted) { tick_hook_switch(on_tick, &watches.following_ticks, wanted); }

// Gives the thread's longest sleep to its open watches that could not have seen it, and starts afresh.
static void take_longest_sleep(struct traced_thread *thread) {
  int64_t sleep = atomic_exchange(&thread->longest_sleep, 0);
  for (struct stall_watch *watch = watches.open; watch; watch = watch->next) {
    if (watch->tid != thread->tid || !watch->has_cpu_timer || sleep <= watch->longest) continue;
    watch->longest = watch->blocked = sleep;
    watch->call = thread->longest_sleep_call;
    rb_ary_clear(watch->stack);
  }
}

static int start_timer_thread(void) {
  watches.timer_thread_runs = true;
  int error = signal_blocked_thread_start(&watches.timer_thread, run_timer_thread, NULL);
  if (error) watches.timer_thread_runs = false;
  return error;
}

static void stop_timer_thread(void) {
  watches.timer_thread_runs = false;
  pthread_join(watches.timer_thread, NULL);
  watches.meter.hold = 0;
  follow_ticks(false);
}

// A child has neither the timer thread nor the CPU timers.
static void recover_from_fork(void) {
  if (watches.forks == tracer.forks) return;
  watches.forks = tracer.forks;
  watches.open = NULL;
  watches.without_cpu_timer = 0;
  watches.timer_thread_runs = false;
  cpu_timers_forget(&cpu_timers);
  follow_ticks(false);
}

static int start_cpu_timer(struct stall_watch *watch) {
  if (!tracer_may_use_signals()) return ENOTSUP;
  int error = cpu_timer_start(&cpu_timers, &watch->cpu_timer, watch->os_thread_id, watch->cpu_clock, REQUEST_SPACING);
  watch->has_cpu_timer = !error;
  return error;
}

// M:N threads would leave their CPU timers behind, and need none, since they start with the GVL. A watch that can have
// no CPU timer keeps the timer thread's requests, and the ticks that the new thread causes end those that are lost.
static void change_to_cpu_timers(void *unused) {
  if (!tracer_hooks_active() || ractor_kind_of_caller() != RACTOR_MAIN || description_mentions("+MN")) return;
  recover_from_fork();
  for (struct stall_watch *watch = watches.open; watch; watch = watch->next) {
    if (!watch->has_cpu_timer && start_cpu_timer(watch) == 0) watches.without_cpu_timer--;
  }
  follow_ticks(watches.without_cpu_timer);
}

// This request reaches the creator, since it comes from that very thread.
void stall_watches_note_new_thread(void) {
  if (watches.without_cpu_timer) postponed_job_request(&watches.change_to_cpu_timers);
}

int stall_watch_open(struct stall_watch *watch) {
  recover_from_fork();
  struct traced_thread *thread = holder_confirm();
  if (!thread) return EAGAIN; // Every slot is taken.

  gc_hooks_revive();
  watch->os_thread_id = thread->os_thread_id;
  watch->cpu_clock = thread->cpu_clock;
  int error = watches.open ? 0 : start_timer_thread();
  if (error) return error;
  error = stall_meters_can_send() ? 0 : start_cpu_timer(watch);
  if (error && !watches.open) stop_timer_thread();
  if (error) return error;

  jit_is_enabled();
  take_longest_sleep(thread);
  watches.without_cpu_timer += !watch->has_cpu_timer;
  watch->tid = thread->tid;
  watch->forks = tracer.forks;
  watch->open = true;
  watch->next = watches.open;
  watches.open = watch;
  return 0;
}

void stall_watch_close(struct stall_watch *watch) {
  recover_from_fork();
  if (!watch->open || watch->forks != tracer.forks) return;

  struct traced_thread *thread = holder_confirm();
  if (thread) take_longest_sleep(thread);
  if (watch->has_cpu_timer) cpu_timer_stop(&cpu_timers, watch->cpu_timer);
  watches.without_cpu_timer -= !watch->has_cpu_timer;
  watch->open = false;

  struct stall_watch **link = &watches.open;
  while (*link && *link != watch) link = &(*link)->next;
  *link = watch->next;
  if (!watches.open) stop_timer_thread();
}

bool stall_watch_was_disturbed(const struct stall_watch *watch) {
  return !watch->has_cpu_timer && !stall_meters_can_send();
}

static void mark_open_watches(void *unused) {
  for (const struct stall_watch *watch = watches.open; watch; watch = watch->next) rb_gc_mark(watch->self);
}

void stall_watches_init(void) {
  static const rb_data_type_t type = {"GvlTracing open stall watches", {.dmark = mark_open_watches}};
  pinned(rb_data_typed_object_wrap(0, &watches, &type));
  watches.meter.job = postponed_job_new(run_job);
  stack_reader_init(&watches.reader, &watches.meter);
  watches.meter.may_read_gc_stat = true;
  watches.change_to_cpu_timers = postponed_job_new(change_to_cpu_timers);
}
