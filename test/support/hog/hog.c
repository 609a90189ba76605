// Work of exact length, in seconds of the thread's CPU time:
//
//   Hog.keep_gvl(seconds)               computes, and never checks for interrupts
//   Hog.keep_gvl_then_collect(seconds)  does that, and collects garbage before it returns
//   Hog.block(seconds)                  sleeps with the GVL, in seconds of wall time, less than one
//   Hog.block_then_call(seconds)        does that, and then calls another C method
//   Hog.interruptions                   how often a signal has interrupted such a sleep
//   Hog.release_gvl(seconds)            computes without the GVL
//   Hog.slow_down_gc(seconds, asleep)   makes the next collection compute for this long, and then sleep
#include <ruby.h>
#include <ruby/thread.h>
#include <time.h>

static struct { double computing, asleep; } next_gc;
static long interrupted_naps;

static double cpu_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void *compute(void *seconds) {
  double deadline = cpu_now() + *(double *)seconds;
  while (cpu_now() < deadline) continue;
  return NULL;
}

static VALUE keep_gvl(VALUE self, VALUE seconds) {
  compute(&(double){NUM2DBL(seconds)});
  return self;
}

static VALUE keep_gvl_then_collect(VALUE self, VALUE seconds) {
  keep_gvl(self, seconds);
  rb_gc();
  return self;
}

static void nap(double seconds) {
  struct timespec left = {.tv_nsec = (long)(seconds * 1e9)};
  while (left.tv_nsec && nanosleep(&left, &left) != 0) interrupted_naps++;
}

static VALUE block(VALUE self, VALUE seconds) {
  nap(NUM2DBL(seconds));
  return self;
}

static VALUE block_then_call(VALUE self, VALUE seconds) {
  return rb_funcall(block(self, seconds), rb_intern("interruptions"), 0);
}

static VALUE interruptions(VALUE self) { return LONG2NUM(interrupted_naps); }

static VALUE release_gvl(VALUE self, VALUE seconds) {
  rb_thread_call_without_gvl(compute, &(double){NUM2DBL(seconds)}, NULL, NULL);
  return self;
}

static void mark_slowly(void *unused) {
  compute(&next_gc.computing);
  nap(next_gc.asleep);
  next_gc.computing = next_gc.asleep = 0;
}

// `asleep` must be less than a second.
static VALUE slow_down_gc(VALUE self, VALUE seconds, VALUE asleep) {
  static const rb_data_type_t type = {"slow to mark", {.dmark = mark_slowly}};
  rb_iv_set(self, "slow_to_mark", rb_data_typed_object_wrap(0, &next_gc, &type));
  next_gc.computing = NUM2DBL(seconds);
  next_gc.asleep = NUM2DBL(asleep);
  return self;
}

RUBY_FUNC_EXPORTED void Init_hog(void);

void Init_hog(void) {
  VALUE hog = rb_define_module("Hog");
  rb_define_singleton_method(hog, "keep_gvl", keep_gvl, 1);
  rb_define_singleton_method(hog, "keep_gvl_then_collect", keep_gvl_then_collect, 1);
  rb_define_singleton_method(hog, "block", block, 1);
  rb_define_singleton_method(hog, "block_then_call", block_then_call, 1);
  rb_define_singleton_method(hog, "interruptions", interruptions, 0);
  rb_define_singleton_method(hog, "release_gvl", release_gvl, 1);
  rb_define_singleton_method(hog, "slow_down_gc", slow_down_gc, 2);
}
