#include "cruby/ruby_text.h"

#include <iconv.h>
#include <math.h>
#include <ruby/encoding.h>

#include "cruby/interrupts.h"
#include "model/attributes.h"
#include "util/inlining.h"

enum { USUAL_ATTRIBUTE_BYTES = 48 };

// Binary strings, and those that cannot be converted, are taken to be UTF-8 already.
static bool needs_conversion(VALUE string) {
  int encoding = RB_ENCODING_GET(string);
  if (encoding == rb_utf8_encindex() || rb_enc_str_asciionly_p(string)) return false;
  return encoding != rb_ascii8bit_encindex() && encoding != rb_usascii_encindex();
}

static VALUE as_utf8(VALUE string) {
  if (!needs_conversion(string)) return string;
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

// Ruby's own converters are loaded by `require` when first used, so this uses the C library's. It stops at the first
// character that is invalid or does not fit.
static struct text convert_without_ruby(char *destination, size_t room, VALUE string) {
  const char *name = rb_enc_name(rb_enc_get(string));
  iconv_t converter = iconv_open("UTF-8", strcmp(name, "Windows-31J") == 0 ? "CP932" : name); // musl knows only that.
  if (converter == (iconv_t)-1) return (struct text){0};

  char *from = RSTRING_PTR(string), *to = destination;
  size_t left = (size_t)RSTRING_LEN(string);
  iconv(converter, &from, &left, &to, &room);
  iconv_close(converter);
  return (struct text){destination, (size_t)(to - destination)};
}

struct text ruby_text_copy_in_job(char *destination, size_t room, VALUE string) {
  struct text copy = needs_conversion(string) ? convert_without_ruby(destination, room, string) : (struct text){0};
  if (!copy.size) copy = (struct text){destination, text_copy_valid(destination, room, ruby_text_bytes(string))};
  RB_GC_GUARD(string);
  return copy;
}

// Out of line, so that the usual name takes no room on a fiber's stack.
static NEVER_INLINE VALUE frozen_copy(VALUE string) {
  char room[TEXT_LIMIT];
  return rb_obj_freeze(ruby_text_string(ruby_text_copy(room, sizeof room, string)));
}

VALUE ruby_text_frozen(VALUE string) {
  if (RB_SYMBOL_P(string)) string = rb_sym2str(string);
  Check_Type(string, T_STRING);
  if (RSTRING_LEN(string) <= TEXT_LIMIT && rb_enc_str_asciionly_p(string)) return rb_str_new_frozen(string);
  return frozen_copy(string);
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
  VALUE *keys, *values; // On the machine stack, where the collector finds them.
  size_t count, capacity;
};

static int take_pair(VALUE key, VALUE value, VALUE argument) {
  struct pairs *pairs = (struct pairs *)argument;
  pairs->keys[pairs->count] = key;
  pairs->values[pairs->count] = value;
  return ++pairs->count < pairs->capacity ? ST_CONTINUE : ST_STOP;
}

static void pack_pair(VALUE packed, VALUE key, VALUE value) {
  char key_room[KEY_LIMIT], value_room[TEXT_LIMIT];
  struct attribute attribute = {.key = copy_any(key_room, sizeof key_room, key)};
  describe_value(&attribute, value_room, value);

  size_t used = (size_t)RSTRING_LEN(packed);
  size_t needed = used + attributes_packed_size(&attribute);
  if (needed >= ATTRIBUTES_LIMIT) return;
  if (needed > rb_str_capacity(packed)) rb_str_modify_expand(packed, (long)needed);

  // Over the String's memory, so it must never grow. It leaves its last byte free, which is the String's terminator.
  struct buffer room = {RSTRING_PTR(packed), used, needed + 1};
  attributes_append(&room, &attribute);
  rb_str_set_len(packed, (long)room.size);
}

NEVER_INLINE VALUE ruby_text_packed_attributes(VALUE hash) {
  if (NIL_P(hash)) return Qnil;
  Check_Type(hash, T_HASH);

  struct pairs pairs = {.capacity = RHASH_SIZE(hash)};
  if (pairs.capacity > ATTRIBUTE_COUNT_LIMIT) pairs.capacity = ATTRIBUTE_COUNT_LIMIT;
  pairs.keys = ALLOCA_N(VALUE, pairs.capacity);
  pairs.values = ALLOCA_N(VALUE, pairs.capacity);
  rb_hash_foreach(hash, take_pair, (VALUE)&pairs);

  // Hidden, or a `to_s` could find it through ObjectSpace and change it.
  VALUE packed = rb_obj_hide(rb_str_buf_new((long)pairs.count * USUAL_ATTRIBUTE_BYTES));
  for (size_t i = 0; i < pairs.count; i++) pack_pair(packed, pairs.keys[i], pairs.values[i]);
  return packed;
}

struct text ruby_text_pack_attributes(char destination[ATTRIBUTES_LIMIT], VALUE hash) {
  VALUE packed = ruby_text_packed_attributes(hash);
  struct text bytes = ruby_text_bytes(packed);
  if (bytes.size) memcpy(destination, bytes.bytes, bytes.size);
  RB_GC_GUARD(packed);
  return (struct text){destination, bytes.size};
}
