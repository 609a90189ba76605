#include "binding/ruby_trace.h"

#include "cruby/ruby_text.h"
#include "model/attributes.h"

VALUE ruby_trace_outcome(const struct trace_outcome *outcome) {
  VALUE warnings = rb_ary_new();
  for (uint32_t i = 0; i < outcome->warning_count; i++) {
    rb_ary_push(warnings, ruby_text_string(text_of(outcome->warnings[i])));
  }
  VALUE error = outcome->error[0] ? ruby_text_string(text_of(outcome->error)) : Qnil;
  return rb_ary_new_from_args(3, error, outcome->complete ? Qtrue : Qfalse, warnings);
}

static VALUE attribute_value(const struct attribute *attribute) {
  switch (attribute->type) {
    case ATTRIBUTE_BOOLEAN: return attribute->integer ? Qtrue : Qfalse;
    case ATTRIBUTE_INTEGER: return LL2NUM(attribute->integer);
    case ATTRIBUTE_REAL: return DBL2NUM(attribute->real);
    case ATTRIBUTE_STRING: return ruby_text_string(attribute->string);
    default: return Qnil;
  }
}

VALUE ruby_trace_attributes(struct text packed) {
  VALUE hash = rb_hash_new();
  for (struct attribute attribute; attributes_next(&packed, &attribute);) {
    rb_hash_aset(hash, rb_str_intern(ruby_text_string(attribute.key)), attribute_value(&attribute));
  }
  return hash;
}
