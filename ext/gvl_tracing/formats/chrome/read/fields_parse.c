#include <jansson.h>
#include <stdio.h>

#include "formats/chrome/read/fields.h"

#define ENUM_AS_KEY(constant, word) word,
const char *const field_keys[FIELD_COUNT] = {ROW_FIELD_TABLE(ENUM_AS_KEY) ARG_FIELD_TABLE(ENUM_AS_KEY)};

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

static bool load(struct fields *fields, struct text row, struct syntax_error *error) {
  size_t room = row.size * REPLACEMENT_CHARACTER_SIZE;
  char *valid = buffer_reserve(&fields->scratch, room);
  size_t size = valid ? text_copy_valid(valid, room, row) : 0;

  json_error_t failure = {.text = "out of memory"};
  json_decref(fields->parsed);
  fields->parsed = valid ? json_loadb(valid, size, JSON_ALLOW_NUL, &failure) : NULL;
  if (fields->parsed) return true;

  // Replacement characters make the text longer, so the offset is measured from its end.
  size_t unread = size - (failure.position > 0 && (size_t)failure.position <= size ? (size_t)failure.position : 0);
  error->offset = unread < row.size ? row.size - unread : 0;
  snprintf(error->cause, sizeof error->cause, "%s", failure.text);
  return false;
}

bool fields_parse(struct fields *fields, struct text row, struct syntax_error *error) {
  fields_clear(fields);
  if (!load(fields, row, error)) return false;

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
