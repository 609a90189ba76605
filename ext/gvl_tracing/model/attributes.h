// Keys with scalar values, packed into one run of bytes so that they can pass through the ring and be copied whole.
// Packed lists may be joined end to end; where a key repeats, the last value counts.
#pragma once

#include <stdint.h>

#include "util/buffer.h"

enum attribute_type { ATTRIBUTE_NULL, ATTRIBUTE_BOOLEAN, ATTRIBUTE_INTEGER, ATTRIBUTE_REAL, ATTRIBUTE_STRING };

struct attribute {
  struct text key;
  enum attribute_type type;
  union {
    int64_t integer; // Also a boolean's 0 or 1.
    double real;     // Always finite.
  };
  struct text string;
};

size_t attributes_packed_size(const struct attribute *attribute);

void attributes_append(struct buffer *packed, const struct attribute *attribute);

// Takes the first attribute off `packed`, and points into its bytes. Returns false at the end.
bool attributes_next(struct text *packed, struct attribute *attribute);
