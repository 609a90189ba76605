#include "cruby/hooks/gc_hooks.h"

#include <ruby/ractor.h>

#include "cruby/sampler.h"
#include "cruby/stall_meter.h"
#include "probes/usdt.h"

// The VM lock orders the hooks.
static struct {
  bool wanted, suspended;
  unsigned long ractor_starts_begun, ractor_starts_ended; // The main Ractor's calls of Ractor.new.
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
  tracer.gc_pausing = true;
  const struct traced_thread *thread = holder_confirm();
  stall_meters_begin_pause(thread);
  gc.paused_at = monotonic_now();
  gc.paused_at_cycles = cycles_now();
  if (!thread) return;
  PROBE(gc_enter, thread->tid);
  if (tracer_needs(FEATURE_GC)) tracer_record(thread, RECORD_GC_ENTER, 0, gc.paused_at_cycles);
  if (RACTORS_DISTURB_GC_HOOKS) postponed_job_request(&gc.revival); // In case this pause frees a Ractor.
}

static void end_pause(void) {
  uint64_t now = cycles_now();
  int64_t pause = monotonic_now() - gc.paused_at;
  stall_meters_end_pause();
  gc.last_count = rb_gc_count();
  tracer.gc_pausing = false;

  struct traced_thread *thread = holder_confirm();
  if (!thread) return;
  PROBE(gc_exit, thread->tid);
  if (!tracer_needs(FEATURE_GC)) return;
  thread->counters.gc += (int64_t)(now - gc.paused_at_cycles);
  tracer_record(thread, RECORD_GC_EXIT, gc_label_detail(latest_label()), now);
  if (thread->ractor_kind == RACTOR_MAIN) sampler_note_pause(pause);
}

static void on_gc_event(rb_event_flag_t event, VALUE data, VALUE self, ID method, VALUE klass) {
  if (event == RUBY_INTERNAL_EVENT_GC_ENTER) begin_pause();
  if (event == RUBY_INTERNAL_EVENT_GC_EXIT && tracer.gc_pausing) end_pause();
}

static void subscribe(void) {
  rb_add_event_hook(on_gc_event, RUBY_INTERNAL_EVENT_GC_ENTER | RUBY_INTERNAL_EVENT_GC_EXIT, Qnil);
  gc.last_count = rb_gc_count();
}

static void sync_subscription(void) {
  bool on = gc.wanted && !gc.suspended;
  if (on == tracer.gc_hooks_on) return;
  tracer.gc_pausing = false; // Silenced hooks leave it set.
  if (on) {
    rb_gc_latest_gc_info(gc.gc_by); // Its first call allocates, which would abort inside a hook.
    subscribe();
  }
  tracer.gc_hooks_on = on;
  if (!on) rb_remove_event_hook(on_gc_event);
}

void gc_hooks_switch(bool on) {
  gc.wanted = on;
  sync_subscription();
}

// ---- Reviving silenced hooks.

static bool seems_silenced(void) {
  return RACTORS_DISTURB_GC_HOOKS && atomic_load_explicit(&tracer.gc_hooks_on, memory_order_relaxed) &&
         (atomic_load_explicit(&tracer.gc_pausing, memory_order_relaxed) || gc.last_count != rb_gc_count());
}

void gc_hooks_check_for_silence(void) {
  if (seems_silenced()) postponed_job_request(&gc.revival);
}

void gc_hooks_revive(void) {
  if (!seems_silenced()) return;
  if (tracer.gc_pausing) end_pause();
  rb_remove_event_hook(on_gc_event);
  subscribe();
}

// Any Ractor may run a postponed job.
static void revive_in_main_ractor(void *unused) {
  if (ractor_kind_of_caller() == RACTOR_MAIN) gc_hooks_revive();
}

// ---- Keeping the hooks away from Ractors that are starting.

struct arguments {
  int count, keywords;
  const VALUE *values;
};

static VALUE call_original(VALUE pointer) {
  const struct arguments *arguments = (const struct arguments *)pointer;
  return rb_call_super_kw(arguments->count, arguments->values, arguments->keywords);
}

static VALUE end_ractor_start(VALUE unused) {
  gc.ractor_starts_ended++;
  return Qnil;
}

// Wraps Ractor.new. A wrapper in Ruby would become the Ractor's source location.
static VALUE new_ractor(int argc, VALUE *argv, VALUE klass) {
  struct arguments arguments = {argc, rb_keyword_given_p(), argv};
  if (ractor_kind_of_caller() != RACTOR_MAIN) return call_original((VALUE)&arguments);

  gc.ractor_starts_begun++;
  gc.suspended = true;
  sync_subscription();
  return rb_ensure(call_original, (VALUE)&arguments, end_ractor_start, Qnil);
}

static bool is_alone(void) { return rb_funcall(rb_cRactor, rb_intern("count"), 0) == INT2FIX(1); }

// Ractor.count may let another thread in, which may begin or end a call of Ractor.new.
void gc_hooks_resume_if_alone(void) {
  unsigned long ended = gc.ractor_starts_ended;
  if (!gc.suspended || !is_alone() || gc.ractor_starts_begun != ended) return;
  gc.suspended = false;
  sync_subscription();
}

static void guard_ractor_starts(void) {
  VALUE wrapper = rb_module_new();
  rb_ext_ractor_safe(true);
  rb_define_method(wrapper, "new", new_ractor, -1);
  rb_ext_ractor_safe(false);
  rb_prepend_module(rb_singleton_class(rb_cRactor), wrapper);
  if (!is_alone()) gc.suspended = true;
}

static VALUE symbol_for(struct text name) { return ID2SYM(rb_intern2(name.bytes, (long)name.size)); }

void gc_hooks_init(void) {
  gc.gc_by = symbol_for(TEXT("gc_by"));
  gc.major_by = symbol_for(TEXT("major_by"));
  for (int i = 1; i < GC_TRIGGER_COUNT; i++) gc.trigger_symbols[i] = symbol_for(gc_trigger_names[i]);
  for (int i = 1; i < GC_MAJOR_COUNT; i++) gc.major_symbols[i] = symbol_for(gc_major_names[i]);
  gc.revival = postponed_job_new(revive_in_main_ractor);
  if (GC_HOOKS_CRASH_NEW_RACTORS) guard_ractor_starts();
}
