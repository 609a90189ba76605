// The marks that tell interrupts from failures: see cruby/interrupts.h.
#include "binding/native.h"

#include "cruby/interrupts.h"

static VALUE watch(VALUE self) {
  interrupts_watch();
  return Qnil;
}

static VALUE mark(VALUE self, VALUE error) {
  interrupts_mark(error);
  return error;
}

static VALUE is_interrupt(VALUE self, VALUE error) { return interrupts_include(error) ? Qtrue : Qfalse; }

void define_native_interrupts(VALUE native) {
  rb_define_singleton_method(native, "watch_interrupts", watch, 0);

  rb_ext_ractor_safe(true);
  rb_define_singleton_method(native, "mark_interrupt", mark, 1);
  rb_define_singleton_method(native, "interrupt?", is_interrupt, 1);
  rb_ext_ractor_safe(false);
}
