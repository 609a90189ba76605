#include "formats/chrome/write/json_text.h"

#include <jansson.h>

#include "model/attributes.h"

enum { CACHE_BYTES = 256 * 1024, MOST_DECIMALS = 19 };

void json_text_prepare(void) { json_object_seed(0); }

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

void json_text_append_string(struct buffer *out, struct text string) { append_value(out, string_value(string)); }

static json_t *attribute_value(const struct attribute *attribute) {
  switch (attribute->type) {
    case ATTRIBUTE_BOOLEAN: return json_boolean(attribute->integer);
    case ATTRIBUTE_INTEGER: return json_integer(attribute->integer);
    case ATTRIBUTE_REAL: return json_real(attribute->real);
    case ATTRIBUTE_STRING: return string_value(attribute->string);
    default: return json_null();
  }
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
    json_text_append_string(out, (struct text){key, strlen(key)});
    buffer_append_text(out, TEXT(":"));
    if (json_is_real(value)) {
      append_real(out, value);
    } else {
      append_value(out, json_incref(value));
    }
  }
}

void json_text_append_attributes(struct buffer *out, struct text packed) {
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

void json_text_append_cached(struct buffer *out, struct json_text_cache *cache, json_text_appender *append,
                             struct text string) {
  cache->strings.byte_limit = CACHE_BYTES;
  uint32_t known = cache->strings.count;
  uint32_t id = intern_add(&cache->strings, string);
  if (id > known) {
    if (id == 1) buffer_append(&cache->ends, &(size_t){0}, sizeof(size_t));
    append(&cache->written, string);
    buffer_append(&cache->ends, &cache->written.size, sizeof(size_t));
  }

  if (!id || cache->ends.failed || cache->written.failed) {
    json_text_cache_clear(cache);
    append(out, string);
    return;
  }
  const size_t *ends = (const size_t *)(const void *)cache->ends.bytes;
  buffer_append(out, cache->written.bytes + ends[id - 1], ends[id] - ends[id - 1]);
}

void json_text_cache_clear(struct json_text_cache *cache) {
  intern_clear(&cache->strings);
  buffer_free(&cache->ends);
  buffer_free(&cache->written);
}
