#include "cruby/hooks/reasons.h"

#include <ruby/ractor.h>

#include "cruby/threads.h"

enum { MAX_RULES = 64 };

// A method that waits. A rule without a name covers all of the owner's methods, and one without an owner any class's.
struct rule {
  VALUE owner;
  ID name;
  enum reason reason;
};

// Written once, at load. The classes are pinned.
static struct {
  struct rule list[MAX_RULES];
  size_t count;
  VALUE io_singleton, ractor_singleton;
} rules;

static void add_rule(VALUE owner, const char *name, enum reason reason) {
  if (rules.count == MAX_RULES) return;
  rules.list[rules.count++] = (struct rule){owner ? pinned(owner) : 0, name ? rb_intern(name) : 0, reason};
}

static void add_function_rule(VALUE module, const char *name, enum reason reason) {
  add_rule(module, name, reason);
  add_rule(rb_singleton_class(module), name, reason);
}

static VALUE thread_class(const char *name) { return rb_const_get(rb_cThread, rb_intern(name)); }

void reasons_init(void) {
  rules.io_singleton = pinned(rb_singleton_class(rb_cIO));
  rules.ractor_singleton = pinned(rb_singleton_class(rb_cRactor));

  add_function_rule(rb_mKernel, "sleep", REASON_SLEEP);
  add_rule(thread_class("Queue"), NULL, REASON_QUEUE);
  add_rule(thread_class("SizedQueue"), NULL, REASON_QUEUE);
  add_rule(thread_class("ConditionVariable"), "wait", REASON_CONDITION);
  add_rule(thread_class("Mutex"), "sleep", REASON_CONDITION); // ConditionVariable#wait may wait in this.
  add_rule(thread_class("Mutex"), "lock", REASON_MUTEX);
  add_function_rule(rb_mKernel, "require", REASON_MUTEX);
  add_function_rule(rb_mKernel, "require_relative", REASON_MUTEX);
  add_rule(rb_cThread, "join", REASON_JOIN);
  add_rule(rb_cThread, "value", REASON_JOIN);
  add_rule(rb_singleton_class(rb_cThread), "pass", REASON_PASSED);
  add_function_rule(rb_mKernel, "select", REASON_IO);
  add_function_rule(rb_mKernel, "open", REASON_IO);
  add_function_rule(rb_mKernel, "system", REASON_PROCESS);
  add_function_rule(rb_mKernel, "`", REASON_PROCESS);
  static const char *const process_waits[] = {"wait", "wait2", "waitall", "waitpid", "waitpid2", "spawn"};
  for (size_t i = 0; i < sizeof process_waits / sizeof *process_waits; i++) {
    add_function_rule(rb_mProcess, process_waits[i], REASON_PROCESS);
  }
  add_function_rule(rb_cDir, NULL, REASON_IO);
  add_function_rule(rb_cRactor, NULL, REASON_RACTOR);
  if (RACTORS_HAVE_PORTS) add_rule(rb_const_get_at(rb_cRactor, rb_intern("Port")), NULL, REASON_RACTOR);

  // Monitor may not be loaded yet, so these go by name. The first is also Mutex's.
  add_rule(0, "synchronize", REASON_MUTEX);
  add_rule(0, "mon_synchronize", REASON_MUTEX);
  add_rule(0, "enter", REASON_MUTEX);
  add_rule(0, "mon_enter", REASON_MUTEX);
}

static NEVER_INLINE enum reason reason_by_rule(VALUE owner, ID name) {
  for (const struct rule *rule = rules.list; rule < rules.list + rules.count; rule++) {
    if ((!rule->owner || rule->owner == owner) && (!rule->name || rule->name == name)) return rule->reason;
  }
  bool is_io = RB_TYPE_P(owner, T_CLASS) &&
               (RTEST(rb_class_inherited_p(owner, rb_cIO)) || RTEST(rb_class_inherited_p(owner, rules.io_singleton)));
  return is_io ? REASON_IO : REASON_NONE;
}

static FORCE_INLINE enum reason reason_for_method(VALUE owner, ID name) {
  return owner == rb_cIO ? REASON_IO : reason_by_rule(owner, name);
}

static FORCE_INLINE bool stack_is_readable(bool in_vm) {
  // Another Ractor's GC may be moving the frames' objects.
  if (GC_OVERLAPS_THREAD_HOOKS && threads_seen_other_ractor() && rb_during_gc()) return false;

  // A dying thread has no stack left, and asking for its method crashes. It is never in a blocking region.
  VALUE top;
  return !in_vm || rb_profile_frames(0, 1, &top, NULL) > 0;
}

enum reason reason_for_suspension(bool in_vm) {
  ID name;
  VALUE owner;
  enum reason reason = REASON_NONE;
  if (stack_is_readable(in_vm) && rb_frame_method_id_and_class(&name, &owner)) reason = reason_for_method(owner, name);
  return (reason == REASON_NONE || reason == REASON_MUTEX) && !in_vm ? REASON_C_CALL : reason;
}

bool caller_is_creating_ractor(void) {
  VALUE owner;
  return stack_is_readable(true) && rb_frame_method_id_and_class(NULL, &owner) && owner == rules.ractor_singleton;
}
