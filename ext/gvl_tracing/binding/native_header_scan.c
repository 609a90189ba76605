// Native::HeaderScan, which reads a trace only to learn whether it is sound, and what its first process is.
#include "binding/native.h"

#include "binding/ruby_trace.h"
#include "util/buffer.h"

struct header_scan {
  struct trace_reader *reader; // NULL once finished.
  uint32_t first_pid;
  struct buffer metadata;
};

static void free_header_scan(void *pointer) {
  struct header_scan *header_scan = pointer;
  trace_reader_free(header_scan->reader);
  buffer_free(&header_scan->metadata);
  xfree(header_scan);
}

static const rb_data_type_t header_scan_type = {"GvlTracing header_scan",
                                                {.dfree = free_header_scan},
                                                .flags = RUBY_TYPED_FREE_IMMEDIATELY | RUBY_TYPED_WB_PROTECTED};

static struct header_scan *unfinished(VALUE self) {
  struct header_scan *header_scan = rb_check_typeddata(self, &header_scan_type);
  if (!header_scan->reader) rb_raise(rb_eRuntimeError, "the header_scan has finished");
  return header_scan;
}

static void ignore(void *context, const struct event *event) {}

static struct event_consumer note_process(void *context, const struct trace_process *process) {
  struct header_scan *header_scan = context;
  if (!header_scan->first_pid) {
    header_scan->first_pid = process->pid;
    buffer_append_text(&header_scan->metadata, process->metadata);
  }
  return (struct event_consumer){header_scan->metadata.failed ? NULL : ignore};
}

static VALUE create(VALUE klass) {
  struct header_scan *header_scan;
  VALUE self = TypedData_Make_Struct(klass, struct header_scan, &header_scan_type, header_scan);
  header_scan->reader = trace_reader_new(&(struct trace_listener){note_process, header_scan}, TRACE_READER_WINDOW);
  if (!header_scan->reader) rb_memerror();
  return self;
}

static VALUE feed(VALUE self, VALUE bytes) {
  StringValue(bytes);
  return trace_reader_feed(unfinished(self)->reader, RSTRING_PTR(bytes), (size_t)RSTRING_LEN(bytes)) ? Qtrue : Qfalse;
}

static VALUE finish(VALUE self) {
  struct header_scan *header_scan = unfinished(self);
  struct trace_outcome outcome = *trace_reader_finish(header_scan->reader);
  trace_reader_free(header_scan->reader);
  header_scan->reader = NULL;
  return ruby_trace_outcome(&outcome);
}

// After `finish`: the pid, or 0 if there was no process, and the metadata.
static VALUE first_process(VALUE self) {
  const struct header_scan *header_scan = rb_check_typeddata(self, &header_scan_type);
  return rb_assoc_new(UINT2NUM(header_scan->first_pid), ruby_trace_attributes(buffer_text(&header_scan->metadata)));
}

void define_native_header_scan(VALUE native) {
  VALUE klass = rb_define_class_under(native, "HeaderScan", rb_cObject);
  rb_undef_alloc_func(klass);
  rb_define_singleton_method(klass, "create", create, 0);
  rb_define_method(klass, "feed", feed, 1);
  rb_define_method(klass, "finish", finish, 0);
  rb_define_method(klass, "first_process", first_process, 0);
}
