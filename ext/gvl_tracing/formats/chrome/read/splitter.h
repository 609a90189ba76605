// Finds the JSON events in a trace's text, which comes in chunks: a bare array, or the `traceEvents` of an object.
// It holds one chunk and one unfinished JSON event at most.
#pragma once

#include "formats/chrome/read/fields.h"

enum { MAX_EVENT_BYTES = 1024 * 1024, MAX_NESTING = 64 };

// How far inside JSON's brackets and strings some text has led.
struct nesting {
  uint32_t depth;
  bool in_string, escaped;
};

// All zeroes is ready for a file's first chunk.
struct splitter {
  enum { SPLITTER_START, SPLITTER_WRAPPER, SPLITTER_BEFORE_EVENTS, SPLITTER_EVENTS, SPLITTER_DONE } stage;
  bool wrapped, found_events;
  struct buffer text;
  size_t at;         // In `text`: all before it is dealt with.
  size_t event_seen; // How much of the JSON event at `at` has been counted in `event`.
  uint64_t dropped;  // Bytes that came before `text`.
  uint64_t newlines; // Before `at`.
  struct nesting wrapper, event;
};

bool splitter_append(struct splitter *splitter, struct text chunk, struct diagnostics *diagnostics);

// Reads the next JSON event, valid until the next call. Returns false when it needs more text, and on an error.
bool splitter_next(struct splitter *splitter, struct fields *fields, struct place *place,
                   struct diagnostics *diagnostics);

// For the end of the file: tells a cut from damage. Returns whether the file is whole, and sets `end`.
bool splitter_finish(struct splitter *splitter, struct fields *fields, struct place *end,
                     struct diagnostics *diagnostics);

void splitter_free(struct splitter *splitter);
