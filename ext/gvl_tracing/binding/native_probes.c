// The USDT probes' names, and the jump sites.
#include "binding/native.h"

#include "cruby/tracer.h"
#include "probes/usdt.h"

static VALUE describe(const char *name, const char *arguments, const char *meaning) {
  return rb_ary_new_from_args(3, rb_usascii_str_new_cstr(name), rb_usascii_str_new_cstr(arguments),
                              rb_usascii_str_new_cstr(meaning));
}

#define LIST_THREAD_PROBE(probe, meaning) rb_ary_push(list, describe(#probe, "tid, time", meaning));
#define LIST_SPAN_PROBE(probe, meaning) rb_ary_push(list, describe(#probe, "tid, time, name", meaning));

// Empty where this build has none.
static VALUE probes(VALUE self) {
  VALUE list = rb_ary_new();
  if (!PROBES_SUPPORTED) return list;

  THREAD_PROBE_TABLE(LIST_THREAD_PROBE)
  SPAN_PROBE_TABLE(LIST_SPAN_PROBE)
  return list;
}

// It may be repeated, so callers that race need no lock.
static VALUE keep_probes(VALUE self, VALUE keep) {
  tracer_sync_hooks(); // A forked child first forgets its parent's wants.
  tracer_count_feature(FEATURE_PROBES, (int)RTEST(keep) - (int)tracer_needs(FEATURE_PROBES));
  tracer_sync_hooks();
  return Qnil;
}

// Returns 0 or an errno. A recording does this by itself.
static VALUE set_patch_points(VALUE self, VALUE jump) { return INT2FIX(patch_points_set(RTEST(jump))); }

// Of the latest recording: nil if it asked for no patching, and otherwise 0 or an errno.
static VALUE patch_outcome(VALUE self) { return tracer.patch_wanted ? INT2FIX(tracer.patch_error) : Qnil; }

void define_native_probes(VALUE native) {
  rb_define_singleton_method(native, "probes", probes, 0);
  rb_define_singleton_method(native, "keep_probes", keep_probes, 1);
  rb_define_singleton_method(native, "set_patch_points", set_patch_points, 1);
  rb_define_singleton_method(native, "patch_outcome", patch_outcome, 0);
}
