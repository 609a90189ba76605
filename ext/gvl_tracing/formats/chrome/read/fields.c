#include "formats/chrome/read/fields.h"

#include <jansson.h>
#include <stdio.h>

#define ENUM_AS_KEY(constant, key) key,
const char *const field_keys[FIELD_COUNT] = {EVENT_FIELD_TABLE(ENUM_AS_KEY) ARG_FIELD_TABLE(ENUM_AS_KEY)};

// ---- The fast path
//
// jansson takes over a microsecond for a JSON event, and this takes a few dozen nanoseconds. It accepts only valid
// JSON, and reads it as jansson does; at the first surprise it gives up. No loop here passes a zero byte.
//
// Each scan_ function takes a place and returns the place after what it read. NULL stands for having given up.

enum { MAX_INTEGER_DIGITS = 18, MAX_EXACT_DIGITS = 15 }; // That an int64_t holds, and a double.

static FORCE_INLINE bool is_digit(char character) { return (uint8_t)(character - '0') < 10; }
static FORCE_INLINE const char *past_space(const char *at) { return at + (*at == ' '); }

static FORCE_INLINE const char *scan_literal(const char *at, struct text literal) {
  return at && memcmp(at, literal.bytes, literal.size) == 0 ? at + literal.size : NULL;
}

static FORCE_INLINE const char *scan_digits(const char *at, int64_t *number) {
  const char *first = at;
  uint64_t sum = 0;
  for (; is_digit(*at); at++) sum = sum * 10 + (uint64_t)(*at - '0');
  *number = (int64_t)sum;
  return at == first || at - first > MAX_INTEGER_DIGITS || (*first == '0' && at - first > 1) ? NULL : at;
}

static FORCE_INLINE const char *scan_whole(const char *at, struct attribute *value) {
  value->type = ATTRIBUTE_INTEGER;
  return scan_digits(at, &value->integer);
}

static FORCE_INLINE const char *scan_time(const char *at, struct attribute *value) {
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
static FORCE_INLINE const char *scan_string(const char *at, struct fields *fields, struct attribute *value) {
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
static FORCE_INLINE const char *scan_separator(const char *at) {
  if (!at || *at == '}') return at;
  if (*at != ',') return NULL;
  at = past_space(at + 1);
  return *at == '"' ? at : NULL;
}

static FORCE_INLINE bool takes_key(const char **at, struct text key) {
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
  MEMBER("partial", scan_scalar(at, fields, fields_add(fields, ARG_PARTIAL)));
  MEMBER("blocks_event_loop", scan_scalar(at, fields, fields_add(fields, ARG_BLOCKS_EVENT_LOOP)));
  MEMBER("location", STRING(ARG_LOCATION));
  MEMBER("size", WHOLE(ARG_SIZE));
  MEMBER("used_ns", WHOLE(ARG_USED));
  MEMBER("method", STRING(ARG_METHOD));
  MEMBER("path", STRING(ARG_PATH));
  MEMBER("frames", scan_frames(at, fields));
  return scan_literal(at, TEXT("}"));
}

static const char *scan_lane(const char *at) {
  at = scan_literal(at, TEXT("{\"local\":"));
  return at ? scan_literal(scan_unused_string(at), TEXT("}")) : NULL;
}

const char *fields_scan(struct fields *fields, const char *text) {
  const char *at = text + 1;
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
  if (at && *at == '}') return at + 1;

  struct attribute unused;
  MEMBER("id", scan_whole(at, &unused));
  MEMBER("bp", scan_unused_string(at));
  return scan_literal(at, TEXT("}"));
}

// ---- The general path, through jansson

enum { REPLACEMENT_CHARACTER_SIZE = 3 };

static struct attribute scalar_of(const json_t *json) {
  switch (json_typeof(json)) {
    case JSON_STRING:
      return (struct attribute){.type = ATTRIBUTE_STRING,
                                .string = {json_string_value(json), json_string_length(json)}};
    case JSON_INTEGER: return (struct attribute){.type = ATTRIBUTE_INTEGER, .integer = json_integer_value(json)};
    case JSON_REAL: return (struct attribute){.type = ATTRIBUTE_REAL, .real = json_real_value(json)};
    case JSON_TRUE:
    case JSON_FALSE: return (struct attribute){.type = ATTRIBUTE_BOOLEAN, .integer = json_is_true(json)};
    default: return (struct attribute){.type = ATTRIBUTE_NULL};
  }
}

// The whole microseconds are taken off first, since a double cannot hold a large time in nanoseconds.
static struct attribute time_of(const json_t *json) {
  double microseconds = json_number_value(json);
  if (!json_is_number(json) || microseconds < -MAX_MICROSECONDS || microseconds > MAX_MICROSECONDS) {
    return (struct attribute){.type = ATTRIBUTE_NULL};
  }
  int64_t whole = (int64_t)microseconds;
  int64_t rest = (int64_t)((microseconds - (double)whole) * MICROSECOND + 0.5);
  return (struct attribute){.type = ATTRIBUTE_INTEGER, .integer = whole * MICROSECOND + rest};
}

static void take_members(struct fields *fields, const json_t *object, enum field first, enum field end) {
  for (enum field field = first; object && field < end; field++) {
    const json_t *json = json_object_get(object, field_keys[field]);
    if (json) *fields_add(fields, field) = field == FIELD_TS || field == FIELD_DUR ? time_of(json) : scalar_of(json);
  }
}

static void take_attributes(struct fields *fields, json_t *object) {
  for (void *member = json_object_iter(object); member; member = json_object_iter_next(object, member)) {
    struct attribute attribute = scalar_of(json_object_iter_value(member));
    attribute.key = text_of(json_object_iter_key(member));
    if (attribute.key.size <= UINT16_MAX) attributes_append(&fields->attributes, &attribute);
  }
}

static void take_frames(struct fields *fields, const json_t *array) {
  for (size_t i = 0; i < json_array_size(array); i++) {
    const json_t *json = json_array_get(array, i);
    double number = json_is_number(json) ? json_number_value(json) : -1;
    if (number < 0 || number > UINT32_MAX || number != (uint32_t)number) {
      fields->frames.size = 0;
      return;
    }
    buffer_append(&fields->frames, &(uint32_t){(uint32_t)number}, sizeof(uint32_t));
  }
}

static bool load(struct fields *fields, struct text text, struct syntax_error *error) {
  size_t room = text.size * REPLACEMENT_CHARACTER_SIZE;
  char *valid = buffer_reserve(&fields->scratch, room);
  size_t size = valid ? text_copy_valid(valid, room, text) : 0;

  json_error_t failure = {.text = "out of memory"};
  json_decref(fields->parsed);
  fields->parsed = valid ? json_loadb(valid, size, JSON_ALLOW_NUL, &failure) : NULL;
  if (fields->parsed) return true;

  // Replacement characters make the text longer, so the offset is measured from its end.
  size_t unread = size - (failure.position > 0 && (size_t)failure.position <= size ? (size_t)failure.position : 0);
  error->offset = unread < text.size ? text.size - unread : 0;
  snprintf(error->cause, sizeof error->cause, "%s", failure.text);
  return false;
}

bool fields_parse(struct fields *fields, struct text text, struct syntax_error *error) {
  fields_clear(fields);
  if (!load(fields, text, error)) return false;

  json_t *args = json_object_get(fields->parsed, "args");
  take_members(fields, fields->parsed, FIELD_PH, (enum field)FIRST_ARG);
  take_members(fields, args, (enum field)FIRST_ARG, FIELD_COUNT);
  bool is_metadata = text_equal(fields_text(fields, FIELD_PH), TEXT("M")) &&
                     text_equal(fields_text(fields, FIELD_NAME), TEXT("gvl_timeline"));
  take_attributes(fields, is_metadata ? args : json_object_get(args, "attributes"));
  take_frames(fields, json_object_get(args, "frames"));
  return true;
}

void fields_free(struct fields *fields) {
  json_decref(fields->parsed);
  buffer_free(&fields->attributes);
  buffer_free(&fields->frames);
  buffer_free(&fields->scratch);
}
