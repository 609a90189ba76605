// Copies results from C into Ruby, as Hashes with named fields. sig/gvl_tracing/support/extension.rbs has their types.
#pragma once

#include <ruby.h>

#include "analysis/summary.h"
#include "cruby/ruby_text.h"
#include "formats/chrome/read/trace_reader.h"

// HASH(FIELD(name, value), NUMBER(row, pid)) is the Hash {name: value, pid: row->pid}.
#define HASH(...) ruby_hash((VALUE[]){__VA_ARGS__}, sizeof((VALUE[]){__VA_ARGS__}) / sizeof(VALUE))
#define FIELD(name, value) ID2SYM(rb_intern(#name)), (value)
#define NUMBER(pointer, member) FIELD(member, LL2NUM((int64_t)(pointer)->member))
VALUE ruby_hash(const VALUE *keys_and_values, size_t count);

// An enum's name as a Symbol, or nil if it is empty.
static inline VALUE ruby_enum(struct text name) {
  return name.size ? ID2SYM(rb_intern2(name.bytes, (long)name.size)) : Qnil;
}

// Packed attributes as a Hash with Symbol keys.
VALUE ruby_attributes(struct text packed);

VALUE ruby_trace_outcome(const struct trace_outcome *outcome);

// For a finished summary. `origin` is taken off every instant. Raises NoMemoryError if the summary ran out of memory.
VALUE ruby_summary(const struct summary *summary, int64_t origin);
