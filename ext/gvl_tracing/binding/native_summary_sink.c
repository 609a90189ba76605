// Native::SummarySink, the sink behind GvlTracing.measure.
#include "binding/native.h"

#include "binding/native_trace_header.h"
#include "binding/ruby_summary.h"
#include "sinks/summary_sink.h"

static VALUE open_summary_sink(VALUE klass, VALUE process_name, VALUE metadata) {
  struct trace_header_room room;
  struct aggregator_options options = native_aggregator_options(&room, process_name, metadata);
  VALUE self = native_sink_allocate(klass);
  struct sink *sink = summary_sink_new(&options);
  if (!sink) rb_memerror();
  native_sink_adopt(self, sink);
  return self;
}

// After detach. Nil if the sink was abandoned, or is a parent process's.
static VALUE rows(VALUE self, VALUE origin) {
  const struct sink *sink = native_sink_get(self);
  const struct summary *summary = sink ? summary_sink_result(sink) : NULL;
  VALUE result = summary ? ruby_summary(summary, NUM2LL(origin)) : Qnil;
  RB_GC_GUARD(self);
  return result;
}

void define_native_summary_sink(VALUE native, VALUE sink_class) {
  VALUE klass = rb_define_class_under(native, "SummarySink", sink_class);
  rb_define_singleton_method(klass, "open", open_summary_sink, 2);
  rb_define_method(klass, "rows", rows, 1);
}
