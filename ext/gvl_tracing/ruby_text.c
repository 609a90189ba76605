#include "ruby_text.h"

#include <math.h>
#include <ruby/encoding.h>

#include "core/attributes.h"
#include "cruby/interrupts.h"

// Binary strings, and those that cannot be converted, are taken to be UTF-8 already.
static VALUE as_utf8(VALUE string) {
  if (RB_ENCODING_GET(string) == rb_utf8_encindex() || rb_enc_str_asciionly_p(string)) return string;
  if (RB_ENCODING_GET(string) == rb_ascii8bit_encindex() || RB_ENCODING_GET(string) == rb_usascii_encindex()) {
    return string;
  }
  return rb_str_conv_enc_opts(string, NULL, rb_utf8_encoding(), RUBY_ECONV_INVALID_REPLACE | RUBY_ECONV_UNDEF_REPLACE,
                              Qnil);
}

struct text ruby_text_copy(char *destination, size_t room, VALUE string) {
  if (RB_SYMBOL_P(string)) string = rb_sym2str(string);
  Check_Type(string, T_STRING);
  string = as_utf8(string);
  size_t size = text_copy_valid(destination, room, (struct text){RSTRING_PTR(string), (size_t)RSTRING_LEN(string)});
  RB_GC_GUARD(string);
  return (struct text){destination, size};
}

VALUE ruby_text_frozen(VALUE string) {
  if (RB_SYMBOL_P(string)) string = rb_sym2str(string);
  Check_Type(string, T_STRING);
  if (RSTRING_LEN(string) <= TEXT_LIMIT && rb_enc_str_asciionly_p(string)) return rb_str_new_frozen(string);

  char room[TEXT_LIMIT];
  return rb_obj_freeze(ruby_text_string(ruby_text_copy(room, sizeof room, string)));
}

static VALUE describe_by_class(VALUE object, VALUE error) {
  if (interrupts_include(error)) rb_exc_raise(error);
  return rb_any_to_s(object);
}

// An object whose `to_s` fails must not fail the program, and only while it is traced.
static VALUE describe_object(VALUE object) {
  return rb_rescue2(rb_obj_as_string, object, describe_by_class, object, rb_eStandardError, rb_eScriptError,
                    rb_eSysStackError, (VALUE)0);
}

static struct text copy_any(char *destination, size_t room, VALUE object) {
  bool is_text = RB_SYMBOL_P(object) || RB_TYPE_P(object, T_STRING);
  return ruby_text_copy(destination, room, is_text ? object : describe_object(object));
}

static bool fits_int64(VALUE integer) { return rb_absint_numwords(integer, 63, NULL) <= 1; }

static void describe_value(struct attribute *attribute, char room[TEXT_LIMIT], VALUE value) {
  if (NIL_P(value)) {
    attribute->type = ATTRIBUTE_NULL;
  } else if (value == Qtrue || value == Qfalse) {
    attribute->type = ATTRIBUTE_BOOLEAN;
    attribute->integer = value == Qtrue;
  } else if (RB_INTEGER_TYPE_P(value) && fits_int64(value)) {
    attribute->type = ATTRIBUTE_INTEGER;
    attribute->integer = NUM2LL(value);
  } else if (RB_FLOAT_TYPE_P(value) && isfinite(RFLOAT_VALUE(value))) {
    attribute->type = ATTRIBUTE_REAL;
    attribute->real = RFLOAT_VALUE(value);
  } else {
    attribute->type = ATTRIBUTE_STRING;
    attribute->string = copy_any(room, TEXT_LIMIT, value);
  }
}

// Taken before any `to_s` runs: that may let other threads in, and they could add no key to a Hash that is being
// walked.
struct pairs {
  VALUE keys[ATTRIBUTE_COUNT_LIMIT], values[ATTRIBUTE_COUNT_LIMIT];
  int count;
};

static int take_pair(VALUE key, VALUE value, VALUE argument) {
  struct pairs *pairs = (struct pairs *)argument;
  pairs->keys[pairs->count] = key;
  pairs->values[pairs->count] = value;
  return ++pairs->count < ATTRIBUTE_COUNT_LIMIT ? ST_CONTINUE : ST_STOP;
}

static void pack_pair(struct buffer *packed, VALUE key, VALUE value) {
  char key_room[KEY_LIMIT], value_room[TEXT_LIMIT];
  struct attribute attribute = {.key = copy_any(key_room, sizeof key_room, key)};
  describe_value(&attribute, value_room, value);
  if (attributes_packed_size(&attribute) < packed->capacity - packed->size) attributes_append(packed, &attribute);
}

struct text ruby_text_pack_attributes(char destination[ATTRIBUTES_LIMIT], VALUE hash) {
  if (NIL_P(hash)) return (struct text){0};
  Check_Type(hash, T_HASH);

  struct pairs pairs;
  pairs.count = 0;
  rb_hash_foreach(hash, take_pair, (VALUE)&pairs);

  // Over the caller's memory, so that an exception leaks nothing. It must never grow.
  struct buffer packed = {.bytes = destination, .capacity = ATTRIBUTES_LIMIT};
  for (int i = 0; i < pairs.count; i++) pack_pair(&packed, pairs.keys[i], pairs.values[i]);
  return buffer_text(&packed);
}
