// A growable run of bytes. All zeroes is an empty buffer.
//
// Running out of memory is sticky: `failed` is set and what did not fit is left out, so that a caller may append many
// parts and check once.
#pragma once

#include "util/text.h"

struct buffer {
  char *bytes;
  size_t size, capacity;
  bool failed;
};

// The slow half of buffer_reserve.
bool buffer_grow(struct buffer *buffer, size_t extra);

// Returns room for `extra` more bytes, or NULL. The caller then adds what it used to `size`.
static inline char *buffer_reserve(struct buffer *buffer, size_t extra) {
  if (buffer->capacity - buffer->size <= extra && !buffer_grow(buffer, extra)) return NULL;
  return buffer->bytes + buffer->size;
}

static inline void buffer_append(struct buffer *buffer, const void *bytes, size_t size) {
  char *room = buffer_reserve(buffer, size);
  if (!room || size == 0) return;
  memcpy(room, bytes, size);
  buffer->size += size;
}

static inline void buffer_append_text(struct buffer *buffer, struct text text) {
  buffer_append(buffer, text.bytes, text.size);
}

// Takes out the `size` bytes at `at`.
static inline void buffer_remove(struct buffer *buffer, void *at, size_t size) {
  buffer->size -= size;
  memmove(at, (char *)at + size, buffer->size - (size_t)((char *)at - buffer->bytes));
}

// For a buffer that holds an array of `type`. `item` points to each in turn, and the buffer must not grow meanwhile.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define FOR_EACH(type, item, buffer)                                                                                   \
  for (type *item = (type *)(void *)(buffer)->bytes; item && (const char *)item < (buffer)->bytes + (buffer)->size;    \
       item++)
// NOLINTEND(bugprone-macro-parentheses)

// Valid until the buffer next changes.
static inline struct text buffer_text(const struct buffer *buffer) {
  return (struct text){buffer->bytes, buffer->size};
}

void buffer_free(struct buffer *buffer);
