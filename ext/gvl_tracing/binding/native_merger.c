// Native::Merger, which is behind `gvl-tracing merge`. Ruby does the reading and the writing.
#include "binding/native.h"

#include "binding/ruby_values.h"
#include "formats/chrome/write/chrome_writer.h"
#include "offline/trace_merger.h"

static void free_merger(void *merger) { trace_merger_free(merger); }

static const rb_data_type_t merger_type = {
    "GvlTracing merger", {.dfree = free_merger}, .flags = RUBY_TYPED_FREE_IMMEDIATELY | RUBY_TYPED_WB_PROTECTED};

static struct trace_merger *merger_of(VALUE self) { return rb_check_typeddata(self, &merger_type); }

// `inputs` holds a Hash of the members of struct merger_input for each. `from` and `to` may be nil.
static VALUE create(VALUE klass, VALUE inputs, VALUE from, VALUE to) {
  VALUE self = TypedData_Wrap_Struct(klass, &merger_type, NULL), entries_store, texts_store;
  Check_Type(inputs, T_ARRAY);
  int count = RARRAY_LENINT(inputs);
  struct merger_input *entries = ALLOCV_N(struct merger_input, entries_store, count);
  char *texts = ALLOCV_N(char, texts_store, (size_t)count *KEY_LIMIT);
  for (int i = 0; i < count; i++) {
    VALUE input = rb_convert_type(rb_ary_entry(inputs, i), T_HASH, "Hash", "to_hash");
    struct text suffix = ruby_text_copy(texts + i * KEY_LIMIT, KEY_LIMIT, native_option(input, "name_suffix"));
    VALUE offset = native_option(input, "offset"), first_pid = native_option(input, "first_pid");
    entries[i] = (struct merger_input){NUM2LL(offset), NUM2UINT(first_pid), suffix};
  }
  DATA_PTR(self) = trace_merger_new(&chrome_format, entries, count, NIL_P(from) ? -1 : NUM2LL(from),
                                    NIL_P(to) ? INT64_MAX : NUM2LL(to));
  ALLOCV_END(entries_store);
  ALLOCV_END(texts_store);
  if (!DATA_PTR(self)) rb_memerror();
  return self;
}

// The input that it needs more of, :output_full, or nil when it is done.
static VALUE advance(VALUE self) {
  int input = trace_merger_advance(merger_of(self));
  if (input == TRACE_MERGER_OUTPUT_FULL) return ID2SYM(rb_intern("output_full"));
  return input == TRACE_MERGER_DONE ? Qnil : INT2NUM(input);
}

// `feed` and `finish` are about the input that it needs, so that no other can be named by mistake.
static int needed_input(VALUE self) {
  int input = trace_merger_advance(merger_of(self));
  if (input < 0) rb_raise(rb_eRuntimeError, "the merger needs no input");
  return input;
}

static VALUE feed(VALUE self, VALUE bytes) {
  StringValue(bytes);
  int input = needed_input(self);
  struct text text = {RSTRING_PTR(bytes), (size_t)RSTRING_LEN(bytes)};
  return trace_merger_feed(merger_of(self), input, text) ? Qtrue : Qfalse;
}

static VALUE finish(VALUE self) {
  struct trace_outcome outcome;
  trace_merger_finish(merger_of(self), needed_input(self), &outcome);
  return ruby_trace_outcome(&outcome);
}

static VALUE take_output(VALUE self) {
  struct buffer *output = trace_merger_output(merger_of(self));
  if (output->failed) rb_memerror();
  VALUE string = rb_str_new(output->bytes, (long)output->size);
  output->size = 0;
  return string;
}

static VALUE has_output(VALUE self) { return trace_merger_has_output(merger_of(self)) ? Qtrue : Qfalse; }

void define_native_merger(VALUE native) {
  VALUE klass = rb_define_class_under(native, "Merger", rb_cObject);
  rb_undef_alloc_func(klass);
  rb_define_singleton_method(klass, "create", create, 3);
  rb_define_method(klass, "advance", advance, 0);
  rb_define_method(klass, "feed", feed, 1);
  rb_define_method(klass, "finish", finish, 0);
  rb_define_method(klass, "take_output", take_output, 0);
  rb_define_method(klass, "output?", has_output, 0);
}
