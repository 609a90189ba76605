#include "cruby/stall_watch.h"

#include <errno.h>

#include "cruby/cpu_timer.h"
#include "cruby/gc_hooks.h"
#include "cruby/stall_meter.h"
#include "util/threading.h"

#define REQUEST_SPACING MILLISECOND
#define SWITCH_TIME (200 * MICROSECOND) // More than a thread or a fiber takes to become the running one.

static struct {
  struct stall_meter meter;
  struct postponed_job change_to_cpu_timers;
  struct stall_watch *open;
  unsigned forks, timer_thread_users;
  pthread_t timer_thread;
  atomic_bool timer_thread_runs;
} watches;

// A request is lost on a thread or a fiber that is just taking over, and this thread may not run again for long. So the
// meter starts only at a repeated request, once the holder has computed for SWITCH_TIME since the first, or blocked.
static void *run_timer_thread(void *unused) {
  const struct timespec spacing = {.tv_nsec = REQUEST_SPACING};
  for (int64_t requested_at = 0; watches.timer_thread_runs; nanosleep(&spacing, NULL)) {
    hold_id hold = holder_current();
    const struct traced_thread *holder = holder_of(hold);
    if (!holder || !stall_meters_can_send()) continue;

    int64_t now = nanoseconds_on(stall_clock_of(holder));
    if (watches.meter.hold != hold) {
      stall_meter_request(&watches.meter, hold);
      requested_at = now;
    }
    if (!stall_meter_send(&watches.meter)) continue;

    stall_meter_look(&watches.meter, holder);
    if (now - requested_at > SWITCH_TIME || watches.meter.looks.blocked) stall_meter_start(&watches.meter, holder);
  }
  return NULL;
}

// In a signal handler, on a watched thread, which may be computing without the GVL.
static void on_timer_signal(uint32_t os_thread_id) {
  hold_id hold = holder_current();
  const struct traced_thread *holder = holder_of(hold);
  if (!holder || holder->os_thread_id != os_thread_id || tracer.gc_pausing) return;

  if (watches.meter.hold != hold) stall_meter_request(&watches.meter, hold);
  postponed_job_request(&watches.meter.job);
  stall_meter_start(&watches.meter, holder);
}

// The result refers to no frame, so it keeps no class alive.
static VALUE describe_own_stack(void) {
  VALUE frames[STACK_MAX_DEPTH];
  int lines[STACK_MAX_DEPTH];
  int depth = rb_profile_frames(0, STACK_MAX_DEPTH, frames, lines);
  VALUE stack = rb_ary_new_capa(depth);
  for (int i = 0; i < depth; i++) {
    VALUE label = rb_profile_frame_full_label(frames[i]);
    rb_ary_push(stack, rb_ary_new_from_args(3, label, rb_profile_frame_path(frames[i]), INT2NUM(lines[i])));
  }
  return stack;
}

// Any thread may run a job, and long after it was requested.
static void take_sample(void *unused) {
  if (!tracer_hooks_active() || ractor_kind_of_caller() != RACTOR_MAIN) return;
  const struct traced_thread *thread = holder_confirm();
  if (!thread || !stall_meter_is_pending(&watches.meter)) return;

  struct stall stall = stall_meter_finish(&watches.meter, thread);
  if (stall.computing == STALL_UNKNOWN) return;

  for (struct stall_watch *watch = watches.open; watch; watch = watch->next) {
    if (watch->tid != thread->tid || stall.computing + stall.blocked <= watch->longest) continue;
    watch->longest = stall.computing + stall.blocked;
    watch->blocked = stall.blocked;
    watch->call = stall.call;
    watch->stack = describe_own_stack();
  }
}

static int retain_timer_thread(void) {
  watches.timer_thread_runs = true;
  int error = 0;
  if (!watches.timer_thread_users) error = signal_blocked_thread_start(&watches.timer_thread, run_timer_thread, NULL);
  if (!error) watches.timer_thread_users++;
  return error;
}

static void release_timer_thread(void) {
  if (--watches.timer_thread_users) return;
  watches.timer_thread_runs = false;
  pthread_join(watches.timer_thread, NULL);
}

// A child has neither the timer thread nor the CPU timers.
static void recover_from_fork(void) {
  if (watches.forks == tracer.forks) return;
  watches.forks = tracer.forks;
  watches.open = NULL;
  watches.timer_thread_users = 0;
  watches.timer_thread_runs = false;
  cpu_timers_forget();
}

static int start_cpu_timer(struct stall_watch *watch) {
  int error =
      cpu_timer_start(&watch->cpu_timer, watch->os_thread_id, watch->cpu_clock, REQUEST_SPACING, on_timer_signal);
  watch->has_cpu_timer = !error;
  return error;
}

// M:N threads would leave their CPU timers behind, and need none, since they start with the GVL. A watch that can have
// no CPU timer keeps the timer thread.
static void change_to_cpu_timers(void *unused) {
  if (!tracer_hooks_active() || ractor_kind_of_caller() != RACTOR_MAIN || description_mentions("+MN")) return;
  recover_from_fork();
  for (struct stall_watch *watch = watches.open; watch; watch = watch->next) {
    if (!watch->has_cpu_timer && start_cpu_timer(watch) == 0) release_timer_thread();
  }
}

// This request reaches the creator, since it comes from that very thread.
void stall_watches_note_new_thread(void) {
  if (watches.timer_thread_runs) postponed_job_request(&watches.change_to_cpu_timers);
}

int stall_watch_open(struct stall_watch *watch) {
  recover_from_fork();
  const struct traced_thread *thread = holder_confirm();
  if (!thread) return EAGAIN; // Every slot is taken.

  gc_hooks_revive();
  watch->os_thread_id = thread->os_thread_id;
  watch->cpu_clock = thread->cpu_clock;
  int error = stall_meters_can_send() ? retain_timer_thread() : start_cpu_timer(watch);
  if (error) return error;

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

  if (watch->has_cpu_timer) cpu_timer_stop(watch->cpu_timer);
  if (!watch->has_cpu_timer) release_timer_thread();
  watch->open = false;

  struct stall_watch **link = &watches.open;
  while (*link != watch) link = &(*link)->next;
  *link = watch->next;
  if (!watches.open) watches.meter.hold = 0;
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
  watches.meter.job = postponed_job_new(take_sample);
  watches.meter.may_read_gc_stat = true;
  watches.change_to_cpu_timers = postponed_job_new(change_to_cpu_timers);
}
