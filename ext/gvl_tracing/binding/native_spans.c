// GvlTracing::Span, and the calls that open and close one. They are in C so that an interrupt cannot come between
// opening a span and ensuring that it closes.
#include "binding/native.h"

#include <ruby/ractor.h>

#include "binding/ruby_values.h"
#include "cruby/spans.h"

static struct {
  VALUE span_class, idle_span; // Pinned, and shared by all Ractors.
  VALUE decorator;             // A module whose `add_to` adds to a span's attributes. Set once, at load.
  ID decorator_needs;          // A top-level constant. While it is undefined, spans save the call of `add_to`.

  // The main Ractor's.
  VALUE publisher;
  struct cycle_scale scale;
} binding;

static void mark_span(void *pointer) {
  const struct live_span *span = pointer;
  rb_gc_mark(span->self);
  rb_gc_mark(span->fiber);
  rb_gc_mark(span->name);
  rb_gc_mark(span->attributes);
  rb_gc_mark(span->late_attributes);
  if (span->next) rb_gc_mark(span->next->self);
}

static const rb_data_type_t span_type = {"GvlTracing span",
                                         {.dmark = mark_span, .dfree = RUBY_TYPED_DEFAULT_FREE},
                                         .flags = RUBY_TYPED_FREE_IMMEDIATELY | RUBY_TYPED_WB_PROTECTED |
                                                  RUBY_TYPED_FROZEN_SHAREABLE};

static struct live_span *span_of(VALUE self) { return rb_check_typeddata(self, &span_type); }

static void check_name(VALUE name) {
  if (RB_TYPE_P(name, T_STRING) || RB_SYMBOL_P(name)) return;
  rb_raise(rb_eTypeError, "a name must be a String or a Symbol, not %" PRIsVALUE, rb_obj_class(name));
}

// Arguments are checked whether or not anything records, so that turning tracing on never brings a new error.
static VALUE spans_wanted(VALUE self, VALUE name, VALUE attributes) {
  check_name(name);
  if (!NIL_P(attributes) && !RB_TYPE_P(attributes, T_HASH)) {
    rb_raise(rb_eTypeError, "attributes must be a Hash, not %" PRIsVALUE, rb_obj_class(attributes));
  }
  return spans_are_wanted() ? Qtrue : Qfalse;
}

static VALUE new_span(VALUE name, VALUE attributes) {
  struct live_span *span;
  VALUE self = TypedData_Make_Struct(binding.span_class, struct live_span, &span_type, span);
  *span = (struct live_span){.self = self, .fiber = Qnil, .name = Qnil, .attributes = Qnil, .late_attributes = Qnil};
  RB_OBJ_WRITE(self, &span->name, name);
  RB_OBJ_WRITE(self, &span->attributes, attributes);
  return self;
}

// Out of line, so that its locals are off the stack while the block runs.
static NEVER_INLINE VALUE open_span(VALUE self, VALUE name, VALUE attributes) {
  VALUE span = new_span(ruby_text_frozen(name), attributes);
  VALUE packed = ruby_text_packed_attributes(attributes);
  span_open(span_of(span), ruby_text_bytes(packed));
  RB_GC_GUARD(packed);
  return span;
}

static void finish(struct live_span *span, struct text late_attributes) {
  bool whole = span_close(span, late_attributes);
  if (!whole || !span->began || !span->ended || ractor_kind_of_caller() != RACTOR_MAIN || !binding.publisher) return;

  cycle_scale_update(&binding.scale);
  span->nanoseconds_per_cycle = binding.scale.nanoseconds_per_cycle;
  rb_funcall(binding.publisher, rb_intern("publish"), 2, span->self, ULL2NUM(span->id));
}

static VALUE finish_with_attributes(VALUE self) {
  VALUE packed = ruby_text_packed_attributes(span_of(self)->late_attributes);
  finish(span_of(self), ruby_text_bytes(packed));
  RB_GC_GUARD(packed);
  return Qnil;
}

static VALUE finish_without(VALUE self) {
  finish(span_of(self), (struct text){0});
  return Qnil;
}

// It may be repeated. An attribute's `to_s` can be interrupted, and the span then closes without its late attributes.
static VALUE close_span(VALUE native, VALUE self, VALUE raised) {
  struct live_span *span = span_of(self);
  bool is_idle_span = NIL_P(span->name);
  if (span->status == SPAN_IS_CLOSED || is_idle_span) return Qnil;

  span->raised = RTEST(raised);
  return NIL_P(span->late_attributes) ? finish_without(self)
                                      : rb_ensure(finish_with_attributes, self, finish_without, self);
}

static VALUE record_span_attributes(VALUE native, VALUE self) {
  char room[ATTRIBUTES_LIMIT];
  span_record_attributes(span_of(self), ruby_text_pack_attributes(room, span_of(self)->late_attributes));
  return Qnil;
}

struct call {
  VALUE span;
  bool returned;
};

static VALUE yield_span(VALUE argument) {
  struct call *call = (struct call *)argument;
  VALUE value = rb_yield(call->span);
  call->returned = true;
  return value;
}

// For `break`, `throw` and Thread#kill, the error is nil here.
static VALUE close_after_block(VALUE argument) {
  const struct call *call = (const struct call *)argument;
  return close_span(Qnil, call->span, !call->returned && !NIL_P(rb_errinfo()) ? Qtrue : Qfalse);
}

// Out of line, so that its caller has no local in memory, and can leave the stack by a tail call.
static NEVER_INLINE VALUE yield_and_close(VALUE span) {
  struct call call = {span};
  return rb_ensure(yield_span, (VALUE)&call, close_after_block, (VALUE)&call);
}

static NEVER_INLINE VALUE attributes_among(int argc, const VALUE *argv) {
  rb_check_arity(rb_keyword_given_p() ? argc - 1 : argc, 1, 1);
  ID keyword = rb_intern("attributes");
  VALUE attributes = rb_hash_lookup2(argv[1], ID2SYM(keyword), Qundef);
  if (attributes != Qundef && RHASH_SIZE(argv[1]) == 1) return attributes;

  rb_get_kwargs(rb_hash_dup(argv[1]), &keyword, 0, 1, &attributes); // It names the unknown ones.
  return Qnil;
}

static VALUE decorate_spans(VALUE native, VALUE decorator, VALUE constant) {
  binding.decorator_needs = rb_to_id(constant);
  return binding.decorator = pinned(decorator);
}

static VALUE decorated(VALUE attributes) {
  if (!binding.decorator || !rb_const_defined_at(rb_cObject, binding.decorator_needs)) return attributes;
  return rb_funcall(binding.decorator, rb_intern("add_to"), 1, attributes);
}

// GvlTracing.span. A Ruby method with a keyword and a block costs twice as much while nothing records.
static VALUE span_around_block(int argc, VALUE *argv, VALUE module) {
  VALUE attributes = argc == 1 ? Qnil : attributes_among(argc, argv);
  if (!RTEST(spans_wanted(module, argv[0], attributes))) return rb_yield(binding.idle_span);

  rb_need_block();
  VALUE span = open_span(module, argv[0], decorated(attributes));
  // Beyond the depth limit there is nothing to close, so a deep recursion takes no more stack than it does untraced.
  return span_of(span)->status == SPAN_IS_UNRECORDED ? rb_yield(span) : yield_and_close(span);
}

static VALUE record_mark(VALUE self, VALUE name, VALUE attributes) {
  VALUE text = ruby_text_frozen(name);
  VALUE packed = ruby_text_packed_attributes(attributes);
  spans_record_mark(ruby_text_bytes(text), ruby_text_bytes(packed));
  RB_GC_GUARD(text);
  RB_GC_GUARD(packed);
  return Qnil;
}

static void start_scale(void) {
  if (binding.scale.nanoseconds_per_cycle > 0) return;
  cycles_choose_source();
  cycle_scale_init(&binding.scale);
}

static VALUE set_publisher(VALUE self, VALUE publisher) {
  start_scale();
  if (!binding.publisher) binding.publisher = pinned(publisher);
  return publisher;
}

static VALUE last_span_id(VALUE self) { return ULL2NUM(spans_last_id()); }

static VALUE in_seconds(int64_t cycles, double nanoseconds_per_cycle) {
  return DBL2NUM(cycles > 0 ? (double)cycles * nanoseconds_per_cycle / SECOND : 0.0);
}

static VALUE span_totals(VALUE native, VALUE self) {
  struct totals totals;
  if (!binding.publisher || !span_read_totals(span_of(self), &totals)) return Qnil;

  cycle_scale_update(&binding.scale);
  double scale = binding.scale.nanoseconds_per_cycle;
  return HASH(FIELD(running, in_seconds(totals.running, scale)), FIELD(waited, in_seconds(totals.waited, scale)),
              FIELD(caused, in_seconds(totals.caused, scale)), FIELD(gc, in_seconds(totals.gc, scale)));
}

static VALUE span_waits(VALUE native, VALUE self) {
  struct live_span *span = span_of(self);
  struct span_waits waits;
  if (!span_read_waits(span, &waits)) return Qnil;

  start_scale();
  cycle_scale_update(&binding.scale);
  double scale = binding.scale.nanoseconds_per_cycle;
  return HASH(FIELD(gvl, in_seconds(waits.gvl, scale)),
              FIELD(lock, span->has_locks ? in_seconds(waits.lock, scale) : Qnil),
              FIELD(pool, span->has_locks ? in_seconds(waits.pool, scale) : Qnil),
              FIELD(gc, span->has_gc ? in_seconds(waits.gc, scale) : Qnil));
}

// ---- Methods of GvlTracing::Span, which lib/gvl_tracing/runtime/span.rb documents.

static bool can_change(VALUE self) { return !RB_OBJ_FROZEN(self) && span_of(self)->status != SPAN_IS_CLOSED; }

static VALUE span_name(VALUE self) { return span_of(self)->name; }

static VALUE span_set_name(VALUE self, VALUE name) {
  check_name(name);
  if (!can_change(self)) return name;

  struct live_span *span = span_of(self);
  VALUE text = ruby_text_frozen(name);
  if (RTEST(rb_str_equal(text, span->name))) return name;
  RB_OBJ_WRITE(self, &span->name, text);
  span_note_renamed(span);
  return name;
}

static VALUE span_set_attribute(VALUE self, VALUE key, VALUE value) {
  if (!can_change(self)) return value;

  struct live_span *span = span_of(self);
  if (NIL_P(span->late_attributes)) RB_OBJ_WRITE(self, &span->late_attributes, rb_hash_new());
  return rb_hash_aset(span->late_attributes, key, value);
}

static VALUE span_attributes(VALUE self) {
  const struct live_span *span = span_of(self);
  VALUE all = NIL_P(span->attributes) ? rb_hash_new() : rb_hash_dup(span->attributes);
  return NIL_P(span->late_attributes) ? all : rb_hash_update_by(all, span->late_attributes, NULL);
}

static VALUE span_raised(VALUE self) { return span_of(self)->raised ? Qtrue : Qfalse; }

static VALUE seconds(VALUE self, int64_t cycles) {
  double scale = span_of(self)->nanoseconds_per_cycle;
  return scale > 0 ? in_seconds(cycles, scale) : Qnil;
}

static VALUE span_duration(VALUE self) { return seconds(self, (int64_t)(span_of(self)->ended - span_of(self)->began)); }
static VALUE span_running(VALUE self) { return seconds(self, span_of(self)->totals.running); }
static VALUE span_waited(VALUE self) { return seconds(self, span_of(self)->totals.waited); }
static VALUE span_caused(VALUE self) { return seconds(self, span_of(self)->totals.caused); }
static VALUE span_gc(VALUE self) { return seconds(self, span_of(self)->totals.gc); }

static void define_span_class(VALUE module) {
  VALUE klass = binding.span_class = pinned(rb_define_class_under(module, "Span", rb_cObject));
  rb_undef_alloc_func(klass);
  rb_define_method(klass, "name", span_name, 0);
  rb_define_method(klass, "name=", span_set_name, 1);
  rb_define_method(klass, "[]=", span_set_attribute, 2);
  rb_define_method(klass, "attributes", span_attributes, 0);
  rb_define_method(klass, "raised?", span_raised, 0);
  rb_define_method(klass, "duration", span_duration, 0);
  rb_define_method(klass, "running", span_running, 0);
  rb_define_method(klass, "waited", span_waited, 0);
  rb_define_method(klass, "caused", span_caused, 0);
  rb_define_method(klass, "gc", span_gc, 0);
}

void define_native_spans(VALUE module, VALUE native) {
  rb_define_singleton_method(native, "span_publisher=", set_publisher, 1);
  rb_define_singleton_method(native, "decorate_spans", decorate_spans, 2);
  rb_define_singleton_method(native, "last_span_id", last_span_id, 0);
  rb_define_singleton_method(native, "record_span_attributes", record_span_attributes, 1);
  rb_define_singleton_method(native, "span_totals", span_totals, 1);
  rb_define_singleton_method(native, "span_waits", span_waits, 1);

  rb_ext_ractor_safe(true);
  define_span_class(module);
  binding.idle_span = pinned(rb_ractor_make_shareable(new_span(Qnil, Qnil)));
  rb_define_singleton_method(module, "span", span_around_block, -1);
  rb_define_singleton_method(native, "spans_wanted?", spans_wanted, 2);
  rb_define_singleton_method(native, "open_span", open_span, 2);
  rb_define_singleton_method(native, "close_span", close_span, 2);
  rb_define_singleton_method(native, "mark", record_mark, 2);
  rb_ext_ractor_safe(false);
}
