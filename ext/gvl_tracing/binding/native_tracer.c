// Holding the recorder, and wanting features of the tracer.
#include "binding/native.h"

#include "cruby/holder.h"

// A hold from before a fork was the parent's.
static VALUE release_recorder(VALUE forks) {
  if (NUM2UINT(forks) == tracer.forks) tracer_release();
  return Qnil;
}

// Holds the recorder during the block, and tells it whether this began a new recording. An `ensure` in Ruby would not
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

void define_native_tracer(VALUE native) {
  rb_define_const(native, "FEATURE_THREADS", INT2FIX(FEATURE_THREADS));
  rb_define_const(native, "FEATURE_GC", INT2FIX(FEATURE_GC));
  rb_define_const(native, "FEATURE_COUNTERS", INT2FIX(FEATURE_COUNTERS));

  rb_define_singleton_method(native, "with_recorder", with_recorder, 2);
  rb_define_singleton_method(native, "ring_bytes", ring_bytes, 0);
  rb_define_singleton_method(native, "sync_hooks", sync_hooks, 0);
  rb_define_singleton_method(native, "count_feature", count_feature, 2);

  rb_ext_ractor_safe(true);
  rb_define_singleton_method(native, "forks", forks, 0);
  rb_define_singleton_method(native, "main_ractor?", in_main_ractor, 0);
  rb_ext_ractor_safe(false);
}
