// Hog.keep_gvl(seconds): a C call that computes for just that much CPU time, and never checks for interrupts.
#include <ruby.h>
#include <time.h>

static double cpu_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static VALUE keep_gvl(VALUE self, VALUE seconds) {
  double deadline = cpu_now() + NUM2DBL(seconds);
  while (cpu_now() < deadline) continue;
  return self;
}

RUBY_FUNC_EXPORTED void Init_hog(void);
void Init_hog(void) { rb_define_singleton_method(rb_define_module("Hog"), "keep_gvl", keep_gvl, 1); }
