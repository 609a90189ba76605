// Native::Reader, which yields a trace's processes, events or span instances while Ruby feeds it the bytes.
//
// The block runs inside the trace reader, which nothing may jump out of. So a `break` or an exception is caught, all
// further yields are skipped, and the jump goes on once the trace reader has returned.
#include "binding/native.h"

#include "analysis/span_instances.h"
#include "binding/ruby_values.h"

struct reader {
  struct trace_reader *trace_reader; // NULL once finished.
  event_handler *handler;            // Decides what is yielded. NULL for processes.
  struct stream *streams;
  bool yielding;
  int jump; // From rb_protect.
};

// One process of the trace.
struct stream {
  struct stream *next;
  struct reader *reader;
  uint32_t pid;
  struct span_collector spans;
};

struct item {
  VALUE (*convert)(uint32_t pid, const void *source);
  uint32_t pid;
  const void *source;
};

static VALUE convert_and_yield(VALUE argument) {
  const struct item *item = (const struct item *)argument;
  return rb_yield(item->convert(item->pid, item->source));
}

static void yield(struct reader *reader, struct item item) {
  if (reader->yielding && !reader->jump) rb_protect(convert_and_yield, (VALUE)&item, &reader->jump);
}

static VALUE process_hash(uint32_t pid, const void *source) {
  const struct trace_process *process = source;
  return HASH(NUMBER(process, pid), FIELD(name, ruby_text_string(process->name)),
              FIELD(metadata, ruby_attributes(process->metadata)));
}

static VALUE frame_records(const struct stack *stack) {
  VALUE frames = rb_ary_new_capa(stack->depth);
  for (const struct frame *frame = stack->frames; frame < stack->frames + stack->depth; frame++) {
    rb_ary_push(frames, HASH(FIELD(method_name, ruby_text_string(frame->method)),
                             FIELD(path, ruby_text_string(frame->path)), NUMBER(frame, line)));
  }
  return frames;
}

static VALUE field_value(const struct event_field *field, const void *value) {
  switch (field->type) {
    case FIELD_BOOL: return *(const bool *)value ? Qtrue : Qfalse;
    case FIELD_UINT32: return UINT2NUM(*(const uint32_t *)value);
    case FIELD_UINT64: return ULL2NUM(*(const uint64_t *)value);
    case FIELD_INT64: return LL2NUM(*(const int64_t *)value);
    case FIELD_ENUM: return ruby_enum(field->enum_names[*(const unsigned *)value]);
    case FIELD_TEXT: return ruby_text_string(*(const struct text *)value);
    case FIELD_ATTRIBUTES: return ruby_attributes(*(const struct text *)value);
    case FIELD_STACK: return frame_records(value);
  }
  return Qnil;
}

static VALUE event_hash(uint32_t pid, const void *source) {
  const struct event *event = source;
  const struct event_description *type = &event_descriptions[event->type];
  VALUE record = HASH(FIELD(type, ruby_enum(text_of(type->name))), FIELD(pid, UINT2NUM(pid)), NUMBER(event, tid),
                      NUMBER(event, time));
  for (const struct event_field *field = type->fields; field->name; field++) {
    rb_hash_aset(record, ruby_enum(text_of(field->name)), field_value(field, event_field_value(event, field)));
  }
  return record;
}

static VALUE slice_records(const struct buffer *slices) {
  VALUE records = rb_ary_new();
  for (size_t at = 0; at < slices->size; at += sizeof(struct state_slice)) {
    const struct state_slice *slice = (const void *)(slices->bytes + at);
    rb_ary_push(records, HASH(FIELD(state, ruby_enum(state_names[slice->state])), NUMBER(slice, from),
                              NUMBER(slice, to), FIELD(reason, ruby_enum(reason_names[slice->reason])),
                              FIELD(holder, slice->holder ? UINT2NUM(slice->holder) : Qnil)));
  }
  return records;
}

static VALUE span_hash(uint32_t pid, const void *source) {
  const struct span_instance *instance = source;
  const struct span *span = instance->span;
  const struct totals *totals = &instance->totals;
  return HASH(FIELD(pid, UINT2NUM(pid)), NUMBER(span, tid), FIELD(id, ULL2NUM(span->id)),
              FIELD(thread_name, ruby_text_string(instance->track->name)), FIELD(name, ruby_text_string(span->name)),
              FIELD(attributes, ruby_attributes(buffer_text(&span->attributes))), NUMBER(span, began),
              NUMBER(instance, ended), FIELD(end, ruby_enum(span_end_names[instance->end])), NUMBER(totals, running),
              NUMBER(totals, waited), NUMBER(totals, caused), NUMBER(totals, gc),
              FIELD(slices, instance->slices ? slice_records(instance->slices) : Qnil));
}

static void ignore(void *context, const struct event *event) {}

static void yield_event(void *context, const struct event *event) {
  struct stream *stream = context;
  yield(stream->reader, (struct item){event_hash, stream->pid, event});
}

static void yield_span(void *context, const struct span_instance *instance) {
  struct stream *stream = context;
  yield(stream->reader, (struct item){span_hash, stream->pid, instance});
}

static void collect_spans(void *stream, const struct event *event) {
  timeline_apply(&((struct stream *)stream)->spans.timeline, event);
}

static struct event_consumer open_stream(void *context, const struct trace_process *process) {
  struct reader *reader = context;
  if (!reader->handler) {
    yield(reader, (struct item){process_hash, process->pid, process});
    return (struct event_consumer){ignore};
  }
  struct stream *stream = malloc(sizeof *stream);
  if (!stream) return (struct event_consumer){0};

  *stream = (struct stream){reader->streams, reader, process->pid};
  span_collector_init(&stream->spans, yield_span, stream);
  reader->streams = stream;
  return (struct event_consumer){reader->handler, stream};
}

static void clear_reader(struct reader *reader) {
  reader->yielding = false;
  trace_reader_free(reader->trace_reader);
  for (struct stream *stream = reader->streams, *next; stream; stream = next) {
    next = stream->next;
    span_collector_free(&stream->spans);
    free(stream);
  }
  *reader = (struct reader){0};
}

static void free_reader(void *reader) {
  clear_reader(reader);
  xfree(reader);
}

static const rb_data_type_t reader_type = {
    "GvlTracing reader", {.dfree = free_reader}, .flags = RUBY_TYPED_FREE_IMMEDIATELY | RUBY_TYPED_WB_PROTECTED};

static VALUE create(VALUE klass, VALUE items) {
  struct reader *reader;
  VALUE self = TypedData_Make_Struct(klass, struct reader, &reader_type, reader);
  if (items == ID2SYM(rb_intern("events"))) reader->handler = yield_event;
  if (items == ID2SYM(rb_intern("spans"))) reader->handler = collect_spans;
  if (!reader->handler && items != ID2SYM(rb_intern("processes"))) rb_raise(rb_eArgError, "no such kind of item");
  reader->trace_reader = trace_reader_new(&(struct trace_listener){open_stream, reader}, TRACE_READER_LOOKAHEAD);
  if (!reader->trace_reader) rb_memerror();
  return self;
}

// Feeds the bytes, and returns whether more are welcome. Nil is the trace's end, and returns the outcome.
static VALUE advance(VALUE self, VALUE bytes) {
  struct reader *reader = rb_check_typeddata(self, &reader_type);
  if (!reader->trace_reader || reader->yielding || reader->jump) rb_raise(rb_eRuntimeError, "the reader has stopped");

  reader->yielding = rb_block_given_p();
  struct text text = ruby_text_bytes(bytes);
  bool wants_more = !NIL_P(bytes) && trace_reader_feed(reader->trace_reader, text.bytes, text.size);
  const struct trace_outcome *outcome = NIL_P(bytes) ? trace_reader_finish(reader->trace_reader) : NULL;
  reader->yielding = false;
  RB_GC_GUARD(bytes);
  if (reader->jump) rb_jump_tag(reader->jump);
  if (!outcome) return wants_more ? Qtrue : Qfalse;

  VALUE result = ruby_trace_outcome(outcome);
  clear_reader(reader);
  return result;
}

static VALUE feed(VALUE self, VALUE bytes) { return advance(self, StringValue(bytes)); }
static VALUE finish(VALUE self) { return advance(self, Qnil); }

// Frees the memory at once: Ruby does not know how much it is, and so would be in no hurry. Not for the block to call.
static VALUE release(VALUE self) {
  clear_reader(rb_check_typeddata(self, &reader_type));
  return Qnil;
}

void define_native_reader(VALUE native) {
  VALUE klass = rb_define_class_under(native, "Reader", rb_cObject);
  rb_undef_alloc_func(klass);
  rb_define_singleton_method(klass, "create", create, 1);
  rb_define_method(klass, "feed", feed, 1);
  rb_define_method(klass, "finish", finish, 0);
  rb_define_method(klass, "release", release, 0);
}
