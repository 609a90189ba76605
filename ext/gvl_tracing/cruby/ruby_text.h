// Turns Ruby's strings and attribute hashes into the valid, bounded text that the core takes.
// For any thread that holds its GVL. Converting may run Ruby code, and so let other threads in.
#pragma once

#include <ruby.h>

#include "util/buffer.h"

// In bytes, and in keys. Whatever goes beyond is cut off.
enum { TEXT_LIMIT = 1024, KEY_LIMIT = 128, ATTRIBUTE_COUNT_LIMIT = 64, ATTRIBUTES_LIMIT = 8 * 1024 };

// Copies a String or Symbol as UTF-8, and returns the copy. Raises TypeError for anything else.
struct text ruby_text_copy(char *destination, size_t room, VALUE string);

// As ruby_text_copy, for a String, but it runs no Ruby code.
struct text ruby_text_copy_in_job(char *destination, size_t room, VALUE string);

// The same text as a frozen String, which is the argument itself where that will do.
VALUE ruby_text_frozen(VALUE string);

// Packs a Hash as in model/attributes.h, into a hidden String; nil gives nil. Keys and values that are no strings,
// numbers, booleans or nil are turned into strings by their `to_s`.
VALUE ruby_text_packed_attributes(VALUE hash);

// Packs into `destination` instead of a String. That is too much room for a fiber's stack, so this is not for spans.
struct text ruby_text_pack_attributes(char destination[ATTRIBUTES_LIMIT], VALUE hash);

// The bytes of a String, or none for nil. The caller keeps the String alive with RB_GC_GUARD.
static inline struct text ruby_text_bytes(VALUE string) {
  return NIL_P(string) ? (struct text){0} : (struct text){RSTRING_PTR(string), (size_t)RSTRING_LEN(string)};
}

static inline VALUE ruby_text_string(struct text text) { return rb_utf8_str_new(text.bytes, (long)text.size); }
