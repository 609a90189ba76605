// Finds the rows in a trace's text, which comes in pieces: a bare array, or the `traceEvents` of an object.
// It holds one piece and one unfinished row at most.
#pragma once

#include "formats/chrome/read/fields.h"

enum { MAX_ROW_BYTES = 1024 * 1024, MAX_NESTING = 64 };

// How far inside JSON's brackets and strings some text has led.
struct nesting {
  uint32_t depth;
  bool in_string, escaped;
};

// All zeroes is ready for a file's first piece.
struct splitter {
  enum { FRAMER_START, FRAMER_WRAPPER, FRAMER_BEFORE_ROWS, FRAMER_ROWS, FRAMER_DONE } stage;
  bool wrapped, found_rows;
  struct buffer text;
  size_t at;         // In `text`: all before it is dealt with.
  size_t row_seen;   // How much of the row at `at` has gone into `row`.
  uint64_t dropped;  // Bytes that came before `text`.
  uint64_t newlines; // Before `at`.
  struct nesting wrapper, row;
};

bool splitter_append(struct splitter *splitter, struct text piece, struct diagnostics *diagnostics);

// Reads the next row, which is valid until the next call. Returns false when it needs more text, and on an error.
bool splitter_next(struct splitter *splitter, struct fields *fields, struct place *place,
                   struct diagnostics *diagnostics);

// For the end of the file: tells a cut from damage. Returns whether the file is whole, and sets `end`.
bool splitter_finish(struct splitter *splitter, struct fields *fields, struct place *end,
                     struct diagnostics *diagnostics);

void splitter_free(struct splitter *splitter);
