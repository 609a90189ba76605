#include "formats/json_text.h"

#include <jansson.h>

#include "core/attributes.h"

enum { CACHE_BYTES = 256 * 1024 };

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
  append_value(out, object);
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
