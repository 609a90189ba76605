#include "util/text.h"

#include <fnmatch.h>
#include <stdint.h>
#include <stdlib.h>

// The length of the well-formed multi-byte character at `at`, or 0. Overlong forms and surrogates are ill-formed.
static size_t character_length(const uint8_t *at, size_t available) {
  static const uint32_t smallest_of_length[] = {0, 0, 0x80, 0x800, 0x10000};

  if (at[0] < 0xC0 || at[0] > 0xF4) return 0;
  size_t length = 2 + (size_t)(at[0] >= 0xE0) + (size_t)(at[0] >= 0xF0);
  if (length > available) return 0;

  uint32_t code = at[0] & (0x7FU >> length);
  for (size_t i = 1; i < length; i++) {
    if ((at[i] & 0xC0) != 0x80) return 0;
    code = code << 6 | (at[i] & 0x3FU);
  }
  bool surrogate = code >= 0xD800 && code <= 0xDFFF;
  return code >= smallest_of_length[length] && code <= 0x10FFFF && !surrogate ? length : 0;
}

size_t text_copy_valid(char *destination, size_t room, struct text source) {
  size_t written = 0;
  for (size_t read = 0; read < source.size && written < room;) {
    const uint8_t *at = (const uint8_t *)source.bytes + read;
    if (*at < 0x80) {
      destination[written++] = source.bytes[read++];
      continue;
    }
    size_t length = character_length(at, source.size - read);
    struct text character = length ? (struct text){source.bytes + read, length} : TEXT("\xEF\xBF\xBD");
    if (character.size > room - written) break;
    memcpy(destination + written, character.bytes, character.size);
    written += character.size;
    read += length ? length : 1;
  }
  return written;
}

bool text_matches_glob(struct text text, const char *glob) {
  char *string = strndup(text.size ? text.bytes : "", text.size);
  bool matches = string && (strcmp(glob, string) == 0 || fnmatch(glob, string, 0) == 0);
  free(string);
  return matches;
}

void text_assign(struct text *owned, struct text source) {
  char *copy = source.size ? malloc(source.size) : NULL;
  if (copy) memcpy(copy, source.bytes, source.size);
  text_free(owned); // Last, because `source` may be the old value.
  *owned = (struct text){copy, copy ? source.size : 0};
}

void text_free(struct text *owned) {
  free((void *)owned->bytes);
  *owned = (struct text){0};
}
