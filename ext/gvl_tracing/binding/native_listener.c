// Native::Listener, the sink behind GvlTracing.listen.
#include "binding/native.h"

#include "binding/native_trace_header.h"
#include "cruby/tracer.h"
#include "sinks/listener.h"

// On the drain thread. The sampler reads this count afresh each round, so nothing needs to be switched.
static void count_stack_user(int change) { tracer.features[FEATURE_STACKS] += (unsigned)change; }

static VALUE open_listener(VALUE klass, VALUE fd, VALUE options) {
  struct trace_header_room room;
  struct listener_options listener = {native_writer_options(&room, options), &tracer.recorder, count_stack_user};
  VALUE self = native_sink_allocate(klass);
  struct sink *sink;
  int error = listener_new(NUM2INT(fd), &listener, &sink);
  if (error) rb_syserr_fail(error, "preparing the socket");
  native_sink_adopt(self, sink);
  return self;
}

void define_native_listener(VALUE native, VALUE sink_class) {
  rb_define_singleton_method(rb_define_class_under(native, "Listener", sink_class), "open", open_listener, 2);
}
