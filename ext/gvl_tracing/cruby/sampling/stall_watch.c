#include "cruby/sampling/stall_watch.h"

#include <errno.h>

#include "cruby/gc_hooks.h"
#include "cruby/holder.h"
#include "util/signal_blocked_thread.h"

#define SPACING MILLISECOND
#define TAKING_OVER (200 * MICROSECOND)
#define UNTIMED (-1)

static struct {
  struct postponed_job job, change_to_timers;
  struct stall_watch *open;
  unsigned forks, untimed_watches;
  VALUE time_symbol;

  pthread_t asker;
  atomic_bool asking;

  // The question. `hold` is 0 once it is answered. `asked_at` is written after the job was requested, so that an asker
  // which is paused in between does not look like a stall.
  _Atomic hold_id hold;
  _Atomic int64_t asked_at, gc_when_asked, rough_gc_when_asked;

  // The CPU time of pauses. The tracer's own total is wall time, which on a busy machine would cancel a real stall.
  _Atomic int64_t gc;
  _Atomic int64_t pause_began; // 0 between pauses.
} stalls;

// Without a clock for each thread, as on macOS, wall time has to do.
static int64_t time_of(const struct traced_thread *thread) {
  return nanoseconds_on(thread->has_cpu_clock ? thread->cpu_clock : CLOCK_MONOTONIC);
}

// Ruby's own total, in whole milliseconds, for while the GC hooks are suspended. It only reads a field, once a first
// call has made its symbols.
static int64_t rough_gc(void) {
  return GC_HOOKS_CRASH_NEW_RACTORS ? (int64_t)rb_gc_stat(stalls.time_symbol) * MILLISECOND : 0;
}

static int64_t gc_since_question(void) {
  return gc_hooks_are_suspended() ? rough_gc() - stalls.rough_gc_when_asked : stalls.gc - stalls.gc_when_asked;
}

static void request_job(void) { postponed_job_request(&stalls.job); }

// Returns false if that question stands already.
static bool put_question(hold_id hold) {
  if (stalls.hold == hold) return false;
  stalls.asked_at = UNTIMED;
  stalls.hold = hold;
  return true;
}

static void time_question(const struct traced_thread *holder) {
  if (stalls.asked_at != UNTIMED) return;
  stalls.gc_when_asked = stalls.gc;
  stalls.rough_gc_when_asked = rough_gc();
  stalls.asked_at = time_of(holder);
}

// A request is lost on a thread or a fiber that is just taking over, and this thread may not run again for long. So the
// request is repeated, and the question is timed only once the holder has gone on computing without an answer.
static void *keep_asking(void *unused) {
  for (int64_t first_asked_at = 0; stalls.asking; nanosleep(&(struct timespec){.tv_nsec = SPACING}, NULL)) {
    hold_id hold = holder_current();
    const struct traced_thread *holder = holder_of(hold);
    if (!holder || !tracer_can_interrupt_holder()) continue;

    int64_t now = time_of(holder);
    if (put_question(hold)) first_asked_at = now;
    if (gc_hooks_outside_pause(request_job) && now - first_asked_at > TAKING_OVER) time_question(holder);
  }
  return NULL;
}

// In a signal handler, on a watched thread, which may be computing without the GVL.
static void on_timer(uint32_t os_thread_id) {
  hold_id hold = holder_current();
  const struct traced_thread *holder = holder_of(hold);
  if (!holder || holder->os_thread_id != os_thread_id || stalls.pause_began) return;

  put_question(hold);
  request_job();
  time_question(holder);
}

static VALUE describe_own_stack(void) {
  struct captured_stack stack;
  captured_stack_take(&stack);
  return captured_stack_describe(&stack);
}

// Any thread may run a job, and long after it was asked for.
static void answer(void *unused) {
  if (!tracer_hooks_active() || ractor_kind_of_caller() != RACTOR_MAIN) return;
  const struct traced_thread *thread = holder_confirm();
  if (!thread || stalls.hold != holder_current()) return;

  int64_t asked_at = stalls.asked_at, gc = gc_since_question();
  stalls.hold = 0;
  if (asked_at == UNTIMED) return;

  int64_t stall = time_of(thread) - asked_at - gc;
  for (struct stall_watch *watch = stalls.open; watch; watch = watch->next) {
    if (watch->tid != thread->tid || stall <= watch->longest) continue;
    watch->longest = stall;
    watch->stack = describe_own_stack();
  }
}

void stall_watches_begin_pause(const struct traced_thread *collector) {
  if (collector->ractor_kind == RACTOR_MAIN && stalls.open) stalls.pause_began = time_of(collector);
}

void stall_watches_end_pause(const struct traced_thread *collector) {
  if (collector->ractor_kind != RACTOR_MAIN || !stalls.pause_began) return;
  stalls.gc += time_of(collector) - stalls.pause_began;
  stalls.pause_began = 0;
}

static int start_asking(void) {
  stalls.asking = true;
  return signal_blocked_thread_start(&stalls.asker, keep_asking, NULL);
}

static void stop_asking(void) {
  stalls.asking = false;
  pthread_join(stalls.asker, NULL);
}

// A child has neither the asker nor the timers.
static void recover_from_fork(void) {
  if (stalls.forks == tracer.forks) return;
  stalls.forks = tracer.forks;
  stalls.open = NULL;
  stalls.untimed_watches = 0;
  stalls.asking = false;
  cpu_timers_forget();
}

static int start_timer(struct stall_watch *watch) {
  return cpu_timer_start(&watch->timer, watch->native, SPACING, on_timer);
}

// M:N threads would leave their timers behind, and need none, since they start with the GVL. A watch that can have no
// timer stays with the asker.
static void change_to_timers(void *unused) {
  if (!tracer_hooks_active() || ractor_kind_of_caller() != RACTOR_MAIN || description_mentions("+MN")) return;
  recover_from_fork();
  for (struct stall_watch *watch = stalls.open; watch; watch = watch->next) {
    if (watch->timed || start_timer(watch) != 0) continue;
    watch->timed = true;
    if (--stalls.untimed_watches == 0) stop_asking();
  }
}

// This request reaches the creator, since it comes from that very thread.
void stall_watches_note_new_thread(void) {
  if (stalls.asking) postponed_job_request(&stalls.change_to_timers);
}

int stall_watch_open(struct stall_watch *watch) {
  recover_from_fork();
  const struct traced_thread *thread = holder_confirm();
  if (!thread) return EAGAIN; // Every slot is taken.

  gc_hooks_revive();
  stalls.pause_began = 0;
  rough_gc();
  watch->timed = !tracer_can_interrupt_holder();
  watch->native = (struct timed_thread){thread->os_thread_id, thread->cpu_clock};
  int error = 0;
  if (watch->timed) error = start_timer(watch);
  if (!watch->timed && !stalls.untimed_watches) error = start_asking();
  if (error) return error;

  stalls.untimed_watches += !watch->timed;
  watch->tid = thread->tid;
  watch->forks = tracer.forks;
  watch->open = true;
  watch->next = stalls.open;
  stalls.open = watch;
  return 0;
}

void stall_watch_close(struct stall_watch *watch) {
  recover_from_fork();
  if (!watch->open || watch->forks != tracer.forks) return;

  if (watch->timed) cpu_timer_stop(watch->timer);
  if (!watch->timed && --stalls.untimed_watches == 0) stop_asking();
  watch->open = false;

  struct stall_watch **link = &stalls.open;
  while (*link != watch) link = &(*link)->next;
  *link = watch->next;
  if (!stalls.open) stalls.hold = 0;
}

bool stall_watch_was_disturbed(const struct stall_watch *watch) {
  return !watch->timed && !tracer_can_interrupt_holder();
}

void stall_watch_mark(const struct stall_watch *watch) {
  rb_gc_mark(watch->self);
  rb_gc_mark(watch->stack);
}

static void mark_open_watches(void *unused) {
  for (const struct stall_watch *watch = stalls.open; watch; watch = watch->next) rb_gc_mark(watch->self);
}

void stall_watches_init(void) {
  static const rb_data_type_t type = {"GvlTracing open stall watches", {.dmark = mark_open_watches}};
  rb_gc_register_mark_object(rb_data_typed_object_wrap(0, &stalls, &type));
  stalls.time_symbol = ID2SYM(rb_intern("time"));
  stalls.job = postponed_job_new(answer);
  stalls.change_to_timers = postponed_job_new(change_to_timers);
}
