// Native::Sink, the base class of Ruby's handles on sinks, and its subclasses FileSink and Listener.
#include "binding/native.h"

#include <errno.h>
#include <unistd.h>

#include "binding/ruby_values.h"
#include "cruby/holder.h"
#include "cruby/hooks/tracer_control.h"
#include "cruby/stacks.h"
#include "formats/chrome/write/chrome_writer.h"
#include "sinks/file_sink.h"
#include "sinks/listener.h"
#include "util/output.h"

// Most requests are served within this time. Letting go of the GVL for so little could cost a timeslice per busy
// thread.
#define WAIT_WITH_GVL (10 * MILLISECOND)

struct handle {
  struct sink *sink;
  unsigned forks;
  bool features[FEATURE_COUNT];
};

// The recorder has its own reference to an attached sink, which goes on recording.
static void free_handle(void *pointer) {
  struct handle *handle = pointer;
  if (handle->sink) sink_release(handle->sink);
  xfree(handle);
}

static const rb_data_type_t handle_type = {
    "GvlTracing sink", {.dfree = free_handle}, .flags = RUBY_TYPED_FREE_IMMEDIATELY | RUBY_TYPED_WB_PROTECTED};

void native_sink_begin(struct new_sink *made, VALUE klass, VALUE options) {
  struct handle *handle;
  made->self = TypedData_Make_Struct(klass, struct handle, &handle_type, handle);
  made->sink = NULL;
  made->writer =
      (struct writer_options){&chrome_format, (uint32_t)getpid(), NUM2LL(native_option(options, "origin")),
                              ruby_text_copy(made->name, sizeof made->name, native_option(options, "process_name")),
                              ruby_text_pack_attributes(made->metadata, native_option(options, "metadata"))};
  stacks_set_roots(made->writer.metadata);
}

VALUE native_sink_finish(const struct new_sink *made, int error) {
  if (error || !made->sink) rb_syserr_fail(error ? error : ENOMEM, "preparing a recording");
  *(struct handle *)rb_check_typeddata(made->self, &handle_type) = (struct handle){made->sink, tracer.forks};
  return made->self;
}

// NULL for a parent process's.
static struct handle *own_handle(VALUE self) {
  struct handle *handle = rb_check_typeddata(self, &handle_type);
  return handle->sink && handle->forks == tracer.forks ? handle : NULL;
}

struct sink *native_sink_get(VALUE self) {
  const struct handle *handle = own_handle(self);
  return handle && !recorder_has_abandoned(&tracer.recorder, handle->sink) ? handle->sink : NULL;
}

// Only the main Ractor's holder reads and writes it.
static bool keeping_gvl;

static VALUE stop_keeping_gvl(VALUE unused) {
  keeping_gvl = false;
  return Qnil;
}

// Within the block, waiting for a sink lets no other thread run.
static VALUE keep_gvl(VALUE klass) {
  keeping_gvl = true;
  return rb_ensure(rb_yield, Qnil, stop_keeping_gvl, Qnil);
}

// Interrupts are handled apart from the call, so that none can raise past the reference.
void native_sink_without_gvl(struct sink *sink, void *(*function)(void *), void *argument) {
  sink_retain(sink);
  if (keeping_gvl) {
    function(argument);
  } else {
    rb_thread_call_without_gvl2(function, argument, NULL, NULL);
  }
  sink_release(sink);
  rb_thread_check_ints();
}

static void request(const struct handle *handle, enum request_type type) {
  const struct traced_thread *caller = holder_confirm();
  if (recorder_request(&tracer.recorder, type, handle->sink, caller ? caller->tid : 0)) rb_memerror();
}

static void set_feature(struct handle *handle, enum feature feature, bool enabled) {
  if (handle->features[feature] != enabled) tracer_count_feature(feature, enabled ? +1 : -1);
  handle->features[feature] = enabled;
}

struct sink_wait {
  struct sink *sink;
  int64_t deadline;
  bool served;
};

static void *await_without_gvl(void *argument) {
  struct sink_wait *wait = argument;
  recorder_await_or_abandon(&tracer.recorder, wait->sink, wait->deadline);
  wait->served = true;
  return NULL;
}

// Ruby keeps the GVL while an interrupt is pending, hence the loop. A trap handler may run in it, and raise or fork.
// The request is served all the same.
static void await(VALUE self) {
  struct sink_wait wait = {own_handle(self)->sink, monotonic_now() + SINK_DEADLINE};
  wait.served = recorder_await(&tracer.recorder, wait.sink, WAIT_WITH_GVL);
  while (!wait.served && own_handle(self)) native_sink_without_gvl(wait.sink, await_without_gvl, &wait);
}

// Leaves the last reference to the stalled thread, so that the file is closed as soon as its write returns.
static void disown_if_abandoned(VALUE self) {
  struct handle *handle = own_handle(self);
  if (!handle || !recorder_has_abandoned(&tracer.recorder, handle->sink)) return;
  sink_release(handle->sink);
  handle->sink = NULL;
}

// Needs Native.with_recorder. The brief wait lets a file have its first bytes before the program can die.
static VALUE attach(VALUE self, VALUE gc, VALUE stacks, VALUE signals, VALUE native, VALUE branches) {
  struct handle *handle = own_handle(self);
  if (!handle) return Qnil;

  set_feature(handle, FEATURE_GC, RTEST(gc));
  set_feature(handle, FEATURE_NO_SIGNALS, !RTEST(signals));
  set_feature(handle, FEATURE_STACKS, RTEST(stacks));
  set_feature(handle, FEATURE_NATIVE, RTEST(native));
  set_feature(handle, FEATURE_BRANCHES, RTEST(branches));
  tracer_sync_hooks();
  request(handle, REQUEST_ATTACH);
  recorder_await(&tracer.recorder, handle->sink, WAIT_WITH_GVL);
  return Qnil;
}

static VALUE checkpoint(VALUE self) {
  const struct handle *handle = own_handle(self);
  if (!handle) return Qnil;

  request(handle, REQUEST_CHECKPOINT);
  await(self);
  return Qnil;
}

// Detaching twice is harmless.
static VALUE detach(VALUE self) {
  struct handle *handle = own_handle(self);
  if (!handle) return Qnil;

  request(handle, REQUEST_DETACH);
  for (int feature = 0; feature < FEATURE_COUNT; feature++) set_feature(handle, (enum feature)feature, false);
  await(self);
  disown_if_abandoned(self);
  tracer_sync_hooks();
  return Qnil;
}

// ---- FileSink, behind GvlTracing.start

static VALUE open_file_sink(VALUE klass, VALUE fd, VALUE options) {
  struct new_sink made;
  native_sink_begin(&made, klass, options);
  made.writer.os_threads_view = RTEST(native_option(options, "os_threads_view"));
  VALUE path = native_option(options, "path");
  struct file_sink_options file = {made.writer, StringValueCStr(path), RTEST(native_option(options, "compressed")),
                                   NUM2ULL(native_option(options, "max_events"))};
  int error = file_sink_new(NUM2INT(fd), &file, &made.sink);
  RB_GC_GUARD(path);
  return native_sink_finish(&made, error);
}

// After detach. Nil if the file was abandoned.
static VALUE outcome(VALUE self) {
  const struct sink *sink = native_sink_get(self);
  if (!sink) return Qnil;

  struct file_sink_outcome result = file_sink_outcome(sink);
  return HASH(NUMBER(&result, error), NUMBER(&result, lost_events));
}

// False if the file is taken: see output_claim_file.
static VALUE claim(VALUE klass, VALUE fd, VALUE replace) {
  int error = output_claim_file(NUM2INT(fd), RTEST(replace));
  if (error && error != EEXIST) rb_syserr_fail(error, "preparing the trace file");
  return error ? Qfalse : Qtrue;
}

// IO#close would let go of the GVL, and that would be the first thing that every trace shows.
static VALUE close_descriptor(VALUE klass, VALUE fd) {
  close(NUM2INT(fd));
  return Qnil;
}

// ---- Listener, behind GvlTracing.listen

// On the drain thread. The sampler reads this count afresh each round, so nothing needs to be switched.
static void count_stack_user(int change) { tracer.features[FEATURE_STACKS] += (unsigned)change; }

static VALUE open_listener(VALUE klass, VALUE fd, VALUE options) {
  struct new_sink made;
  native_sink_begin(&made, klass, options);
  struct listener_options listener = {made.writer, &tracer.recorder, count_stack_user};
  return native_sink_finish(&made, listener_new(NUM2INT(fd), &listener, &made.sink));
}

VALUE define_native_sink(VALUE native) {
  VALUE klass = rb_define_class_under(native, "Sink", rb_cObject);
  rb_undef_alloc_func(klass);
  rb_define_const(klass, "DEADLINE", INT2FIX(SINK_DEADLINE / SECOND));
  rb_define_singleton_method(klass, "keeping_gvl", keep_gvl, 0);
  rb_define_method(klass, "attach", attach, 5);
  rb_define_method(klass, "checkpoint", checkpoint, 0);
  rb_define_method(klass, "detach", detach, 0);

  VALUE file_sink = rb_define_class_under(native, "FileSink", klass);
  rb_define_singleton_method(file_sink, "open", open_file_sink, 2);
  rb_define_singleton_method(file_sink, "claim", claim, 2);
  rb_define_singleton_method(file_sink, "close_descriptor", close_descriptor, 1);
  rb_define_method(file_sink, "outcome", outcome, 0);
  rb_define_singleton_method(rb_define_class_under(native, "Listener", klass), "open", open_listener, 2);
  return klass;
}
