// Turns a file's bytes into its text: through gzip, of any number of members, if the file begins as gzip does.
#pragma once

#include <zlib.h>

#include "formats/chrome/read/diagnostics.h"

enum { INFLATER_CHUNK = 64 * 1024 };

// All zeroes is ready for a file's first byte.
struct inflater {
  enum { INFLATER_NEW, INFLATER_PLAIN, INFLATER_IN_MEMBER, INFLATER_BETWEEN_MEMBERS } stage;
  z_stream stream;
  uint64_t taken;
  char chunk[INFLATER_CHUNK];
};

// Takes bytes off `input` and returns the next chunk of text, valid until the next call or as long as the input.
// Returns an empty one when it needs more input, and on an error.
struct text inflater_next(struct inflater *inflater, struct text *input, struct diagnostics *diagnostics);

static inline bool inflater_is_cut(const struct inflater *inflater) { return inflater->stage == INFLATER_IN_MEMBER; }

void inflater_free(struct inflater *inflater);
