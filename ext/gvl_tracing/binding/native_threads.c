// The thread snapshot of threads that were there before the hooks, and threads' names.
#include "binding/native.h"

#include "cruby/holder.h"
#include "cruby/ractor_start_guard.h"
#include "cruby/ruby_text.h"
#include "cruby/spans.h"
#include "cruby/thread_hooks.h"

static VALUE set_namer(VALUE self, VALUE namer) {
  thread_hooks_set_namer(namer);
  return namer;
}

// Changes whenever the GVL changes hands.
static VALUE current_hold(VALUE self) {
  holder_confirm();
  return ULL2NUM(holder_current());
}

// `hold` is current_hold from before the thread was looked at. If it has changed, the thread may have run or ended
// since, so this does nothing, and returns false.
static VALUE register_thread(VALUE self, VALUE object, VALUE state_name, VALUE os_thread_id, VALUE hold) {
  char room[TEXT_LIMIT];
  enum state state = (enum state)enum_index(state_names, STATE_COUNT, ruby_text_copy(room, sizeof room, state_name));
  uint32_t native = NIL_P(os_thread_id) ? 0 : (uint32_t)NUM2ULL(os_thread_id);
  if (NUM2ULL(hold) != holder_current()) return Qfalse;

  struct traced_thread *thread = tracer_hooks_active() ? thread_adopt(object, native) : NULL;
  if (!thread) return Qtrue;

  uint64_t now = cycles_now();
  if (thread->holding) {
    holder_arrive(thread, now);
    tracer_record(thread, RECORD_HOLDING, 0, now);
  } else {
    if (state == STATE_WANTS_GVL) live_counters_begin_wait(&tracer.live_counters, &thread->counters, true, now);
    tracer_record(thread, RECORD_GUESS, state, now);
  }
  spans_reopen(thread);
  return Qtrue;
}

static VALUE end_snapshot(VALUE self, VALUE other_ractors) {
  threads_end_snapshot(RTEST(other_ractors));
  ractor_start_guard_reconsider();
  return Qnil;
}

static VALUE recording(VALUE self) { return tracer_is_armed() ? Qtrue : Qfalse; }

static VALUE name_thread(VALUE self, VALUE object, VALUE name) {
  char room[TEXT_LIMIT];
  struct text text = ruby_text_copy(room, sizeof room, name);
  if (!tracer_is_armed()) return Qnil;

  const struct traced_thread *thread = object == rb_thread_current() ? holder_confirm() : thread_search(object);
  if (thread) tracer_record_lifecycle(thread, RECORD_NAME, cycles_now(), text);
  return Qnil;
}

// Keeps a thread's waiting out of all figures. Returns false if the hooks have not met the thread yet.
static VALUE mark_own_thread(VALUE self, VALUE object, VALUE os_thread_id) {
  struct traced_thread *thread = thread_search(object);
  if (!thread && !NIL_P(os_thread_id)) thread = thread_search_by_os_thread_id((uint32_t)NUM2ULL(os_thread_id));
  if (!thread) return Qfalse;

  uint64_t now = cycles_now();
  thread->counters.own = true;
  live_counters_uncount_wait(&tracer.live_counters, &thread->counters, now);
  tracer_record_lifecycle(thread, RECORD_OWN, now, (struct text){0});
  return Qtrue;
}

void define_native_threads(VALUE native) {
  rb_define_singleton_method(native, "namer=", set_namer, 1);
  rb_define_singleton_method(native, "current_hold", current_hold, 0);
  rb_define_singleton_method(native, "register_thread", register_thread, 4);
  rb_define_singleton_method(native, "end_snapshot", end_snapshot, 1);
  rb_define_singleton_method(native, "mark_own_thread", mark_own_thread, 2);

  rb_ext_ractor_safe(true);
  rb_define_singleton_method(native, "recording?", recording, 0);
  rb_define_singleton_method(native, "name_thread", name_thread, 2);
  rb_ext_ractor_safe(false);
}
