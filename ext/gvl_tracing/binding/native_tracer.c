// Holding the recorder, and wanting features of the tracer.
#include "binding/native.h"

#include "cruby/holder.h"

// A hold from before a fork was the parent's.
static VALUE unhold(VALUE forks) {
  if (NUM2UINT(forks) == tracer.forks) tracer_unhold();
  return Qnil;
}

// Holds the recorder during the block, and tells it whether this began a new recording. An `ensure` in Ruby would not
// do, since a trap handler can raise just before it.
static VALUE hold(VALUE self, VALUE ring_bytes, VALUE patch) {
  bool started;
  int error = tracer_hold(NUM2SIZET(ring_bytes), RTEST(patch), &started);
  if (error) rb_syserr_fail(error, "starting the recorder");
  return rb_ensure(rb_yield, started ? Qtrue : Qfalse, unhold, UINT2NUM(tracer.forks));
}

static VALUE ring_bytes(VALUE self) { return tracer_is_armed() ? SIZET2NUM(tracer.ring_bytes) : Qnil; }

static VALUE settle(VALUE self) {
  tracer_settle();
  return Qnil;
}

static VALUE want(VALUE self, VALUE feature, VALUE change) {
  int index = NUM2INT(feature);
  if (index < 0 || index >= WANT_COUNT) rb_raise(rb_eArgError, "no such feature: %d", index);
  tracer_want((enum want)index, NUM2INT(change));
  tracer_settle();
  return Qnil;
}

static VALUE forks(VALUE self) { return UINT2NUM(tracer.forks); }

static VALUE in_main_ractor(VALUE self) { return placement_of_caller() == PLACEMENT_MAIN ? Qtrue : Qfalse; }

void define_native_tracer(VALUE native) {
  rb_define_const(native, "WANT_THREADS", INT2FIX(WANT_THREADS));
  rb_define_const(native, "WANT_GC", INT2FIX(WANT_GC));
  rb_define_const(native, "WANT_LEDGER", INT2FIX(WANT_LEDGER));

  rb_define_singleton_method(native, "hold", hold, 2);
  rb_define_singleton_method(native, "ring_bytes", ring_bytes, 0);
  rb_define_singleton_method(native, "settle", settle, 0);
  rb_define_singleton_method(native, "want", want, 2);

  rb_ext_ractor_safe(true);
  rb_define_singleton_method(native, "forks", forks, 0);
  rb_define_singleton_method(native, "main_ractor?", in_main_ractor, 0);
  rb_ext_ractor_safe(false);
}
