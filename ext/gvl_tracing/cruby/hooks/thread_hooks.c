#include "cruby/hooks/thread_hooks.h"

#include "cruby/descheduling.h"
#include "cruby/hooks/gc_hooks.h"
#include "cruby/hooks/reasons.h"
#include "cruby/hooks/stall_watch.h"
#include "cruby/locks.h"
#include "cruby/sampler.h"
#include "cruby/spans.h"
#include "probes/usdt.h"

static struct {
  rb_internal_thread_event_hook_t *handle;
  bool inherited, following_beginnings;
  VALUE namer;
} hooks;

// For events that come from their own thread: whether Ruby knows that thread as the current one.
static inline bool has_current_thread(void) { return !HOOKS_MAY_LACK_CURRENT_THREAD || ruby_native_thread_p(); }

static inline void learn_ractor_kind(struct traced_thread *thread) {
  if (!thread->ractor_kind && has_current_thread()) thread->ractor_kind = ractor_kind_of_caller();
}

// Like tracer_record, for a caller that has found the tracer armed already.
static inline void record_change(const struct traced_thread *thread, enum record_type type, unsigned detail,
                                 uint64_t now) {
  recorder_push(&tracer.recorder, thread_record(thread, type, detail), now);
}

static NEVER_INLINE void on_started(struct traced_thread *thread, uint64_t now) {
  PROBE(thread_started, thread->tid);
  if (CREATOR_SENDS_STARTED) {
    thread->ractor_kind = caller_is_creating_ractor() ? threads_note_other_ractor() : ractor_kind_of_caller();
  }
  if (thread->ractor_kind == RACTOR_MAIN) stall_watches_note_new_thread();
  tracer_record_lifecycle(thread, RECORD_STARTED, now, (struct text){0});
}

static inline void on_ready(struct traced_thread *thread, bool armed, uint64_t now) {
  PROBE(wants_gvl, thread->tid);
  if (!EVENTS_NAME_THEIR_THREAD) learn_ractor_kind(thread);
  if (atomic_load_explicit(&thread->awaited_lock, memory_order_relaxed)) locks_note_wakeup(thread, now);
  if (PREEMPTION_IS_SILENT) holder_leave(thread, now); // It may have passed the GVL with no taker.
  if (TICKS_COME_EARLY && armed) sampler_note_ready(now);
  live_counters_begin_wait(&tracer.live_counters, &thread->counters, thread->ractor_kind != RACTOR_OTHER, now);
  if (armed) record_change(thread, RECORD_READY, 0, now);
}

static inline void on_resumed(struct traced_thread *thread, bool armed, uint64_t now) {
  PROBE(running, thread->tid);
  learn_ractor_kind(thread);
  holder_arrive(thread, now);
  if (armed) record_change(thread, RECORD_RESUMED, 0, now);
  if (armed) recorder_wake(&tracer.recorder);
  if (RACTORS_DISTURB_GC_HOOKS && thread->holding && thread->ractor_kind == RACTOR_MAIN) gc_hooks_check_for_silence();
}

static inline void on_suspended(struct traced_thread *thread, bool armed, uint64_t now) {
  PROBE(waiting, thread->tid);
  learn_ractor_kind(thread);
  bool was_main_holder = thread->holding && thread->ractor_kind == RACTOR_MAIN;
  if (armed) descheduling_check(thread, now);
  if (armed && was_main_holder) sampler_note_release(thread, now);
  if (armed) locks_test_sleepers(thread);
  holder_leave(thread, now);
  if (!armed) return;

  bool in_vm = ruby_thread_has_gvl_p();
  enum reason reason = reason_for_suspension(in_vm);
  record_change(thread, RECORD_SUSPENDED, reason | (in_vm ? SUSPENDED_IN_VM : 0), now);
  if (!was_main_holder) return;

  atomic_store_explicit(&thread->awaited_lock, 0, memory_order_relaxed); // A wait that was over at once has no READY.
  if (reason == REASON_MUTEX || (reason == REASON_CONDITION && thread->pool)) locks_note_sleep(thread, reason, now);
}

static NEVER_INLINE void on_exited(struct traced_thread *thread, uint64_t now) {
  if (!thread) return;
  PROBE(thread_died, thread->tid);
  locks_test_sleepers(thread);
  holder_leave(thread, now);
  live_counters_end_wait(&tracer.live_counters, &thread->counters, now);
  tracer_record_lifecycle(thread, RECORD_EXITED, now, (struct text){0});
  thread_free_slot(thread);
}

// A SUSPENDED with no current thread is the last. It counts as the exit, since EXITED may come after `join` returns.
static inline bool is_exit(rb_event_flag_t event) {
  return event == (RUBY_INTERNAL_THREAD_EVENT_EXITED) ||
         (event == (RUBY_INTERNAL_THREAD_EVENT_SUSPENDED) && !has_current_thread());
}

// Not inlined, so that a dormant hook returns before it has saved any register.
static NEVER_INLINE void dispatch(rb_event_flag_t event, const rb_internal_thread_event_data_t *data, uint64_t now) {
  if (is_exit(event)) {
    on_exited(thread_of_exit(data), now);
    return;
  }
  struct traced_thread *thread = thread_of_event(event, data);
  if (!thread) return;

  bool armed = patched_flag_test(&tracer.armed);
  switch (event) {
    case RUBY_INTERNAL_THREAD_EVENT_STARTED: on_started(thread, now); break;
    case RUBY_INTERNAL_THREAD_EVENT_READY: on_ready(thread, armed, now); break;
    case RUBY_INTERNAL_THREAD_EVENT_RESUMED: on_resumed(thread, armed, now); break;
    case RUBY_INTERNAL_THREAD_EVENT_SUSPENDED: on_suspended(thread, armed, now); break;
    default: break;
  }
}

// Starts and ends always count, since they take and free slots.
static inline bool is_unwatched(rb_event_flag_t event) {
  return atomic_load_explicit(&tracer.dormant, memory_order_relaxed) && !probes_watch_the_gvl() &&
         event != (RUBY_INTERNAL_THREAD_EVENT_STARTED) && !is_exit(event);
}

static void on_thread_event(rb_event_flag_t event, const rb_internal_thread_event_data_t *data, void *unused) {
  if (tracer_hooks_active() && !is_unwatched(event)) dispatch(event, data, cycles_now());
}

void thread_hooks_install(void) {
  if (hooks.handle) return;
  hooks.handle = rb_internal_thread_add_event_hook(on_thread_event, RUBY_INTERNAL_THREAD_EVENT_MASK, NULL);
}

bool thread_hooks_remove(void) {
  if (hooks.inherited) return false;
  if (hooks.handle) rb_internal_thread_remove_event_hook(hooks.handle);
  hooks.handle = NULL;
  return true;
}

void thread_hooks_note_fork(void) { hooks.inherited = hooks.handle != NULL; }

// This is ordinary Ruby code on the new thread, so it may allocate, and be interrupted.
static void on_thread_begin(rb_event_flag_t event, VALUE data, VALUE thread, ID method, VALUE klass) {
  if (!holder_confirm()) return;
  gc_hooks_revive();
  if (tracer_is_armed() && hooks.namer) rb_funcall(hooks.namer, rb_intern("record_name"), 1, thread);
  gc_hooks_resume_if_alone();
}

void thread_hooks_follow_beginnings(bool on) {
  if (on == hooks.following_beginnings) return;
  hooks.following_beginnings = on;
  if (on) rb_add_event_hook(on_thread_begin, RUBY_EVENT_THREAD_BEGIN, Qnil);
  if (!on) rb_remove_event_hook(on_thread_begin);
}

void thread_hooks_set_namer(VALUE namer) { hooks.namer = pinned(namer); }

void thread_hooks_register(VALUE object, enum state guess, uint32_t os_thread_id) {
  struct traced_thread *thread = tracer_hooks_active() ? thread_adopt(object, os_thread_id) : NULL;
  if (!thread) return;

  uint64_t now = cycles_now();
  if (thread->holding) {
    holder_arrive(thread, now);
    tracer_record(thread, RECORD_HOLDING, 0, now);
  } else {
    if (guess == STATE_WANTS_GVL) live_counters_begin_wait(&tracer.live_counters, &thread->counters, true, now);
    tracer_record(thread, RECORD_GUESS, guess, now);
  }
  spans_reopen(thread);
}

void thread_hooks_record_name(VALUE object, struct text name) {
  if (!tracer_is_armed()) return;
  const struct traced_thread *thread = object == rb_thread_current() ? holder_confirm() : thread_search(object);
  if (thread) tracer_record_lifecycle(thread, RECORD_NAME, cycles_now(), name);
}

bool thread_hooks_mark_own(VALUE object, uint32_t os_thread_id) {
  struct traced_thread *thread = thread_search(object);
  if (!thread) thread = thread_search_by_os_thread_id(os_thread_id);
  if (!thread) return false;

  uint64_t now = cycles_now();
  thread->counters.own = true;
  live_counters_uncount_wait(&tracer.live_counters, &thread->counters, now);
  tracer_record_lifecycle(thread, RECORD_OWN, now, (struct text){0});
  return true;
}
