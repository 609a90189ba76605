// Native::MonitorSink, the sink behind GvlTracing.monitor, and Native::MonitorLog. The readers give nil if the sink is
// a parent process's.
#include "binding/native.h"

#include "binding/native_trace_header.h"
#include "binding/ruby_summary.h"
#include "cruby/holder.h"
#include "sinks/monitor_log.h"
#include "sinks/monitor_sink.h"

static VALUE open_monitor_sink(VALUE klass, VALUE process_name, VALUE metadata, VALUE origin, VALUE interval) {
  struct trace_header_room room;
  struct aggregator_options options = native_aggregator_options(&room, process_name, metadata);
  VALUE self = native_sink_allocate(klass);
  struct sink *sink = monitor_sink_new(&options, NUM2LL(origin), NUM2LL(interval));
  if (!sink) rb_memerror();
  native_sink_adopt(self, sink);
  return self;
}

static VALUE open_monitor_log(VALUE klass, VALUE process_name, VALUE metadata, VALUE origin, VALUE interval,
                              VALUE log_inode) {
  struct trace_header_room room;
  struct aggregator_options options = native_aggregator_options(&room, process_name, metadata);
  VALUE self = native_sink_allocate(klass);
  struct sink *sink = monitor_log_new(&options, NUM2LL(origin), NUM2LL(interval), NUM2ULL(log_inode));
  if (!sink) rb_memerror();
  native_sink_adopt(self, sink);
  return self;
}

struct taken {
  struct summary *summary;
  int64_t origin;
};

static VALUE convert(VALUE taken) {
  return ruby_summary(((struct taken *)taken)->summary, ((struct taken *)taken)->origin);
}

static VALUE discard(VALUE taken) {
  summary_free(((struct taken *)taken)->summary);
  return Qnil;
}

static VALUE hand_over(struct taken taken) {
  return taken.summary ? rb_ensure(convert, (VALUE)&taken, discard, (VALUE)&taken) : Qnil;
}

static VALUE take_interval(VALUE self, VALUE origin) {
  struct taken taken = {.origin = NUM2LL(origin)};
  struct sink *sink = native_sink_get(self);
  if (sink) taken.summary = monitor_sink_take_interval(sink);
  return hand_over(taken);
}

// Returns whether there is a sink to ask.
static VALUE ask_for_total(VALUE self, VALUE time) {
  int64_t asked_at = NUM2LL(time);
  struct sink *sink = native_sink_get(self);
  if (sink) monitor_sink_ask_for_total(sink, asked_at);
  return sink ? Qtrue : Qfalse;
}

static VALUE take_total(VALUE self, VALUE time, VALUE origin) {
  int64_t asked_at = NUM2LL(time);
  struct taken taken = {.origin = NUM2LL(origin)};
  struct sink *sink = native_sink_get(self);
  if (sink) taken.summary = monitor_sink_take_total(sink, asked_at);
  return hand_over(taken);
}

// The waiting so far, the threads that wait, and the caller's own waiting: nil if another thread's checkpoint came
// last.
static VALUE gauges(VALUE self) {
  struct sink *sink = native_sink_get(self);
  if (!sink) return Qnil;

  struct gauges now = monitor_sink_gauges(sink);
  const struct traced_thread *caller = holder_confirm();
  VALUE own = (caller ? caller->tid : 0) == now.tid ? LL2NUM(now.thread_waited) : Qnil;
  return rb_ary_new_from_args(3, LL2NUM(now.waited), UINT2NUM(now.waiting_now), own);
}

void define_native_monitor_sink(VALUE native, VALUE sink_class) {
  VALUE klass = rb_define_class_under(native, "MonitorSink", sink_class);
  rb_define_singleton_method(klass, "open", open_monitor_sink, 4);
  rb_define_method(klass, "take_interval", take_interval, 1);
  rb_define_method(klass, "ask_for_total", ask_for_total, 1);
  rb_define_method(klass, "take_total", take_total, 2);
  rb_define_method(klass, "gauges", gauges, 0);

  rb_define_singleton_method(rb_define_class_under(native, "MonitorLog", sink_class), "open", open_monitor_log, 5);
}
