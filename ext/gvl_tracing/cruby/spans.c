#include "cruby/spans.h"

#include "cruby/descheduling.h"
#include "cruby/locks.h"
#include "cruby/ruby_text.h"
#include "probes/usdt.h"

static struct {
  _Atomic uint64_t last_id;
  bool following_fibers;
  VALUE fiber_to_s; // Ruby's own, unbound: a subclass's could say or do anything.

  // Instance variables of fibers, which Ruby code cannot see since their names have no "@".
  ID parked;   // The outermost of the spans that open again when the fiber next runs.
  ID resuming; // True while the fiber waits for one that it resumed, if any span was open then.
} spans;

bool spans_are_wanted(void) {
  return tracer_is_armed() || (tracer_hooks_active() && (tracer_needs(FEATURE_THREADS) || probes_watch_spans()));
}

uint64_t spans_last_id(void) { return spans.last_id; }

static NEVER_INLINE void record_named(struct traced_thread *thread, enum record_type type, unsigned detail, uint64_t id,
                                      struct text name, struct text attributes) {
  if (!tracer_is_armed()) return;

  // No more of the stack than is needed, since a fiber keeps every page that it has touched.
  struct named_payload head = {id, name.size};
  size_t size = sizeof head + name.size + attributes.size;
  char *payload = ALLOCA_N(char, size);
  memcpy(payload, &head, sizeof head);
  if (name.size) memcpy(payload + sizeof head, name.bytes, name.size);
  if (attributes.size) memcpy(payload + sizeof head + name.size, attributes.bytes, attributes.size);
  locks_test_sleepers(thread);
  uint64_t now = cycles_now();
  descheduling_check(thread, now);
  tracer_record_payload(thread, type, detail, now, (struct text){payload, size});
}

static struct text name_of(const struct live_span *span) { return ruby_text_bytes(span->name); }

static struct totals read_counters(struct traced_thread *thread) {
  struct thread_counters *counters = &thread->counters;
  if (!live_counters_is_open(&tracer.live_counters)) return (struct totals){0};

  if (thread->holding)
    live_counters_update_totals(&tracer.live_counters, counters, thread->ractor_kind == RACTOR_MAIN, cycles_now());
  return (struct totals){counters->held - counters->gc, counters->waited, counters->caused, counters->gc};
}

// `sign` is -1 at the start of a stretch, and +1 at its end.
static struct span_waits waits_plus(struct live_span *span, const struct traced_thread *thread, int64_t sign) {
  span->has_locks &= tracer_is_armed() && thread->ractor_kind == RACTOR_MAIN;
  span->has_gc &= tracer_needs(FEATURE_GC);
  return (struct span_waits){
      span->waits.gvl + sign * thread->counters.waited, span->waits.lock + sign * thread->lock_waits.lock,
      span->waits.pool + sign * thread->lock_waits.pool, span->waits.gc + sign * thread->counters.gc};
}

static void link_to(struct live_span *span, struct live_span *next) {
  span->next = next;
  if (next) RB_OBJ_WRITTEN(span->self, Qundef, next->self);
}

static void push(struct traced_thread *thread, struct live_span *span, struct text attributes) {
  span->status = SPAN_IS_OPEN;
  span->tid = thread->tid; // Each time, since a paused span can outlast a recording, and so its thread's slot.
  span->slot = thread->slot;
  span->depth = thread->span ? thread->span->depth + 1 : 1;
  span->counters_at_open = read_counters(thread);
  span->waits = waits_plus(span, thread, -1);
  link_to(span, thread->span);
  thread->span = span;
  record_named(thread, RECORD_SPAN_OPEN, 0, span->id, name_of(span), attributes);
}

static struct live_span *pop(struct traced_thread *thread) {
  struct live_span *span = thread->span;
  totals_add_growth(&span->totals, span->counters_at_open, read_counters(thread));
  span->waits = waits_plus(span, thread, +1);
  thread->span = span->next;
  span->next = NULL;
  return span;
}

// Pauses the innermost span, and returns it as the new head of `paused`.
static struct live_span *pause_innermost(struct traced_thread *thread, struct live_span *paused) {
  struct live_span *span = pop(thread);
  span->status = SPAN_IS_PAUSED;
  link_to(span, paused);
  record_named(thread, RECORD_SPAN_CLOSE, SPAN_PAUSED, span->id, (struct text){0}, (struct text){0});
  return span;
}

static struct live_span *pause_inside(struct traced_thread *thread, const struct live_span *outer) {
  struct live_span *paused = NULL;
  while (thread->span != outer) paused = pause_innermost(thread, paused);
  return paused;
}

static void resume(struct traced_thread *thread, struct live_span *paused) {
  for (struct live_span *span = paused, *inner; span; span = inner) {
    inner = span->next;
    span->next = NULL;
    if (span->status == SPAN_IS_PAUSED) push(thread, span, (struct text){0});
  }
}

// NULL when the slot has changed hands or been cleared.
static struct traced_thread *owner_of(const struct live_span *span) {
  struct traced_thread *thread = thread_in_slot(span->slot);
  if (thread->tid != span->tid) return NULL;
  if (span->status == SPAN_IS_PAUSED) return thread;

  const struct live_span *open = thread->span;
  while (open && open != span) open = open->next;
  return open ? thread : NULL;
}

// Ruby tells a resume from a yield or a transfer only in this text.
static bool is_resuming_another(VALUE fiber) {
  VALUE description = rb_funcall(spans.fiber_to_s, rb_intern("bind_call"), 1, fiber);
  struct text ending = TEXT(" by resuming)>");
  size_t size = RB_TYPE_P(description, T_STRING) ? (size_t)RSTRING_LEN(description) : 0;
  return size >= ending.size && memcmp(RSTRING_PTR(description) + size - ending.size, ending.bytes, ending.size) == 0;
}

// Pauses the spans of `fiber` and, with `resumers_too`, all those under them.
static void park(struct traced_thread *thread, VALUE fiber, bool resumers_too) {
  struct live_span *paused = NULL;
  while (thread->span && (resumers_too || thread->span->fiber == fiber)) {
    paused = pause_innermost(thread, paused);
    if (paused->fiber == fiber) paused->fiber = Qnil; // Or whoever keeps the span would keep an abandoned fiber.
  }
  if (paused && !RB_OBJ_FROZEN(fiber)) rb_ivar_set(fiber, spans.parked, paused->self);
}

// Returns the variable's value, and clears it.
static VALUE take_variable(VALUE fiber, ID name) {
  VALUE value = RB_OBJ_FROZEN(fiber) ? Qnil : rb_attr_get(fiber, name);
  if (!NIL_P(value)) rb_ivar_set(fiber, name, Qnil);
  return value;
}

static void unpark(struct traced_thread *thread, VALUE fiber) {
  VALUE paused = take_variable(fiber, spans.parked);
  if (NIL_P(paused)) return;

  for (struct live_span *span = RTYPEDDATA_DATA(paused); span; span = span->next) {
    if (span->status == SPAN_IS_PAUSED && NIL_P(span->fiber)) RB_OBJ_WRITE(span->self, &span->fiber, fiber);
  }
  resume(thread, RTYPEDDATA_DATA(paused));
  RB_GC_GUARD(paused);
}

// A fiber that transfers takes the spans of its resumers with it: they cannot run again until it does, if it ever does.
// `to_resumer` tells a yield, or the fiber's end, from a transfer.
static void leave_fiber(VALUE left, bool to_resumer) {
  if (is_resuming_another(left)) {
    if (!RB_OBJ_FROZEN(left)) rb_ivar_set(left, spans.resuming, Qtrue);
    return;
  }
  struct traced_thread *thread = holder_confirm(); // That call may have let another thread turn the hooks off.
  if (thread) park(thread, left, !to_resumer);
}

static void on_fiber_switch(rb_event_flag_t event, VALUE data, VALUE self, ID method, VALUE klass) {
  VALUE running = rb_fiber_current();
  bool was_resuming = RTEST(take_variable(running, spans.resuming)) || RB_OBJ_FROZEN(running);
  struct traced_thread *thread = holder_confirm();
  if (!thread) return;

  VALUE left = thread->span ? thread->fiber : running;
  thread->fiber = running;
  thread->fiber_since = 0;
  if (left != running) {
    leave_fiber(left, was_resuming);
    thread = holder_confirm();
  }
  if (thread) unpark(thread, running);
}

void spans_follow_fibers(void) {
  if (spans.following_fibers) return;
  rb_add_event_hook(on_fiber_switch, RUBY_EVENT_FIBER_SWITCH, Qnil);
  spans.following_fibers = true;
}

void spans_stop_following_fibers(void) {
  if (!spans.following_fibers) return;
  rb_remove_event_hook(on_fiber_switch);
  spans.following_fibers = false;

  // From now on a fiber could be abandoned unseen, and its open spans would keep it alive.
  for (uint32_t slot = 1; slot < thread_slot_limit(); slot++) {
    struct traced_thread *thread = thread_in_slot(slot);
    if (thread->ractor_kind == RACTOR_MAIN) thread->span = NULL;
  }
}

void span_open(struct live_span *span, struct text attributes) {
  VALUE fiber = rb_fiber_current();
  struct traced_thread *thread = holder_confirm();
  if (!thread || (thread->span && thread->span->depth >= SPAN_MAX_DEPTH)) return;
  if (thread->ractor_kind == RACTOR_MAIN) spans_follow_fibers();
  spans_restate_after_loss(thread);

  thread->fiber = fiber;
  RB_OBJ_WRITE(span->self, &span->fiber, fiber);
  span->id = ++spans.last_id;
  span->has_waits = span->has_locks = span->has_gc = true;
  if (live_counters_is_open(&tracer.live_counters)) span->began = cycles_now();
  PROBE(span_begin, thread->tid, name_of(span));
  push(thread, span, attributes);
}

bool span_close(struct live_span *span, struct text late_attributes) {
  const struct traced_thread *caller = holder_confirm();
  bool was_open = span->status == SPAN_IS_OPEN;
  struct traced_thread *thread = was_open || span->status == SPAN_IS_PAUSED ? owner_of(span) : NULL;
  span->status = SPAN_IS_CLOSED;
  span->fiber = Qnil;
  if (was_open && !thread) span->next = NULL;
  span->has_waits &= !was_open || thread;
  if (!thread) return false;

  PROBE(span_end, thread->tid, name_of(span));
  struct live_span *inner = was_open ? pause_inside(thread, span) : NULL;
  if (was_open) pop(thread);
  if (live_counters_is_open(&tracer.live_counters)) span->ended = cycles_now();
  record_named(thread, RECORD_SPAN_CLOSE, span->raised ? SPAN_RAISED : SPAN_RETURNED, span->id,
               was_open ? (struct text){0} : name_of(span), late_attributes);
  resume(thread, inner);
  if (thread == caller) spans_restate_after_loss(thread);
  return tracer_hooks_active();
}

// Perfetto shows the name that a slice opened with, so the span opens again under its new one.
void span_note_renamed(struct live_span *span) {
  holder_confirm();
  struct traced_thread *thread = span->status == SPAN_IS_OPEN ? owner_of(span) : NULL;
  if (thread) resume(thread, pause_inside(thread, span->next));
}

void span_record_attributes(struct live_span *span, struct text attributes) {
  holder_confirm();
  struct traced_thread *thread = span->status == SPAN_IS_OPEN ? owner_of(span) : NULL;
  if (!thread) return;

  struct live_span *inner = pause_inside(thread, span);
  push(thread, pause_innermost(thread, NULL), attributes);
  resume(thread, inner);
}

bool span_read_totals(const struct live_span *span, struct totals *totals) {
  struct traced_thread *thread = holder_confirm();
  if (!thread || span->status != SPAN_IS_OPEN || owner_of(span) != thread) return false;

  *totals = span->totals;
  totals_add_growth(totals, span->counters_at_open, read_counters(thread));
  return span->began && live_counters_is_open(&tracer.live_counters);
}

bool span_read_waits(struct live_span *span, struct span_waits *waits) {
  *waits = span->waits;
  if (span->status != SPAN_IS_OPEN) return span->has_waits;

  const struct traced_thread *thread = holder_confirm();
  if (!thread || owner_of(span) != thread) return false;
  *waits = waits_plus(span, thread, +1);
  return true;
}

void spans_record_mark(struct text name, struct text attributes) {
  struct traced_thread *thread = holder_confirm();
  if (thread) record_named(thread, RECORD_MARK, 0, 0, name, attributes);
}

void spans_reopen(struct traced_thread *thread) { resume(thread, pause_inside(thread, NULL)); }

void spans_restate_after_loss(struct traced_thread *thread) {
  unsigned gaps = tracer.recorder.gaps;
  if (thread->gaps_seen == gaps) return;
  thread->gaps_seen = gaps;
  spans_reopen(thread);
}

// Inactive hooks, as in a forked child, do not free the slot of a thread that is gone. Its spans are dropped here.
static void mark_open_spans(void *unused) {
  for (uint32_t slot = 1; slot < thread_slot_limit(); slot++) {
    struct traced_thread *thread = thread_in_slot(slot);
    if (!tracer_hooks_active()) thread->span = NULL;

    const struct live_span *span = thread->span; // Read once: on 3.2 an ending thread clears it without the GVL.
    if (!span) continue;
    rb_gc_mark(span->self);
    rb_gc_mark(thread->fiber);
  }
}

void spans_init(void) {
  static const rb_data_type_t type = {"GvlTracing open spans", {.dmark = mark_open_spans}};
  pinned(rb_data_typed_object_wrap(0, &spans, &type));
  spans.parked = rb_intern("gvl_tracing_paused_spans");
  spans.resuming = rb_intern("gvl_tracing_resuming");
  spans.fiber_to_s = rb_funcall(rb_path2class("Fiber"), rb_intern("instance_method"), 1, ID2SYM(rb_intern("to_s")));
  pinned(spans.fiber_to_s);
}
