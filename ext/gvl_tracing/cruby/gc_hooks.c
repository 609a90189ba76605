#include "cruby/gc_hooks.h"

#include <sched.h>

#include "cruby/holder.h"
#include "cruby/sampling/sampler.h"
#include "cruby/sampling/stall_watch.h"
#include "probes/usdt.h"

// The VM lock orders the hooks, so only what other threads read is atomic.
static struct {
  atomic_bool on, suspended;
  bool wanted;
  // Each side sets its own flag and then reads the other's, sequentially consistent, so one of them sees the other.
  atomic_bool pausing, vm_ending;
  atomic_uint acting; // A count, since a stall watch asks beside the drain thread.
  _Atomic int64_t total_pause;
  int64_t paused_at;
  uint64_t paused_at_cycles;
  size_t last_count;
  struct postponed_job revival;
  VALUE gc_by, major_by;
  VALUE trigger_symbols[GC_TRIGGER_COUNT], major_symbols[GC_MAJOR_COUNT];
} gc;

static int index_of(const VALUE *symbols, int other, VALUE symbol) {
  for (int i = 1; i < other; i++) {
    if (symbols[i] == symbol) return i;
  }
  return other;
}

// At a pause's beginning Ruby still describes the collection before, so this is for its end.
static struct gc_label latest_label(void) {
  VALUE major_by = rb_gc_latest_gc_info(gc.major_by);
  return (struct gc_label){
      (enum gc_trigger)index_of(gc.trigger_symbols, GC_TRIGGER_OTHER, rb_gc_latest_gc_info(gc.gc_by)),
      NIL_P(major_by) ? GC_MAJOR_NONE : (enum gc_major)index_of(gc.major_symbols, GC_MAJOR_OTHER, major_by)};
}

static void begin_pause(void) {
  gc.pausing = true;
  while (gc.acting) sched_yield();

  const struct traced_thread *thread = holder_confirm();
  gc.paused_at = monotonic_now();
  gc.paused_at_cycles = cycles_now();
  if (!thread) return;
  PROBE(gc_enter, thread->tid);
  stall_watches_begin_pause(thread);
  if (tracer_needs(FEATURE_GC)) tracer_record(thread, RECORD_GC_ENTER, 0, gc.paused_at_cycles);
  if (RACTORS_DISTURB_GC_HOOKS) postponed_job_request(&gc.revival); // In case this pause frees a Ractor.
}

static void end_pause(void) {
  uint64_t now = cycles_now();
  int64_t pause = monotonic_now() - gc.paused_at;
  gc.total_pause += pause;
  gc.last_count = rb_gc_count();
  gc.pausing = false;

  struct traced_thread *thread = holder_confirm();
  if (!thread) return;
  PROBE(gc_exit, thread->tid);
  stall_watches_end_pause(thread);
  if (!tracer_needs(FEATURE_GC)) return;
  thread->counters.gc += (int64_t)(now - gc.paused_at_cycles);
  tracer_record(thread, RECORD_GC_EXIT, gc_label_detail(latest_label()), now);
  if (thread->ractor_kind == RACTOR_MAIN) sampler_note_pause(pause);
}

static void on_gc_event(rb_event_flag_t event, VALUE data, VALUE self, ID method, VALUE klass) {
  if (event == RUBY_INTERNAL_EVENT_GC_ENTER) begin_pause();
  if (event == RUBY_INTERNAL_EVENT_GC_EXIT && gc.pausing) end_pause();
}

static void subscribe(void) {
  rb_add_event_hook(on_gc_event, RUBY_INTERNAL_EVENT_GC_ENTER | RUBY_INTERNAL_EVENT_GC_EXIT, Qnil);
  gc.last_count = rb_gc_count();
}

static void settle(void) {
  bool on = gc.wanted && !gc.suspended;
  if (on == gc.on) return;
  if (on) {
    rb_gc_latest_gc_info(gc.gc_by); // Its first call allocates, which would abort inside a hook.
    gc.pausing = false;
    subscribe();
  }
  gc.on = on;
  if (!on) rb_remove_event_hook(on_gc_event);
}

void gc_hooks_switch(bool on) {
  gc.wanted = on;
  settle();
}

void gc_hooks_suspend(bool suspended) {
  gc.suspended = suspended;
  settle();
}

bool gc_hooks_are_suspended(void) { return gc.suspended; }

static bool seems_silenced(void) {
  return RACTORS_DISTURB_GC_HOOKS && atomic_load_explicit(&gc.on, memory_order_relaxed) &&
         (atomic_load_explicit(&gc.pausing, memory_order_relaxed) || gc.last_count != rb_gc_count());
}

void gc_hooks_check_for_silence(void) {
  if (seems_silenced()) postponed_job_request(&gc.revival);
}

void gc_hooks_revive(void) {
  if (!seems_silenced()) return;
  if (gc.pausing) end_pause();
  rb_remove_event_hook(on_gc_event);
  subscribe();
}

// Any Ractor may run a postponed job.
static void revive_in_main_ractor(void *unused) {
  if (ractor_kind_of_caller() == RACTOR_MAIN) gc_hooks_revive();
}

int64_t gc_hooks_total_pause(void) { return gc.on ? gc.total_pause : -1; }

bool gc_hooks_outside_pause(void (*action)(void)) {
  gc.acting++;
  bool safe = gc.on && !gc.pausing && !gc.vm_ending && !(RACTORS_DISTURB_GC_HOOKS && threads_seen_other_ractor());
  if (safe) action();
  gc.acting--;
  return safe;
}

// The last collection fires no hook, and the VM itself is freed after it, while a recording may still be running.
static void on_last_collection(void *unused) {
  gc.vm_ending = true;
  while (gc.acting) sched_yield();
}

static void watch_for_last_collection(void) {
  static const rb_data_type_t type = {
      "GvlTracing exit", {.dfree = on_last_collection}, .flags = RUBY_TYPED_FREE_IMMEDIATELY | RUBY_TYPED_WB_PROTECTED};
  rb_gc_register_mark_object(rb_data_typed_object_wrap(0, &gc, &type));
}

// The drain thread may have been acting at the fork.
static void on_fork_in_child(void) { gc.acting = 0; }

static VALUE symbol_for(struct text word) { return ID2SYM(rb_intern2(word.bytes, (long)word.size)); }

void gc_hooks_init(void) {
  gc.gc_by = symbol_for(TEXT("gc_by"));
  gc.major_by = symbol_for(TEXT("major_by"));
  for (int i = 1; i < GC_TRIGGER_COUNT; i++) gc.trigger_symbols[i] = symbol_for(gc_trigger_names[i]);
  for (int i = 1; i < GC_MAJOR_COUNT; i++) gc.major_symbols[i] = symbol_for(gc_major_names[i]);
  gc.revival = postponed_job_new(revive_in_main_ractor);
  watch_for_last_collection();
  pthread_atfork(NULL, NULL, on_fork_in_child);
}
