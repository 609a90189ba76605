// jansson takes over a microsecond for a row, and this takes a few dozen nanoseconds. It accepts only valid JSON, and
// reads it as jansson does; at the first surprise it gives up. No loop here passes a zero byte.
//
// Each scan_ function takes a place and returns the place after what it read. NULL stands for having given up.
#include "formats/chrome/read/fields.h"

#define INLINE static inline __attribute__((always_inline))

enum { MAX_INTEGER_DIGITS = 18, MAX_EXACT_DIGITS = 15 }; // That an int64_t holds, and a double.

INLINE bool is_digit(char character) { return (uint8_t)(character - '0') < 10; }
INLINE const char *past_space(const char *at) { return at + (*at == ' '); }

INLINE const char *scan_literal(const char *at, struct text literal) {
  return at && memcmp(at, literal.bytes, literal.size) == 0 ? at + literal.size : NULL;
}

INLINE const char *scan_digits(const char *at, int64_t *number) {
  const char *first = at;
  uint64_t sum = 0;
  for (; is_digit(*at); at++) sum = sum * 10 + (uint64_t)(*at - '0');
  *number = (int64_t)sum;
  return at == first || at - first > MAX_INTEGER_DIGITS || (*first == '0' && at - first > 1) ? NULL : at;
}

INLINE const char *scan_whole(const char *at, struct attribute *value) {
  value->type = ATTRIBUTE_INTEGER;
  return scan_digits(at, &value->integer);
}

INLINE const char *scan_time(const char *at, struct attribute *value) {
  at = scan_whole(at, value);
  if (!at || value->integer >= MAX_MICROSECONDS) return NULL;
  value->integer *= MICROSECOND;
  if (*at != '.') return at;
  if (!is_digit(*++at)) return NULL;

  value->integer += (*at++ - '0') * 100;
  if (is_digit(*at)) value->integer += (*at++ - '0') * 10;
  if (is_digit(*at)) value->integer += *at++ - '0';
  if (is_digit(*at)) value->integer += *at++ >= '5';
  while (is_digit(*at)) at++;
  return at;
}

// Dividing one exact double by another rounds correctly, as strtod does.
static const char *scan_number(const char *at, struct attribute *value) {
  int sign = *at == '-' ? -1 : 1;
  const char *first = at + (sign < 0);
  at = scan_whole(first, value);
  if (!at) return NULL;
  if (*at != '.') {
    value->integer *= sign;
    return at;
  }

  double digits = (double)value->integer, scale = 1;
  for (at++; is_digit(*at) && at - first <= MAX_EXACT_DIGITS; at++) {
    digits = digits * 10 + (*at - '0');
    scale *= 10;
  }
  *value = (struct attribute){.type = ATTRIBUTE_REAL, .real = sign * digits / scale};
  return scale > 1 ? at : NULL;
}

static bool is_valid_utf8(struct fields *fields, struct text text) {
  char *copy = buffer_reserve(&fields->scratch, text.size);
  return copy && text_equal(text, (struct text){copy, text_copy_valid(copy, text.size, text)});
}

// A string without escapes.
INLINE const char *scan_string(const char *at, struct fields *fields, struct attribute *value) {
  if (*at != '"') return NULL;
  const char *first = ++at;
  uint8_t bits = 0;
  for (; *at != '"'; at++) {
    if ((uint8_t)*at < ' ' || *at == '\\') return NULL;
    bits |= (uint8_t)*at;
  }
  value->type = ATTRIBUTE_STRING;
  value->string = (struct text){first, (size_t)(at - first)};
  return bits < 0x80 || is_valid_utf8(fields, value->string) ? at + 1 : NULL;
}

// A string that is only for people to read, so that its escapes need no decoding.
static const char *scan_unused_string(const char *at) {
  if (*at != '"') return NULL;
  for (at++; *at != '"'; at++) {
    if ((uint8_t)*at < ' ') return NULL;
    if (*at == '\\' && !(*++at && strchr("\"\\/bfnrt", *at))) return NULL;
  }
  return at + 1;
}

static const char *scan_scalar(const char *at, struct fields *fields, struct attribute *value) {
  *value = (struct attribute){.type = ATTRIBUTE_BOOLEAN, .integer = *at == 't'};
  switch (*at) {
    case '"': return scan_string(at, fields, value);
    case 't': return scan_literal(at, TEXT("true"));
    case 'f': return scan_literal(at, TEXT("false"));
    case 'n': value->type = ATTRIBUTE_NULL; return scan_literal(at, TEXT("null"));
    default: return scan_number(at, value);
  }
}

static const char *scan_attributes(const char *at, struct fields *fields) {
  for (char separator = '{'; at && *at == separator; separator = ',') {
    struct attribute key, attribute;
    at = scan_literal(scan_string(at + 1, fields, &key), TEXT(":"));
    if (!at || key.string.size > UINT16_MAX || !(at = scan_scalar(at, fields, &attribute))) return NULL;
    attribute.key = key.string;
    attributes_append(&fields->attributes, &attribute);
  }
  return fields->attributes.size ? scan_literal(at, TEXT("}")) : NULL;
}

static const char *scan_frames(const char *at, struct fields *fields) {
  for (char separator = '['; *at == separator; separator = ',') {
    int64_t number;
    at = scan_digits(at + 1, &number);
    if (!at || number > UINT32_MAX) return NULL;
    buffer_append(&fields->frames, &(uint32_t){(uint32_t)number}, sizeof(uint32_t));
  }
  return fields->frames.size ? scan_literal(at, TEXT("]")) : NULL;
}

// Moves to the next key, or stays on the closing brace.
INLINE const char *scan_separator(const char *at) {
  if (!at || *at == '}') return at;
  if (*at != ',') return NULL;
  at = past_space(at + 1);
  return *at == '"' ? at : NULL;
}

INLINE bool takes_key(const char **at, struct text key) {
  const char *after = scan_literal(*at, key);
  if (after) *at = past_space(after);
  return after;
}

// An optional member. `scan` reads its value from `at`, and `at` then moves to the next key.
#define MEMBER(key, scan)                                                                                              \
  if (takes_key(&at, TEXT("\"" key "\":"))) at = scan_separator(scan)
#define WHOLE(field) scan_whole(at, fields_add(fields, field))
#define TIME(field) scan_time(at, fields_add(fields, field))
#define STRING(field) scan_string(at, fields, fields_add(fields, field))

static const char *scan_args(const char *at, struct fields *fields) {
  struct attribute unused;
  at = scan_literal(at, TEXT("{"));
  MEMBER("reason", STRING(ARG_REASON));
  MEMBER("waiters", scan_whole(at, &unused));
  MEMBER("tid", WHOLE(ARG_TID));
  if (at && *at == '}') return at + 1;

  MEMBER("gc", scan_unused_string(at));
  MEMBER("gc_by", STRING(ARG_GC_BY));
  MEMBER("major_by", STRING(ARG_MAJOR_BY));
  MEMBER("holder_tid", scan_whole(at, &unused));
  MEMBER("holder", scan_unused_string(at));
  MEMBER("held_from_us", scan_time(at, &unused));
  MEMBER("held_us", scan_whole(at, &unused));
  MEMBER("thread", scan_unused_string(at));
  MEMBER("id", WHOLE(ARG_ID));
  MEMBER("end", STRING(ARG_END));
  MEMBER("name", STRING(ARG_NAME));
  MEMBER("attributes", scan_attributes(at, fields));
  MEMBER("stack", *at == '"' ? scan_unused_string(at) : WHOLE(ARG_STACK));
  MEMBER("kind", STRING(ARG_KIND));
  MEMBER("interval_ns", WHOLE(ARG_INTERVAL));
  MEMBER("stall_ns", WHOLE(ARG_STALL));
  MEMBER("late", scan_scalar(at, fields, fields_add(fields, ARG_LATE)));
  MEMBER("method", STRING(ARG_METHOD));
  MEMBER("path", STRING(ARG_PATH));
  MEMBER("frames", scan_frames(at, fields));
  return scan_literal(at, TEXT("}"));
}

static const char *scan_lane(const char *at) {
  at = scan_literal(at, TEXT("{\"local\":"));
  return at ? scan_literal(scan_unused_string(at), TEXT("}")) : NULL;
}

const char *fields_scan(struct fields *fields, const char *row) {
  const char *at = row + 1;
  fields_clear(fields);
  MEMBER("ph", STRING(FIELD_PH));
  MEMBER("pid", WHOLE(FIELD_PID));
  MEMBER("tid", WHOLE(FIELD_TID));
  MEMBER("ts", TIME(FIELD_TS));
  if (at && *at == '}') return at + 1;

  MEMBER("dur", TIME(FIELD_DUR));
  MEMBER("s", scan_unused_string(at));
  MEMBER("cat", STRING(FIELD_CAT));
  MEMBER("id2", scan_lane(at));
  MEMBER("name", STRING(FIELD_NAME));
  MEMBER("args", scan_args(at, fields));
  return scan_literal(at, TEXT("}"));
}
