// The tracer: its recorder and features, threads, probes and stall watches.
#include "binding/native.h"

#include "binding/ruby_values.h"
#include "cruby/hooks/gc_hooks.h"
#include "cruby/hooks/stall_watch.h"
#include "cruby/hooks/thread_hooks.h"
#include "cruby/hooks/tracer_control.h"
#include "cruby/native_sampler.h"
#include "probes/usdt.h"
#include "util/os_thread.h"

// A reference from before a fork was the parent's.
static VALUE release_recorder(VALUE forks) {
  if (NUM2UINT(forks) == tracer.forks) tracer_release();
  return Qnil;
}

// Retains the recorder during the block, and tells it whether this began a new recording. An `ensure` in Ruby would not
// do, since a trap handler can raise just before it.
static VALUE with_recorder(VALUE self, VALUE ring_bytes, VALUE patch) {
  bool started;
  int error = tracer_retain(NUM2SIZET(ring_bytes), RTEST(patch), &started);
  if (error) rb_syserr_fail(error, "starting the recorder");
  return rb_ensure(rb_yield, started ? Qtrue : Qfalse, release_recorder, UINT2NUM(tracer.forks));
}

static VALUE ring_bytes(VALUE self) { return tracer_is_armed() ? SIZET2NUM(tracer.ring_bytes) : Qnil; }

static VALUE sync_hooks(VALUE self) {
  tracer_sync_hooks();
  return Qnil;
}

static VALUE count_feature(VALUE self, VALUE feature, VALUE change) {
  int index = NUM2INT(feature);
  if (index < 0 || index >= FEATURE_COUNT) rb_raise(rb_eArgError, "no such feature: %d", index);
  tracer_count_feature((enum feature)index, NUM2INT(change));
  tracer_sync_hooks();
  return Qnil;
}

static VALUE forks(VALUE self) { return UINT2NUM(tracer.forks); }

static VALUE in_main_ractor(VALUE self) { return ractor_kind_of_caller() == RACTOR_MAIN ? Qtrue : Qfalse; }

static VALUE recording(VALUE self) { return tracer_is_armed() ? Qtrue : Qfalse; }

// ---- Threads.

static uint32_t id_or_zero(VALUE os_thread_id) { return NIL_P(os_thread_id) ? 0 : (uint32_t)NUM2ULL(os_thread_id); }

static VALUE set_namer(VALUE self, VALUE namer) {
  thread_hooks_set_namer(namer);
  return namer;
}

// Changes whenever the GVL changes hands.
static VALUE current_hold(VALUE self) {
  holder_confirm();
  return ULL2NUM(holder_current());
}

// `hold` is current_hold from before the thread was looked at. If it has changed, the thread may have run or ended
// since, so this does nothing, and returns false.
static VALUE register_thread(VALUE self, VALUE object, VALUE state_name, VALUE os_thread_id, VALUE hold) {
  char room[TEXT_LIMIT];
  enum state state = (enum state)enum_index(state_names, STATE_COUNT, ruby_text_copy(room, sizeof room, state_name));
  uint32_t id = id_or_zero(os_thread_id);
  if (NUM2ULL(hold) != holder_current()) return Qfalse;

  thread_hooks_register(object, state, id);
  return Qtrue;
}

static VALUE end_snapshot(VALUE self, VALUE other_ractors) {
  threads_end_snapshot(RTEST(other_ractors));
  gc_hooks_resume_if_alone();
  return Qnil;
}

static VALUE name_thread(VALUE self, VALUE object, VALUE name) {
  char room[TEXT_LIMIT];
  thread_hooks_record_name(object, ruby_text_copy(room, sizeof room, name));
  return Qnil;
}

static VALUE mark_own_thread(VALUE self, VALUE object, VALUE os_thread_id) {
  return thread_hooks_mark_own(object, id_or_zero(os_thread_id)) ? Qtrue : Qfalse;
}

static VALUE forbid_signals(VALUE self) {
  tracer.signals_forbidden = true;
  tracer_sync_hooks();
  return Qnil;
}

static VALUE may_use_signals(VALUE self) { return tracer_may_use_signals() ? Qtrue : Qfalse; }

// ---- Native stacks.

static VALUE prepare_native_stacks(VALUE self, VALUE with_branches) {
  struct native_obstacles obstacles = native_sampler_prepare(RTEST(with_branches));
  return HASH(NUMBER(&obstacles, memory), NUMBER(&obstacles, libdw), NUMBER(&obstacles, branches));
}

static VALUE always_take_native_stacks(VALUE self, VALUE with_branches) {
  tracer.always[FEATURE_NATIVE] = true;
  if (RTEST(with_branches)) tracer.always[FEATURE_BRANCHES] = true;
  tracer_sync_hooks();
  return Qnil;
}

static VALUE takes_native_stacks(VALUE self) { return native_sampler_is_on() ? Qtrue : Qfalse; }

// ---- USDT probes and patch points.

static VALUE describe(const char *name, const char *arguments, const char *meaning) {
  return HASH(FIELD(name, rb_usascii_str_new_cstr(name)), FIELD(arguments, rb_usascii_str_new_cstr(arguments)),
              FIELD(meaning, rb_usascii_str_new_cstr(meaning)));
}

#define LIST_THREAD_PROBE(probe, meaning) rb_ary_push(list, describe(#probe, "tid, time", meaning));
#define LIST_SPAN_PROBE(probe, meaning) rb_ary_push(list, describe(#probe, "tid, time, name", meaning));

// Empty where this build has none.
static VALUE probes(VALUE self) {
  VALUE list = rb_ary_new();
  if (!PROBES_SUPPORTED) return list;

  THREAD_PROBE_TABLE(LIST_THREAD_PROBE)
  SPAN_PROBE_TABLE(LIST_SPAN_PROBE)
  return list;
}

static VALUE keep_probes(VALUE self, VALUE keep) {
  tracer_keep_probes(RTEST(keep));
  return Qnil;
}

// Returns 0 or an errno. A recording does this by itself.
static VALUE set_patch_points(VALUE self, VALUE jump) { return INT2FIX(patch_points_set(RTEST(jump))); }

// Of the latest recording: nil if it asked for no patching, and otherwise 0 or an errno.
static VALUE patch_outcome(VALUE self) { return tracer.armed.patch_wanted ? INT2FIX(tracer.armed.patch_error) : Qnil; }

// ---- Native::StallWatch.

static void mark_watch(void *pointer) {
  const struct stall_watch *watch = pointer;
  rb_gc_mark(watch->self);
  rb_gc_mark(watch->stack);
}

// Without write barriers, because a job replaces the stack.
static const rb_data_type_t watch_type = {"GvlTracing stall watch",
                                          {.dmark = mark_watch, .dfree = RUBY_TYPED_DEFAULT_FREE},
                                          .flags = RUBY_TYPED_FREE_IMMEDIATELY};

static struct stall_watch *watch_of(VALUE self) { return rb_check_typeddata(self, &watch_type); }

static VALUE start_watch(VALUE klass) {
  struct stall_watch *watch;
  VALUE self = TypedData_Make_Struct(klass, struct stall_watch, &watch_type, watch);
  watch->self = self;
  watch->stack = rb_ary_new();
  int error = stall_watch_open(watch);
  if (error)
    rb_syserr_fail(error,
                   "stalls cannot be measured here; off Linux or without signals, that takes Ruby 3.3 and no Ractors");
  return self;
}

static VALUE stop_watch(VALUE self) {
  struct stall_watch *watch = watch_of(self);
  stall_watch_close(watch);
  VALUE call = ruby_enum(system_call_name(watch->call));
  return HASH(NUMBER(watch, longest), NUMBER(watch, blocked), FIELD(system_call, call), FIELD(stack, watch->stack),
              FIELD(late, watch->late ? Qtrue : Qfalse));
}

static VALUE was_disturbed(VALUE self) { return stall_watch_was_disturbed(watch_of(self)) ? Qtrue : Qfalse; }

static void define_stall_watch(VALUE native) {
  VALUE klass = rb_define_class_under(native, "StallWatch", rb_cObject);
  rb_undef_alloc_func(klass);
  rb_define_singleton_method(klass, "start", start_watch, 0);
  rb_define_method(klass, "stop", stop_watch, 0);
  rb_define_method(klass, "disturbed?", was_disturbed, 0);
}

void define_native_tracer(VALUE native) {
  define_stall_watch(native);
  rb_define_const(native, "FEATURE_THREADS", INT2FIX(FEATURE_THREADS));
  rb_define_const(native, "FEATURE_GC", INT2FIX(FEATURE_GC));
  rb_define_const(native, "FEATURE_COUNTERS", INT2FIX(FEATURE_COUNTERS));

  rb_define_singleton_method(native, "with_recorder", with_recorder, 2);
  rb_define_singleton_method(native, "ring_bytes", ring_bytes, 0);
  rb_define_singleton_method(native, "sync_hooks", sync_hooks, 0);
  rb_define_singleton_method(native, "count_feature", count_feature, 2);
  rb_define_singleton_method(native, "namer=", set_namer, 1);
  rb_define_singleton_method(native, "current_hold", current_hold, 0);
  rb_define_singleton_method(native, "register_thread", register_thread, 4);
  rb_define_singleton_method(native, "end_snapshot", end_snapshot, 1);
  rb_define_singleton_method(native, "mark_own_thread", mark_own_thread, 2);
  rb_define_singleton_method(native, "forbid_signals", forbid_signals, 0);
  rb_define_singleton_method(native, "may_use_signals?", may_use_signals, 0);
  rb_define_singleton_method(native, "prepare_native_stacks", prepare_native_stacks, 1);
  rb_define_singleton_method(native, "always_take_native_stacks", always_take_native_stacks, 1);
  rb_define_singleton_method(native, "takes_native_stacks?", takes_native_stacks, 0);
  rb_define_singleton_method(native, "probes", probes, 0);
  rb_define_singleton_method(native, "keep_probes", keep_probes, 1);
  rb_define_singleton_method(native, "set_patch_points", set_patch_points, 1);
  rb_define_singleton_method(native, "patch_outcome", patch_outcome, 0);

  rb_ext_ractor_safe(true);
  rb_define_singleton_method(native, "forks", forks, 0);
  rb_define_singleton_method(native, "main_ractor?", in_main_ractor, 0);
  rb_define_singleton_method(native, "recording?", recording, 0);
  rb_define_singleton_method(native, "name_thread", name_thread, 2);
  rb_ext_ractor_safe(false);
}
