// Native::FlightRecorder, the sink behind GvlTracing.flight_recorder, and Native::DumpRequest.
#include "binding/native.h"

#include <errno.h>
#include <ruby/thread.h>
#include <stdlib.h>
#include <time.h>

#include "binding/ruby_values.h"
#include "sinks/flight/flight_recorder.h"

// A wait stops this often, for Ruby to handle interrupts.
enum { NAPS_IN_A_WAIT = 100 };

static VALUE request_class;

static void free_request(void *request) { dump_request_release(request); }

static const rb_data_type_t request_type = {
    "GvlTracing dump request", {.dfree = free_request}, .flags = RUBY_TYPED_FREE_IMMEDIATELY | RUBY_TYPED_WB_PROTECTED};

static VALUE open_flight_recorder(VALUE klass, VALUE folder, VALUE options) {
  struct new_sink made;
  native_sink_begin(&made, klass, options);
  struct flight_options flight = {.writer = made.writer,
                                  .window = NUM2LL(native_option(options, "window")),
                                  .cooldown = NUM2LL(native_option(options, "cooldown")),
                                  .max_bytes = NUM2SIZET(native_option(options, "max_bytes")),
                                  .max_files = NUM2SIZET(native_option(options, "max_files")),
                                  .queues = RTEST(native_option(options, "queues"))};
  VALUE log_inode = native_option(options, "log_inode");
  flight.logs = !NIL_P(log_inode);
  if (flight.logs) flight.log_inode = NUM2ULL(log_inode);
  for (int i = 0; i < TRIGGER_COUNT; i++) flight.limits[i] = NUM2LL(native_option(options, trigger_names[i]));
  flight.folder = StringValueCStr(folder);
  return native_sink_finish(&made, flight_recorder_new(&flight, &made.sink));
}

// Nil while another dump of the kind is under way. A checkpoint must follow.
static VALUE request_dump(VALUE self, VALUE path) {
  VALUE handle = TypedData_Wrap_Struct(request_class, &request_type, NULL);
  const char *name = NIL_P(path) ? NULL : StringValueCStr(path);
  struct sink *sink = native_sink_get(self);
  struct dump_request *request = NULL;
  int error = sink ? flight_recorder_request_dump(sink, -1, name, &request) : ECANCELED;
  if (error == EBUSY) return Qnil;
  if (error) rb_syserr_fail(error, "requesting a dump");

  DATA_PTR(handle) = request;
  return handle;
}

static VALUE is_writing(VALUE self) {
  struct sink *sink = native_sink_get(self);
  return sink && flight_recorder_is_writing(sink) ? Qtrue : Qfalse;
}

static VALUE progress(VALUE self) {
  struct sink *sink = native_sink_get(self);
  return ULL2NUM(sink ? flight_recorder_progress(sink) : 0);
}

// Dumps are rare, and polling leaves no lock or condition for a fork to copy. It is done without the GVL, for which a
// thread that polled in Ruby would queue every time.
static void nap(void) { nanosleep(&(struct timespec){.tv_nsec = MILLISECOND}, NULL); }

static void *nap_while_writing(void *sink) {
  for (int i = 0; i < NAPS_IN_A_WAIT && flight_recorder_is_writing(sink); i++) nap();
  return NULL;
}

static void *nap_until_done(void *request) {
  for (int i = 0; i < NAPS_IN_A_WAIT && !((struct dump_request *)request)->done; i++) nap();
  return NULL;
}

static VALUE wait_a_moment(VALUE self) {
  struct sink *sink = native_sink_get(self);
  if (sink) native_sink_without_gvl(sink, nap_while_writing, sink);
  return Qnil;
}

// Waits a moment. Nil if the dump is not yet done.
static VALUE outcome(VALUE self) {
  struct dump_request *request = rb_check_typeddata(self, &request_type);
  if (!request->done) rb_thread_call_without_gvl(nap_until_done, request, NULL, NULL);
  return request->done ? HASH(NUMBER(request, error), FIELD(path, rb_utf8_str_new_cstr(request->path))) : Qnil;
}

// ---- The dumps that have been written

static void *wait_for_queue(void *queue) {
  dump_queue_wait(queue);
  return NULL;
}

static void wake_queue(void *queue) { dump_queue_wake(queue); }

// Returns once there may be a dump to take, or after `wake` or an interrupt. False, at once, if the sink is gone.
static VALUE await_dump(VALUE self) {
  struct sink *sink = native_sink_get(self);
  if (!sink) return Qfalse;

  sink_retain(sink);
  struct dump_queue *queue = flight_recorder_queue(sink);
  rb_thread_call_without_gvl2(wait_for_queue, queue, wake_queue, queue);
  sink_release(sink);
  rb_thread_check_ints();
  return Qtrue;
}

static VALUE wake(VALUE self) {
  struct sink *sink = native_sink_get(self);
  if (sink) dump_queue_wake(flight_recorder_queue(sink));
  return Qnil;
}

struct taken_dump {
  struct written_dump *dump;
  struct buffer message;
};

static VALUE convert_dump(VALUE argument) {
  const struct taken_dump *taken = (struct taken_dump *)argument;
  const struct alert *alert = &taken->dump->alert;
  return HASH(FIELD(path, rb_utf8_str_new_cstr(taken->dump->path)),
              FIELD(trigger, ruby_enum(text_of(alert_cause(alert)))), NUMBER(alert, duration), NUMBER(alert, limit),
              FIELD(message, ruby_text_string(buffer_text(&taken->message))));
}

static VALUE discard_dump(VALUE argument) {
  struct taken_dump *taken = (struct taken_dump *)argument;
  buffer_free(&taken->message);
  free(taken->dump);
  return Qnil;
}

static VALUE take_dump(VALUE self) {
  struct sink *sink = native_sink_get(self);
  struct taken_dump taken = {sink ? dump_queue_take(flight_recorder_queue(sink)) : NULL};
  if (!taken.dump) return Qnil;

  alert_describe(&taken.message, &taken.dump->alert);
  return rb_ensure(convert_dump, (VALUE)&taken, discard_dump, (VALUE)&taken);
}

void define_native_flight_recorder(VALUE native, VALUE sink_class) {
  VALUE klass = rb_define_class_under(native, "FlightRecorder", sink_class);
  rb_define_singleton_method(klass, "open", open_flight_recorder, 2);
  rb_define_method(klass, "request_dump", request_dump, 1);
  rb_define_method(klass, "writing?", is_writing, 0);
  rb_define_method(klass, "progress", progress, 0);
  rb_define_method(klass, "wait_a_moment", wait_a_moment, 0);
  rb_define_method(klass, "await_dump", await_dump, 0);
  rb_define_method(klass, "wake", wake, 0);
  rb_define_method(klass, "take_dump", take_dump, 0);

  request_class = rb_define_class_under(native, "DumpRequest", rb_cObject);
  rb_undef_alloc_func(request_class);
  rb_define_method(request_class, "outcome", outcome, 0);
}
