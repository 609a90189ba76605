// Native::Summarizer, which is behind Report.load. Ruby does the reading, so it can be interrupted between any two
// pieces.
#include "binding/native.h"

#include "binding/ruby_summary.h"
#include "binding/ruby_trace.h"
#include "offline/summarizer.h"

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

// `pids` is nil, or a String of packed 32-bit numbers. `glob`, `from` and `to` may be nil too.
static VALUE create(VALUE klass, VALUE by, VALUE pids, VALUE glob, VALUE from, VALUE to) {
  struct handle *handle;
  VALUE self = TypedData_Make_Struct(klass, struct handle, &handle_type, handle);
  struct summarizer_options options = {.by = NUM2UINT(by),
                                       .thread_glob = NIL_P(glob) ? NULL : StringValueCStr(glob),
                                       .from = NIL_P(from) ? INT64_MIN : NUM2LL(from),
                                       .to = NIL_P(to) ? INT64_MAX : NUM2LL(to)};
  if (!NIL_P(pids)) {
    options.pids = (const uint32_t *)(const void *)StringValuePtr(pids);
    options.pid_count = (size_t)RSTRING_LEN(pids) / sizeof *options.pids;
  }
  handle->summarizer = summarizer_new(&options);
  if (!handle->summarizer) rb_memerror();
  RB_GC_GUARD(pids);
  RB_GC_GUARD(glob);
  return self;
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

// Returns the error or nil, whether the file was complete, and the warnings.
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

// Ruby does not know how much memory a summarizer has, and so would be in no hurry to collect it.
static VALUE release(VALUE self) {
  struct handle *handle = rb_check_typeddata(self, &handle_type);
  summarizer_free(handle->summarizer);
  *handle = (struct handle){NULL, PHASE_FINISHED};
  return Qnil;
}

void define_native_summarizer(VALUE native) {
  VALUE klass = rb_define_class_under(native, "Summarizer", rb_cObject);
  rb_undef_alloc_func(klass);
  rb_define_singleton_method(klass, "create", create, 5);
  rb_define_method(klass, "open_file", open_file, 2);
  rb_define_method(klass, "feed", feed, 1);
  rb_define_method(klass, "close_file", close_file, 0);
  rb_define_method(klass, "rows", rows, 0);
  rb_define_method(klass, "release", release, 0);
}
