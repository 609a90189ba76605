#include "cruby/interrupts.h"

#include "cruby/threads.h"

enum source { SOURCE_NONE, SOURCE_SENT, SOURCE_TRAP, SOURCE_ABORTING_THREAD };

// Written once, at load. The objects are pinned.
static struct {
  ID source; // An instance variable of exceptions, which Ruby code cannot see since its name has no "@".
  VALUE hook;
  VALUE mutex;                        // Only the main thread locks it, and never for longer than a call.
  VALUE thread_aborts, threads_abort; // Ruby's own methods: a subclass's could do anything.
} interrupts;

static enum source source_of(VALUE error) {
  VALUE source = rb_attr_get(error, interrupts.source);
  return FIXNUM_P(source) ? (enum source)FIX2INT(source) : SOURCE_NONE;
}

static void mark(VALUE error, enum source source) {
  if (RB_OBJ_FROZEN(error) || source_of(error) == SOURCE_SENT) return;
  rb_ivar_set(error, interrupts.source, INT2FIX(source));
}

static bool on_main_thread(void) {
  return rb_thread_current() == rb_thread_main() && ractor_kind_of_caller() == RACTOR_MAIN;
}

static VALUE lock_and_unlock(VALUE mutex) {
  rb_mutex_unlock(rb_mutex_lock(mutex));
  return Qfalse;
}

static VALUE was_refused(VALUE unused, VALUE error) { return Qtrue; }

// Ruby's only sign of a trap handler is that it may not lock a Mutex. A free Mutex checks for no interrupts.
static bool in_trap_handler(void) {
  return RTEST(rb_rescue2(lock_and_unlock, interrupts.mutex, was_refused, Qnil, rb_eThreadError, (VALUE)0));
}

static bool aborts_on_exception(VALUE thread) {
  return RTEST(rb_method_call(0, NULL, interrupts.threads_abort)) ||
         RTEST(rb_funcall(interrupts.thread_aborts, rb_intern("bind_call"), 1, thread));
}

static void on_raise(VALUE hook, void *unused) {
  VALUE error = rb_tracearg_raised_exception(rb_tracearg_from_tracepoint(hook));
  if (on_main_thread()) {
    if (in_trap_handler()) mark(error, SOURCE_TRAP);
  } else if (aborts_on_exception(rb_thread_current())) {
    mark(error, SOURCE_ABORTING_THREAD);
  }
}

void interrupts_watch(void) {
  if (!RTEST(rb_tracepoint_enabled_p(interrupts.hook))) rb_tracepoint_enable(interrupts.hook);
}

void interrupts_mark(VALUE error) {
  if (rb_obj_is_kind_of(error, rb_eException)) mark(error, SOURCE_SENT);
}

// Trap handlers do not nest, so code that runs inside one can meet only its own failures.
bool interrupts_include(VALUE error) {
  switch (source_of(error)) {
    case SOURCE_SENT: return true;
    case SOURCE_TRAP: return on_main_thread() && !in_trap_handler();
    case SOURCE_ABORTING_THREAD: return on_main_thread();
    case SOURCE_NONE: break;
  }
  return false;
}

void interrupts_init(void) {
  VALUE name = ID2SYM(rb_intern("abort_on_exception"));
  interrupts.source = rb_intern("gvl_tracing_interrupt");
  interrupts.hook = pinned(rb_tracepoint_new(Qnil, RUBY_EVENT_RAISE, on_raise, NULL));
  interrupts.mutex = pinned(rb_mutex_new());
  interrupts.threads_abort = pinned(rb_obj_method(rb_cThread, name));
  interrupts.thread_aborts = pinned(rb_funcall(rb_cThread, rb_intern("instance_method"), 1, name));
}
