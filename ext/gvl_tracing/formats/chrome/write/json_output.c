#include "formats/chrome/write/json_output.h"

#include <jansson.h>
#include <stdarg.h>

#include "model/attributes.h"

enum { CACHE_BYTES = 256 * 1024, MOST_DECIMALS = 19, NUMBER_ROOM = 20 };

// ---- Users' text. All escaping is jansson's.

void json_output_prepare(void) { json_object_seed(0); }

static int append_piece(const char *bytes, size_t size, void *out) {
  buffer_append(out, bytes, size);
  return 0;
}

// Takes over the reference to `value`, which is NULL when jansson ran out of memory.
static void append_value(struct buffer *out, json_t *value) {
  if (!value || json_dump_callback(value, append_piece, out, JSON_COMPACT | JSON_ENCODE_ANY) != 0) out->failed = true;
  json_decref(value);
}

static json_t *string_value(struct text string) { return json_stringn(string.size ? string.bytes : "", string.size); }

static void append_string(struct buffer *out, struct text string) { append_value(out, string_value(string)); }

static json_t *attribute_value(const struct attribute *attribute) {
  switch (attribute->type) {
    case ATTRIBUTE_BOOLEAN: return json_boolean(attribute->integer);
    case ATTRIBUTE_INTEGER: return json_integer(attribute->integer);
    case ATTRIBUTE_REAL: return json_real(attribute->real);
    case ATTRIBUTE_STRING: return string_value(attribute->string);
    case ATTRIBUTE_NULL: break;
  }
  return json_null();
}

// Perfetto divides a number's decimals by a power of ten that it keeps in 64 bits, so it misreads more than 19 of them.
// jansson writes 17 digits at most, and an exponent below 0.0001, so only 0.000DDD has more. That becomes 0.DDDe-3.
static void append_real(struct buffer *out, json_t *real) {
  char text[64];
  size_t size = json_dumpb(real, text, sizeof text, JSON_ENCODE_ANY);
  if (size == 0 || size > sizeof text) {
    out->failed = true;
    return;
  }
  const char *point = memchr(text, '.', size);
  size_t head = point ? (size_t)(point + 1 - text) : size;
  if (size - head <= MOST_DECIMALS || memchr(text, 'e', size)) {
    buffer_append(out, text, size);
    return;
  }
  size_t zeros = TEXT("000").size;
  buffer_append(out, text, head);
  buffer_append(out, text + head + zeros, size - head - zeros);
  buffer_append_text(out, TEXT("e-3"));
}

static void append_members(struct buffer *out, json_t *object) {
  struct text separator = {0};
  const char *key;
  json_t *value;
  json_object_foreach(object, key, value) {
    buffer_append_text(out, separator);
    separator = TEXT(",");
    append_string(out, (struct text){key, strlen(key)});
    buffer_append_text(out, TEXT(":"));
    if (json_is_real(value)) {
      append_real(out, value);
    } else {
      append_value(out, json_incref(value));
    }
  }
}

static void append_attributes(struct buffer *out, struct text packed) {
  json_t *object = json_object();
  struct buffer key = {0}; // Older janssons take only NUL-terminated keys, and none reads a key with a NUL in it.
  for (struct attribute attribute; object && attributes_next(&packed, &attribute);) {
    key.size = 0;
    buffer_append_text(&key, attribute.key);
    buffer_append(&key, "", 1);
    if (key.failed || json_object_set_new(object, key.bytes, attribute_value(&attribute)) != 0) out->failed = true;
  }
  buffer_free(&key);

  if (!object) out->failed = true;
  buffer_append_text(out, TEXT("{"));
  append_members(out, object);
  buffer_append_text(out, TEXT("}"));
  json_decref(object);
}

static void clear_cache(struct json_text_cache *cache) {
  intern_clear(&cache->strings);
  buffer_free(&cache->ends);
  buffer_free(&cache->written);
}

static void append_cached(struct buffer *out, struct json_text_cache *cache,
                          void (*append)(struct buffer *, struct text), struct text string) {
  cache->strings.byte_limit = CACHE_BYTES;
  uint32_t known = cache->strings.count;
  uint32_t id = intern_add(&cache->strings, string);
  if (id > known) {
    if (id == 1) buffer_append(&cache->ends, &(size_t){0}, sizeof(size_t));
    append(&cache->written, string);
    buffer_append(&cache->ends, &cache->written.size, sizeof(size_t));
  }

  if (!id || cache->ends.failed || cache->written.failed) {
    clear_cache(cache);
    append(out, string);
    return;
  }
  const size_t *ends = (const size_t *)(const void *)cache->ends.bytes;
  buffer_append(out, cache->written.bytes + ends[id - 1], ends[id] - ends[id - 1]);
}

void json_put_string(struct json_output *json, struct text string) { append_string(json->out, string); }

void json_put_name(struct json_output *json, struct text name) {
  append_cached(json->out, &json->names, append_string, name);
}

void json_put_attributes(struct json_output *json, struct text packed) {
  append_cached(json->out, &json->attributes, append_attributes, packed);
}

void json_output_free(struct json_output *json) {
  clear_cache(&json->names);
  clear_cache(&json->attributes);
}

// ---- Text of a fixed shape

void fixed_string_format(struct fixed_string *fixed_string, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  int size = vsnprintf(fixed_string->bytes, sizeof fixed_string->bytes, format, arguments);
  va_end(arguments);
  fixed_string->size = size < 0 ? 0 : strlen(fixed_string->bytes);
}

static char *write_digits(char *at, uint64_t number) {
  if (number < 1000) { // As most are: tids, counts and lanes.
    size_t size = 1 + (number >= 10) + (number >= 100);
    const char *digits = three_digits[number] + 3 - size;
    for (size_t i = 0; i < size; i++) at[i] = digits[i];
    return at + size;
  }
  char digits[NUMBER_ROOM];
  size_t first = sizeof digits;
  do digits[--first] = (char)('0' + number % 10);
  while (number /= 10);
  memcpy(at, digits + first, sizeof digits - first);
  return at + sizeof digits - first;
}

#define TEN(prefix)                                                                                                    \
  prefix "0", prefix "1", prefix "2", prefix "3", prefix "4", prefix "5", prefix "6", prefix "7", prefix "8", prefix "9"
#define HUNDRED(p)                                                                                                     \
  TEN(p "0"), TEN(p "1"), TEN(p "2"), TEN(p "3"), TEN(p "4"), TEN(p "5"), TEN(p "6"), TEN(p "7"), TEN(p "8"), TEN(p "9")

const char three_digits[1000][4] = {HUNDRED("0"), HUNDRED("1"), HUNDRED("2"), HUNDRED("3"), HUNDRED("4"),
                                    HUNDRED("5"), HUNDRED("6"), HUNDRED("7"), HUNDRED("8"), HUNDRED("9")};

NEVER_INLINE char *json_write_any_time(struct json_output *json, char *at, int64_t time) {
  int64_t elapsed = time > json->origin ? time - json->origin : 0;
  if (elapsed < MILLISECOND) { // JSON allows no leading zeroes.
    at = write_digits(at, (uint64_t)(elapsed / MICROSECOND));
    *at++ = '.';
    return (char *)memcpy(at, three_digits[elapsed % MICROSECOND], 3) + 3;
  }
  json->millisecond.from = time - elapsed % MILLISECOND;
  json->millisecond.length = MILLISECOND;
  char *digits = json->millisecond.digits;
  json->millisecond.size = (size_t)(write_digits(digits, (uint64_t)(elapsed / MILLISECOND)) - digits);
  return json_write_time_in_millisecond(json, at, time);
}

void json_put_number(struct json_output *json, int64_t number) {
  char *at = buffer_reserve(json->out, NUMBER_ROOM + 1);
  if (!at) return;
  if (number < 0) *at++ = '-';
  json->out->size = (size_t)(write_digits(at, number < 0 ? -(uint64_t)number : (uint64_t)number) - json->out->bytes);
}

void json_put_time(struct json_output *json, int64_t time) {
  char *at = buffer_reserve(json->out, TIME_ROOM);
  if (at) json->out->size = (size_t)(json_write_time(json, at, time) - json->out->bytes);
}

void json_put_quoted(struct json_output *json, struct text name) {
  json_put_literal(json, "\"");
  buffer_append_text(json->out, name);
  json_put_literal(json, "\"");
}

static struct text track_label(const struct track *track, char room[THREAD_LABEL_ROOM]) {
  return track->name.size ? track->name : nameless_thread_label(room, track->tid, track->other_ractor);
}

void append_label_and_tid(struct buffer *text, const struct track *track, const char *before, const char *after) {
  char room[THREAD_LABEL_ROOM];
  buffer_append_text(text, track_label(track, room));
  buffer_append(text, room, (size_t)snprintf(room, sizeof room, "%s%" PRIu32 "%s", before, track->tid, after));
}

void json_put_thread_label(struct json_output *json, const struct track *track) {
  char room[THREAD_LABEL_ROOM];
  json_put_name(json, track_label(track, room));
}

void json_open(struct json_output *json, char phase) {
  if (!json->opening.size) fixed_string_format(&json->opening, "{\"ph\":\"?\",\"pid\":%" PRIu32, json->pid);
  char *start = buffer_reserve(json->out, FIXED_STRING_ROOM);
  if (!start) return;

  json->out->size = (size_t)(fixed_string_copy(start, &json->opening) - json->out->bytes);
  start[PHASE_OFFSET] = phase;
}

void json_open_timed(struct json_output *json, char phase, int64_t time) {
  json_open(json, phase);
  JSON_PUT(json, ",\"ts\":", time, time);
}

void json_open_in_lane(struct json_output *json, char phase, int64_t time, struct text category, uint32_t id) {
  json_open_timed(json, phase, time);
  json_put_literal(json, ",\"cat\":\"");
  buffer_append_text(json->out, category);
  JSON_PUT(json, "\",\"id2\":{\"local\":\"", number, id);
  json_put_literal(json, "\"}");
}

void json_title_lane(struct json_output *json, int64_t time, struct text category, uint32_t id, struct text title) {
  json_open_in_lane(json, 'n', time, category, id);
  JSON_PUT(json, ",\"name\":", string, title);
  json_put_literal(json, JSON_EVENT_END);
}

void json_open_thread_args(struct json_output *json, const struct track *track) {
  JSON_PUT(json, ",\"args\":{\"tid\":", number, track->tid);
  JSON_PUT(json, ",\"thread\":", thread_label, track);
}
