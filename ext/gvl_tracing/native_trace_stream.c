// Native::TraceStream, the sink behind `attach` and `top`.
#include "native.h"

#include "formats/trace_stream.h"
#include "native_heading.h"

// The sink itself accepts the request. Sending that from Ruby would let go of the GVL before the recording has begun.
static VALUE open_trace_stream(VALUE klass, VALUE fd, VALUE options) {
  struct heading_room room;
  struct trace_stream_options stream = {.chrome = native_chrome_options(&room, options),
                                        .greeting = TEXT("ok\n"),
                                        .length = NUM2LL(native_option(options, "length")),
                                        .repeats = RTEST(native_option(options, "repeats"))};
  VALUE self = native_sink_allocate(klass);
  struct sink *sink;
  int error = trace_stream_new(NUM2INT(fd), &stream, &sink);
  if (error) rb_syserr_fail(error, "preparing the trace");
  native_sink_adopt(self, sink);
  return self;
}

static VALUE is_done(VALUE self) {
  struct sink *sink = native_sink_get(self);
  return !sink || trace_stream_is_done(sink) ? Qtrue : Qfalse;
}

void define_native_trace_stream(VALUE native, VALUE sink_class) {
  VALUE klass = rb_define_class_under(native, "TraceStream", sink_class);
  rb_define_singleton_method(klass, "open", open_trace_stream, 2);
  rb_define_method(klass, "done?", is_done, 0);
}
