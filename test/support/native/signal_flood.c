// SignalFlood.start sends the sampler's signal to the calling thread far more often than a CPU timer can.
// SignalFlood.load(path, seconds) loads a library, computes in its `work`, and unloads it, over and over.
#include <dlfcn.h>
#include <pthread.h>
#include <ruby.h>
#include <signal.h>
#include <time.h>

static pthread_t target, sender;
static _Atomic int flooding;

static void *send_signals(void *unused) {
  for (; flooding; nanosleep(&(struct timespec){.tv_nsec = 40000}, NULL)) pthread_kill(target, SIGRTMAX - 1);
  return NULL;
}

static VALUE start(VALUE self) {
  target = pthread_self();
  flooding = 1;
  pthread_create(&sender, NULL, send_signals, NULL);
  return self;
}

static VALUE stop(VALUE self) {
  flooding = 0;
  pthread_join(sender, NULL);
  return self;
}

static double cpu_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static VALUE load(VALUE self, VALUE path, VALUE seconds) {
  for (double until = cpu_now() + NUM2DBL(seconds); cpu_now() < until;) {
    void *library = dlopen(StringValueCStr(path), RTLD_NOW);
    if (!library) rb_raise(rb_eLoadError, "%s", dlerror());
    ((void (*)(void))dlsym(library, "work"))();
    dlclose(library);
  }
  return self;
}

void Init_signal_flood(void);

void Init_signal_flood(void) {
  VALUE flood = rb_define_module("SignalFlood");
  rb_define_singleton_method(flood, "start", start, 0);
  rb_define_singleton_method(flood, "stop", stop, 0);
  rb_define_singleton_method(flood, "load", load, 2);
}
