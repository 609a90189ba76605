// Native::FileSink, the sink behind GvlTracing.start.
#include "binding/native.h"

#include <errno.h>
#include <unistd.h>

#include "binding/native_trace_header.h"
#include "sinks/file_sink.h"
#include "util/output.h"

static VALUE open_file_sink(VALUE klass, VALUE fd, VALUE options) {
  struct trace_header_room room;
  struct file_sink_options file = {.writer = native_writer_options(&room, options),
                                   .compressed = RTEST(native_option(options, "compressed")),
                                   .max_events = NUM2ULL(native_option(options, "max_events"))};
  file.writer.origin = NUM2LL(native_option(options, "origin"));
  file.writer.os_threads_view = RTEST(native_option(options, "os_threads_view"));

  VALUE self = native_sink_allocate(klass);
  VALUE path = native_option(options, "path");
  file.path = StringValueCStr(path);
  struct sink *sink;
  int error = file_sink_new(NUM2INT(fd), &file, &sink);
  if (error) rb_syserr_fail(error, "preparing the trace file");
  native_sink_adopt(self, sink);
  RB_GC_GUARD(path);
  return self;
}

// After detach: the errno that ended writing, or 0, and the count of lost events. Nil if the file was abandoned.
static VALUE outcome(VALUE self) {
  const struct sink *sink = native_sink_get(self);
  if (!sink) return Qnil;

  struct file_sink_outcome result = file_sink_outcome(sink);
  return rb_assoc_new(INT2NUM(result.error), ULL2NUM(result.lost_events));
}

// False if the file is taken: see output_claim_file.
static VALUE claim(VALUE klass, VALUE fd, VALUE replace) {
  int error = output_claim_file(NUM2INT(fd), RTEST(replace));
  if (error && error != EEXIST) rb_syserr_fail(error, "preparing the trace file");
  return error ? Qfalse : Qtrue;
}

// IO#close would let go of the GVL, and that would be the first thing that every trace shows.
static VALUE close_descriptor(VALUE klass, VALUE fd) {
  close(NUM2INT(fd));
  return Qnil;
}

void define_native_file_sink(VALUE native, VALUE sink_class) {
  VALUE klass = rb_define_class_under(native, "FileSink", sink_class);
  rb_define_singleton_method(klass, "open", open_file_sink, 2);
  rb_define_singleton_method(klass, "claim", claim, 2);
  rb_define_singleton_method(klass, "close_descriptor", close_descriptor, 1);
  rb_define_method(klass, "outcome", outcome, 0);
}
