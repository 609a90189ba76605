// The parts of one JSON event that mean something to the reader, and the two ways to get them.
#pragma once

#include "formats/chrome/read/diagnostics.h"
#include "model/attributes.h"

// clang-format off
#define EVENT_FIELD_TABLE(X) \
  X(FIELD_PH, "ph") X(FIELD_PID, "pid") X(FIELD_TID, "tid") X(FIELD_TS, "ts") X(FIELD_DUR, "dur") \
  X(FIELD_CAT, "cat") X(FIELD_NAME, "name")

#define ARG_FIELD_TABLE(X) \
  X(ARG_REASON, "reason") X(ARG_GC_BY, "gc_by") X(ARG_MAJOR_BY, "major_by") X(ARG_TID, "tid") X(ARG_ID, "id") \
  X(ARG_END, "end") X(ARG_NAME, "name") X(ARG_STACK, "stack") X(ARG_KIND, "kind") X(ARG_INTERVAL, "interval_ns") \
  X(ARG_STALL, "stall_ns") X(ARG_LATE, "late") X(ARG_COUNT, "count") X(ARG_MAIN, "main") X(ARG_METHOD, "method") \
  X(ARG_PATH, "path") X(ARG_FORMAT, "format") X(ARG_PARTIAL, "partial") \
  X(ARG_BLOCKS_EVENT_LOOP, "blocks_event_loop") X(ARG_LOCATION, "location") X(ARG_SIZE, "size") X(ARG_USED, "used_ns")

enum field { EVENT_FIELD_TABLE(ENUM_AS_CONSTANT) ARG_FIELD_TABLE(ENUM_AS_CONSTANT) FIELD_COUNT };
// clang-format on

enum { FIRST_ARG = ARG_REASON, FIELDS_PADDING = 32 };

// Microseconds: over a century, so that times since 1970 fit, and the sum of two still fits in nanoseconds.
#define MAX_MICROSECONDS INT64_C(4000000000000000)

extern const char *const field_keys[FIELD_COUNT];

// All zeroes is ready for use. Texts are valid UTF-8, and last until the next JSON event.
struct fields {
  uint32_t present;                     // A bit for each field.
  struct attribute values[FIELD_COUNT]; // Without keys. `ts` and `dur` are nanoseconds. What is no scalar is null.
  struct buffer attributes; // Packed: `args.attributes`, or the whole `args` of a `gvl_timeline` JSON event.
  struct buffer frames;     // The uint32_t of `args.frames`. Empty unless all of them are such.

  // Private.
  struct json_t *parsed;
  struct buffer scratch;
};

static inline bool fields_have(const struct fields *fields, enum field field) { return fields->present >> field & 1; }

// Empty unless the field is a string.
static inline struct text fields_text(const struct fields *fields, enum field field) {
  bool is_text = fields_have(fields, field) && fields->values[field].type == ATTRIBUTE_STRING;
  return is_text ? fields->values[field].string : (struct text){0};
}

static inline struct attribute *fields_add(struct fields *fields, enum field field) {
  fields->present |= 1U << field;
  return &fields->values[field];
}

static inline void fields_clear(struct fields *fields) {
  fields->present = 0;
  fields->attributes.size = fields->frames.size = 0;
}

// The fast path, for a JSON event on one line whose keys come in the order of our writer and the gvl-tracing gem's.
// Returns its end, or NULL for any other and for an unfinished one. FIELDS_PADDING zeroes must follow the text.
const char *fields_scan(struct fields *fields, const char *text);

struct syntax_error {
  size_t offset; // How much of the JSON event had been read.
  char cause[TRACE_MESSAGE_ROOM / 2];
};

// The general path, through jansson. Invalid UTF-8 becomes U+FFFD.
bool fields_parse(struct fields *fields, struct text text, struct syntax_error *error);

void fields_free(struct fields *fields);
