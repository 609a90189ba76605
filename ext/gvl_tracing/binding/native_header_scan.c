// Native::Survey, which reads a trace only to learn whether it is sound, and what its first process is.
#include "binding/native.h"

#include "util/buffer.h"
#include "binding/ruby_trace.h"

struct survey {
  struct trace_reader *reader; // NULL once finished.
  uint32_t first_pid;
  struct buffer metadata;
};

static void free_survey(void *pointer) {
  struct survey *survey = pointer;
  trace_reader_free(survey->reader);
  buffer_free(&survey->metadata);
  xfree(survey);
}

static const rb_data_type_t survey_type = {
    "GvlTracing survey", {.dfree = free_survey}, .flags = RUBY_TYPED_FREE_IMMEDIATELY | RUBY_TYPED_WB_PROTECTED};

static struct survey *unfinished(VALUE self) {
  struct survey *survey = rb_check_typeddata(self, &survey_type);
  if (!survey->reader) rb_raise(rb_eRuntimeError, "the survey has finished");
  return survey;
}

static void ignore(void *context, const struct event *event) {}

static struct trace_stream note_process(void *context, const struct trace_process *process) {
  struct survey *survey = context;
  if (!survey->first_pid) {
    survey->first_pid = process->pid;
    buffer_append_text(&survey->metadata, process->metadata);
  }
  return (struct trace_stream){survey->metadata.failed ? NULL : ignore};
}

static VALUE create(VALUE klass) {
  struct survey *survey;
  VALUE self = TypedData_Make_Struct(klass, struct survey, &survey_type, survey);
  survey->reader = trace_reader_new(&(struct trace_listener){note_process, survey}, TRACE_READER_WINDOW);
  if (!survey->reader) rb_memerror();
  return self;
}

static VALUE feed(VALUE self, VALUE bytes) {
  StringValue(bytes);
  return trace_reader_feed(unfinished(self)->reader, RSTRING_PTR(bytes), (size_t)RSTRING_LEN(bytes)) ? Qtrue : Qfalse;
}

static VALUE finish(VALUE self) {
  struct survey *survey = unfinished(self);
  struct trace_outcome outcome = *trace_reader_finish(survey->reader);
  trace_reader_free(survey->reader);
  survey->reader = NULL;
  return ruby_trace_outcome(&outcome);
}

// After `finish`: the pid, or 0 if there was no process, and the metadata.
static VALUE first_process(VALUE self) {
  const struct survey *survey = rb_check_typeddata(self, &survey_type);
  return rb_assoc_new(UINT2NUM(survey->first_pid), ruby_trace_attributes(buffer_text(&survey->metadata)));
}

void define_native_survey(VALUE native) {
  VALUE klass = rb_define_class_under(native, "Survey", rb_cObject);
  rb_undef_alloc_func(klass);
  rb_define_singleton_method(klass, "create", create, 0);
  rb_define_method(klass, "feed", feed, 1);
  rb_define_method(klass, "finish", finish, 0);
  rb_define_method(klass, "first_process", first_process, 0);
}
