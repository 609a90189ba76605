// The three ways in which Ruby gets a summary: from files, from a measurement and from a monitor.
#include "binding/native.h"

#include "binding/ruby_values.h"
#include "cruby/holder.h"
#include "offline/summarizer.h"
#include "sinks/monitor_log.h"
#include "sinks/monitor_sink.h"
#include "sinks/summary_sink.h"

// ---- Native::Summarizer, behind Report.load. Ruby does the reading, so it can be interrupted between any two chunks.

enum phase { PHASE_BETWEEN_FILES, PHASE_IN_FILE, PHASE_FINISHED };

struct handle {
  struct summarizer *summarizer;
  enum phase phase;
};

static void free_handle(void *pointer) {
  summarizer_free(((struct handle *)pointer)->summarizer);
  xfree(pointer);
}

static const rb_data_type_t handle_type = {
    "GvlTracing summarizer", {.dfree = free_handle}, .flags = RUBY_TYPED_FREE_IMMEDIATELY | RUBY_TYPED_WB_PROTECTED};

static struct handle *handle_in(VALUE self, enum phase phase) {
  struct handle *handle = rb_check_typeddata(self, &handle_type);
  if (handle->phase != phase) rb_raise(rb_eRuntimeError, "the summarizer was used out of turn");
  return handle;
}

// `by` is a sum of DIMENSIONS. `pids` is nil, or a String of packed 32-bit numbers. The others may be nil too.
static VALUE create(VALUE klass, VALUE by, VALUE pids, VALUE glob, VALUE from, VALUE to, VALUE span, VALUE slowest,
                    VALUE id, VALUE histories) {
  struct handle *handle;
  VALUE self = TypedData_Make_Struct(klass, struct handle, &handle_type, handle);
  struct summarizer_options options = {.by = NUM2UINT(by),
                                       .thread_glob = NIL_P(glob) ? NULL : StringValueCStr(glob),
                                       .from = NIL_P(from) ? INT64_MIN : NUM2LL(from),
                                       .to = NIL_P(to) ? INT64_MAX : NUM2LL(to),
                                       .span_glob = NIL_P(span) ? NULL : StringValueCStr(span),
                                       .slowest = NIL_P(slowest) ? 0 : NUM2UINT(slowest),
                                       .id = ruby_text_bytes(NIL_P(id) ? id : StringValue(id)),
                                       .histories = RTEST(histories)};
  if (!NIL_P(pids)) {
    options.pids = (const uint32_t *)(const void *)StringValuePtr(pids);
    options.pid_count = (size_t)RSTRING_LEN(pids) / sizeof *options.pids;
  }
  handle->summarizer = summarizer_new(&options);
  if (!handle->summarizer) rb_memerror();
  RB_GC_GUARD(pids);
  RB_GC_GUARD(glob);
  RB_GC_GUARD(span);
  RB_GC_GUARD(id);
  return self;
}

static VALUE collect_workload(VALUE self, VALUE step_limit) {
  size_t limit = NUM2UINT(step_limit);
  if (!summarizer_collect_workload(handle_in(self, PHASE_BETWEEN_FILES)->summarizer, limit)) rb_memerror();
  return Qnil;
}

static VALUE open_file(VALUE self, VALUE only_names, VALUE offset) {
  int64_t nanoseconds = NUM2LL(offset);
  struct handle *handle = handle_in(self, PHASE_BETWEEN_FILES);
  if (!summarizer_open(handle->summarizer, RTEST(only_names) ? PASS_NAMES : PASS_EVENTS, nanoseconds)) rb_memerror();
  handle->phase = PHASE_IN_FILE;
  return Qnil;
}

static VALUE feed(VALUE self, VALUE bytes) {
  StringValue(bytes);
  struct summarizer *summarizer = handle_in(self, PHASE_IN_FILE)->summarizer;
  return summarizer_feed(summarizer, RSTRING_PTR(bytes), (size_t)RSTRING_LEN(bytes)) ? Qtrue : Qfalse;
}

static VALUE close_file(VALUE self) {
  struct handle *handle = handle_in(self, PHASE_IN_FILE);
  struct trace_outcome outcome;
  summarizer_close(handle->summarizer, &outcome);
  handle->phase = PHASE_BETWEEN_FILES;
  return ruby_trace_outcome(&outcome);
}

static VALUE rows(VALUE self) {
  struct handle *handle = handle_in(self, PHASE_BETWEEN_FILES);
  handle->phase = PHASE_FINISHED;
  return ruby_summary(summarizer_finish(handle->summarizer), 0);
}

static VALUE alert_row(const struct alert_summary *one) {
  const struct alert *alert = &one->alert;
  VALUE subject = alert->subject[0] ? rb_utf8_str_new_cstr(alert->subject) : Qnil;
  return HASH(FIELD(trigger, ruby_enum(text_of(alert_cause(alert)))), NUMBER(one, pid), NUMBER(alert, tid),
              FIELD(subject, subject), NUMBER(alert, began), NUMBER(alert, duration), NUMBER(alert, limit),
              FIELD(unfinished, alert->unfinished ? Qtrue : Qfalse), FIELD(tables, ruby_summary(one->summary, 0)));
}

static VALUE alerts(VALUE self) {
  const struct kept_alerts *kept = summarizer_alerts(handle_in(self, PHASE_BETWEEN_FILES)->summarizer);
  VALUE worst = rb_ary_new();
  for (size_t i = 0; i < kept->count; i++) rb_ary_push(worst, alert_row(kept->worst[i]));
  return HASH(FIELD(worst, worst), NUMBER(kept, left_out));
}

// After `rows`. Nil if none was collected.
static VALUE take_workload(VALUE self) {
  struct summarizer *summarizer = handle_in(self, PHASE_FINISHED)->summarizer;
  return summarizer && *summarizer_workload(summarizer) ? native_workload_take(summarizer_workload(summarizer)) : Qnil;
}

// Ruby does not know how much memory a summarizer has, and so would be in no hurry to collect it.
static VALUE release(VALUE self) {
  struct handle *handle = rb_check_typeddata(self, &handle_type);
  summarizer_free(handle->summarizer);
  *handle = (struct handle){NULL, PHASE_FINISHED};
  return Qnil;
}

// ---- Native::SummarySink, behind GvlTracing.measure.

static struct aggregator_options process_of(const struct writer_options *writer) {
  return (struct aggregator_options){.pid = writer->pid, .name = writer->process_name, .metadata = writer->metadata};
}

static VALUE open_summary_sink(VALUE klass, VALUE options) {
  struct new_sink made;
  native_sink_begin(&made, klass, options);
  struct aggregator_options process = process_of(&made.writer);
  made.sink = summary_sink_new(&process);
  return native_sink_finish(&made, 0);
}

// After detach. Nil if the sink was abandoned, or is a parent process's.
static VALUE measured_rows(VALUE self, VALUE origin) {
  const struct sink *sink = native_sink_get(self);
  const struct summary *summary = sink ? summary_sink_result(sink) : NULL;
  VALUE result = summary ? ruby_summary(summary, NUM2LL(origin)) : Qnil;
  RB_GC_GUARD(self);
  return result;
}

// ---- Native::MonitorSink and MonitorLog, behind GvlTracing.monitor. A parent process's sink gives nil for results.

// With a `log_inode`, the sink is a MonitorLog.
static VALUE open_monitor(VALUE klass, VALUE options) {
  struct new_sink made;
  native_sink_begin(&made, klass, options);
  struct aggregator_options process = process_of(&made.writer);
  int64_t interval = NUM2LL(native_option(options, "interval"));
  VALUE log_inode = rb_hash_aref(options, ID2SYM(rb_intern("log_inode")));
  made.sink = NIL_P(log_inode) ? monitor_sink_new(&process, made.writer.origin, interval)
                               : monitor_log_new(&process, made.writer.origin, interval, NUM2ULL(log_inode));
  return native_sink_finish(&made, 0);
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

// `thread_waited` is the caller's own waiting, or nil if another thread's checkpoint came last.
static VALUE gauges(VALUE self) {
  struct sink *sink = native_sink_get(self);
  if (!sink) return Qnil;

  struct gauges now = monitor_sink_gauges(sink);
  const struct traced_thread *caller = holder_confirm();
  VALUE own = (caller ? caller->tid : 0) == now.tid ? LL2NUM(now.thread_waited) : Qnil;
  return HASH(NUMBER(&now, waited), NUMBER(&now, waiting_now), FIELD(thread_waited, own));
}

// The rule by which a summary picks a sample's location, for code that has a stack but no summary.
static VALUE is_application(VALUE native, VALUE path, VALUE metadata) {
  VALUE packed = ruby_text_packed_attributes(metadata);
  StringValue(path);
  struct roots roots = roots_of(ruby_text_bytes(packed));
  bool result = is_application_path(&roots, ruby_text_bytes(path));
  RB_GC_GUARD(packed);
  return result ? Qtrue : Qfalse;
}

void define_native_summaries(VALUE native, VALUE sink_class) {
  rb_define_singleton_method(native, "application_path?", is_application, 2);
  VALUE dimensions =
      HASH(FIELD(pid, INT2FIX(BY_PID)), FIELD(thread, INT2FIX(BY_THREAD)), FIELD(state, INT2FIX(BY_STATE)),
           FIELD(reason, INT2FIX(BY_REASON)), FIELD(span, INT2FIX(BY_SPAN)), FIELD(line, INT2FIX(BY_LINE)),
           FIELD(stack, INT2FIX(BY_STACK)));
  rb_define_const(native, "DIMENSIONS", rb_obj_freeze(dimensions));

  VALUE klass = rb_define_class_under(native, "Summarizer", rb_cObject);
  rb_undef_alloc_func(klass);
  rb_define_singleton_method(klass, "create", create, 9);
  rb_define_method(klass, "collect_workload", collect_workload, 1);
  rb_define_method(klass, "open_file", open_file, 2);
  rb_define_method(klass, "feed", feed, 1);
  rb_define_method(klass, "finish", close_file, 0);
  rb_define_method(klass, "alerts", alerts, 0);
  rb_define_method(klass, "rows", rows, 0);
  rb_define_method(klass, "take_workload", take_workload, 0);
  rb_define_method(klass, "release", release, 0);

  klass = rb_define_class_under(native, "SummarySink", sink_class);
  rb_define_singleton_method(klass, "open", open_summary_sink, 1);
  rb_define_method(klass, "rows", measured_rows, 1);

  klass = rb_define_class_under(native, "MonitorSink", sink_class);
  rb_define_singleton_method(klass, "open", open_monitor, 1);
  rb_define_method(klass, "take_interval", take_interval, 1);
  rb_define_method(klass, "ask_for_total", ask_for_total, 1);
  rb_define_method(klass, "take_total", take_total, 2);
  rb_define_method(klass, "gauges", gauges, 0);
  rb_define_singleton_method(rb_define_class_under(native, "MonitorLog", sink_class), "open", open_monitor, 1);
}
