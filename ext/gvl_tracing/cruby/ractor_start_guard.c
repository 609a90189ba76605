#include "cruby/ractor_start_guard.h"

#include "cruby/gc_hooks.h"
#include "cruby/threads.h"

#include <ruby/ractor.h>

// The main Ractor's calls of Ractor.new.
static struct { unsigned long begun, ended; } births;

struct arguments {
  int count, keywords;
  const VALUE *values;
};

static VALUE call_original(VALUE pointer) {
  const struct arguments *arguments = (const struct arguments *)pointer;
  return rb_call_super_kw(arguments->count, arguments->values, arguments->keywords);
}

static VALUE end_birth(VALUE unused) {
  births.ended++;
  return Qnil;
}

// Ractor.new. A method in C leaves the Ractor its caller's location.
static VALUE new_ractor(int argc, VALUE *argv, VALUE klass) {
  struct arguments arguments = {argc, rb_keyword_given_p(), argv};
  if (ractor_kind_of_caller() != RACTOR_MAIN) return call_original((VALUE)&arguments);

  births.begun++;
  gc_hooks_suspend(true);
  return rb_ensure(call_original, (VALUE)&arguments, end_birth, Qnil);
}

static bool is_alone(void) { return rb_funcall(rb_cRactor, rb_intern("count"), 0) == INT2FIX(1); }

// Asking may let another thread begin a birth, or end one.
void ractor_start_guard_reconsider(void) {
  unsigned long ended = births.ended;
  if (gc_hooks_are_suspended() && is_alone() && births.begun == ended) gc_hooks_suspend(false);
}

void ractor_start_guard_init(void) {
  if (!GC_HOOKS_CRASH_NEW_RACTORS) return;

  VALUE wrapper = rb_module_new();
  rb_ext_ractor_safe(true);
  rb_define_method(wrapper, "new", new_ractor, -1);
  rb_ext_ractor_safe(false);
  rb_prepend_module(rb_singleton_class(rb_cRactor), wrapper);
  if (!is_alone()) gc_hooks_suspend(true);
}
