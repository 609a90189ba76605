// Native::Sink, the base class of Ruby's handles on sinks.
#include "binding/native.h"

#include "cruby/holder.h"
#include "cruby/tracer_control.h"

// Most requests are served within this time. Letting go of the GVL for so little could cost a timeslice per busy
// thread.
#define WAIT_WITH_GVL (10 * MILLISECOND)

// How long anyone waits for a disk. docs/safety.md states it.
#define DEADLINE (5 * SECOND)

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

VALUE native_sink_allocate(VALUE klass) {
  struct handle *handle;
  return TypedData_Make_Struct(klass, struct handle, &handle_type, handle);
}

void native_sink_adopt(VALUE self, struct sink *sink) {
  *(struct handle *)rb_check_typeddata(self, &handle_type) = (struct handle){sink, tracer.forks};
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

static void set_feature(struct handle *handle, enum feature want, bool wanted) {
  if (handle->features[want] != wanted) tracer_count_feature(want, wanted ? +1 : -1);
  handle->features[want] = wanted;
}

struct sink_wait {
  struct sink *sink;
  int64_t deadline;
  bool served;
};

static void *await_without_gvl(void *argument) {
  struct sink_wait *wait = argument;
  int64_t timeout = wait->deadline - monotonic_now();
  for (; !recorder_await(&tracer.recorder, wait->sink, timeout > 0 ? timeout : 0); timeout = WAIT_WITH_GVL) {
    recorder_abandon_stalled(&tracer.recorder);
  }
  wait->served = true;
  return NULL;
}

// Ruby keeps the GVL while an interrupt is pending, hence the loop. A trap handler may run in it, and raise or fork.
// The request is served all the same.
static void await(VALUE self) {
  struct sink_wait wait = {own_handle(self)->sink, monotonic_now() + DEADLINE};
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

// Needs Native.with_recorder. The brief wait lets a file have its first rows before the program can die.
static VALUE attach(VALUE self, VALUE gc, VALUE stacks) {
  struct handle *handle = own_handle(self);
  if (!handle) return Qnil;

  set_feature(handle, FEATURE_GC, RTEST(gc));
  set_feature(handle, FEATURE_STACKS, RTEST(stacks));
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

// It may be repeated.
static VALUE detach(VALUE self) {
  struct handle *handle = own_handle(self);
  if (!handle) return Qnil;

  request(handle, REQUEST_DETACH);
  set_feature(handle, FEATURE_GC, false);
  set_feature(handle, FEATURE_STACKS, false);
  await(self);
  disown_if_abandoned(self);
  tracer_sync_hooks();
  return Qnil;
}

VALUE define_native_sink(VALUE native) {
  VALUE klass = rb_define_class_under(native, "Sink", rb_cObject);
  rb_undef_alloc_func(klass);
  rb_define_const(klass, "DEADLINE", INT2FIX(DEADLINE / SECOND));
  rb_define_singleton_method(klass, "keeping_gvl", keep_gvl, 0);
  rb_define_method(klass, "attach", attach, 2);
  rb_define_method(klass, "checkpoint", checkpoint, 0);
  rb_define_method(klass, "detach", detach, 0);
  return klass;
}
