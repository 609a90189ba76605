// Borrowed runs of bytes, and the one place where arbitrary bytes become valid UTF-8.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

// Not NUL-terminated, and may hold NULs. `bytes` may be NULL when `size` is 0.
struct text {
  const char *bytes;
  size_t size;
};

#define TEXT(literal) ((struct text){"" literal, sizeof(literal) - 1})

static inline struct text text_of(const char *string) { return (struct text){string, strlen(string)}; }

static inline bool text_equal(struct text a, struct text b) {
  return a.size == b.size && (a.size == 0 || memcmp(a.bytes, b.bytes, a.size) == 0);
}

// Copies as many whole characters as fit in `room` bytes, with U+FFFD for each invalid byte. Returns the size written.
size_t text_copy_valid(char *destination, size_t room, struct text source);

// As fnmatch, except that a text such as "worker [1]" also matches itself. Without memory it returns false.
bool text_matches_glob(struct text text, const char *glob);

// Replaces `*owned` with a heap copy of `source`. Without memory it becomes empty.
void text_assign(struct text *owned, struct text source);

// Frees what text_assign allocated, and leaves the text empty.
void text_free(struct text *owned);
