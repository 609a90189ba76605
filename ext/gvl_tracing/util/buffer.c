#include "util/buffer.h"

#include <stdlib.h>

enum { SMALLEST_CAPACITY = 64 };

bool buffer_grow(struct buffer *buffer, size_t extra) {
  size_t capacity = buffer->capacity ? buffer->capacity : SMALLEST_CAPACITY;
  while (capacity && capacity - buffer->size <= extra) capacity *= 2;

  char *bytes = capacity ? realloc(buffer->bytes, capacity) : NULL;
  if (!bytes) {
    buffer->failed = true;
    return false;
  }
  buffer->bytes = bytes;
  buffer->capacity = capacity;
  return true;
}

void buffer_free(struct buffer *buffer) {
  free(buffer->bytes);
  *buffer = (struct buffer){0};
}
