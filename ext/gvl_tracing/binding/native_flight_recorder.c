// Native::FlightRecorder, the sink behind GvlTracing.flight_recorder, and Native::DumpOrder.
#include "binding/native.h"

#include <errno.h>
#include <ruby/thread.h>
#include <time.h>

#include "binding/native_trace_header.h"
#include "sinks/flight/flight_recorder.h"

// Waits are cut into pieces this long, between which Ruby handles interrupts.
enum { NAPS_IN_A_WAIT = 100 };

static VALUE order_class;

static void free_order(void *order) { order_release(order); }

static const rb_data_type_t order_type = {
    "GvlTracing dump order", {.dfree = free_order}, .flags = RUBY_TYPED_FREE_IMMEDIATELY | RUBY_TYPED_WB_PROTECTED};

static VALUE open_flight_recorder(VALUE klass, VALUE folder, VALUE options) {
  struct trace_header_room room;
  struct flight_options flight = {.writer = native_writer_options(&room, options),
                                  .window = NUM2LL(native_option(options, "window")),
                                  .cooldown = NUM2LL(native_option(options, "cooldown")),
                                  .max_bytes = NUM2SIZET(native_option(options, "max_bytes")),
                                  .max_files = NUM2SIZET(native_option(options, "max_files"))};
  for (int i = 0; i < TRIGGER_COUNT; i++) flight.limits[i] = NUM2LL(native_option(options, trigger_names[i]));

  VALUE self = native_sink_allocate(klass);
  flight.folder = StringValueCStr(folder);
  struct sink *sink;
  int error = flight_recorder_new(&flight, &sink);
  if (error) rb_syserr_fail_str(error, folder);
  native_sink_adopt(self, sink);
  return self;
}

// Nil while another dump of the kind is under way. A checkpoint must follow.
static VALUE place_order(VALUE self, VALUE path) {
  VALUE handle = TypedData_Wrap_Struct(order_class, &order_type, NULL);
  const char *name = NIL_P(path) ? NULL : StringValueCStr(path);
  struct sink *sink = native_sink_get(self);
  struct order *order = NULL;
  int error = sink ? flight_recorder_order(sink, -1, name, &order) : ECANCELED;
  if (error == EBUSY) return Qnil;
  if (error) rb_syserr_fail(error, "ordering a dump");

  DATA_PTR(handle) = order;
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

static void *nap_until_done(void *order) {
  for (int i = 0; i < NAPS_IN_A_WAIT && !((struct order *)order)->done; i++) nap();
  return NULL;
}

static VALUE wait_a_moment(VALUE self) {
  struct sink *sink = native_sink_get(self);
  if (sink) native_sink_without_gvl(sink, nap_while_writing, sink);
  return Qnil;
}

// Waits a moment. Returns the errno, or 0, and the file's path; or nil if the dump is not yet done.
static VALUE outcome(VALUE self) {
  struct order *order = rb_check_typeddata(self, &order_type);
  if (!order->done) rb_thread_call_without_gvl(nap_until_done, order, NULL, NULL);
  return order->done ? rb_assoc_new(INT2NUM(order->error), rb_utf8_str_new_cstr(order->path)) : Qnil;
}

void define_native_flight_recorder(VALUE native, VALUE sink_class) {
  VALUE klass = rb_define_class_under(native, "FlightRecorder", sink_class);
  rb_define_singleton_method(klass, "open", open_flight_recorder, 2);
  rb_define_method(klass, "order", place_order, 1);
  rb_define_method(klass, "writing?", is_writing, 0);
  rb_define_method(klass, "progress", progress, 0);
  rb_define_method(klass, "wait_a_moment", wait_a_moment, 0);

  order_class = rb_define_class_under(native, "DumpOrder", rb_cObject);
  rb_undef_alloc_func(order_class);
  rb_define_method(order_class, "outcome", outcome, 0);
}
