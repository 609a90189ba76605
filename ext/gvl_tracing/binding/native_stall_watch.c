// GvlTracing::Native::StallWatch.
#include "binding/native.h"

#include "cruby/sampling/stall_watch.h"

static void mark_watch(void *watch) { stall_watch_mark(watch); }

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
  if (error) rb_syserr_fail(error, "stalls cannot be measured here; off Linux, that takes Ruby 3.3 and no Ractors");
  return self;
}

static VALUE stop_watch(VALUE self) {
  struct stall_watch *watch = watch_of(self);
  stall_watch_close(watch);
  return rb_assoc_new(LL2NUM(watch->longest), watch->stack);
}

static VALUE was_disturbed(VALUE self) { return stall_watch_was_disturbed(watch_of(self)) ? Qtrue : Qfalse; }

void define_native_stall_watch(VALUE native) {
  VALUE klass = rb_define_class_under(native, "StallWatch", rb_cObject);
  rb_undef_alloc_func(klass);
  rb_define_singleton_method(klass, "start", start_watch, 0);
  rb_define_method(klass, "stop", stop_watch, 0);
  rb_define_method(klass, "disturbed?", was_disturbed, 0);
}
