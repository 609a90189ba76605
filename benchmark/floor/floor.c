/*
 * The floor: the least that any tracer of the GVL can cost. It subscribes to every thread event,
 * reads the clock, and keeps nothing.
 */
#include <ruby.h>
#include <ruby/thread.h>
#include <time.h>

static rb_internal_thread_event_hook_t *hook;

static void read_clock(rb_event_flag_t event, const rb_internal_thread_event_data_t *data, void *user_data) {
  (void)event, (void)data, (void)user_data;
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
}

static VALUE floor_start(VALUE self) {
  if (!hook) hook = rb_internal_thread_add_event_hook(read_clock, RUBY_INTERNAL_THREAD_EVENT_MASK, NULL);
  return self;
}

static void do_nothing(rb_event_flag_t event, const rb_internal_thread_event_data_t *data, void *user_data) {}

static VALUE floor_start_empty(VALUE self) {
  if (!hook) hook = rb_internal_thread_add_event_hook(do_nothing, RUBY_INTERNAL_THREAD_EVENT_MASK, NULL);
  return self;
}

static VALUE floor_stop(VALUE self) {
  if (hook) rb_internal_thread_remove_event_hook(hook);
  hook = NULL;
  return self;
}

RUBY_FUNC_EXPORTED void Init_floor(void);

void Init_floor(void) {
  VALUE module = rb_define_module("Floor");
  rb_define_singleton_method(module, "start", floor_start, 0);
  rb_define_singleton_method(module, "start_empty", floor_start_empty, 0);
  rb_define_singleton_method(module, "stop", floor_stop, 0);
}
