// What a row means, in a form that is small enough to be held back for sorting.
#pragma once

#include "formats/chrome/read/fields.h"

enum { MAX_NAME_BYTES = 4096 }; // Longer names, methods and paths are cut.

enum row_type {
  ROW_SKIPPED, // It repeats what other rows say, or is another tool's.

  // These describe the process, wherever they stand.
  ROW_PROCESS_NAME, // `details->name`
  ROW_METADATA,     // `details->data`

  // These have no time, only a place among the others.
  ROW_THREAD_NAME, // `details->name`
  ROW_FRAME,       // `details`: `id`, the method in `name` and the path in `data`.
  ROW_STACK,       // `details`: `id`, and struct stack_entry in `data`.

  ROW_STATE, // `word` is the state and `qualifier` the reason. `until` is NO_TIME unless it was an X row.
  ROW_STARTED_TRACING,
  ROW_STOPPED_TRACING,
  ROW_OTHER_SLICE,
  ROW_SLICE_END,  // `word` and `qualifier` are a GC label. `until` is as for ROW_STATE.
  ROW_RACTOR,     // `word`: whether it is other_ractor.
  ROW_SPAN_OPEN,  // `details`: `id`, `name`, and attributes in `data`.
  ROW_SPAN_CLOSE, // The same, and `word` is how it ended.
  ROW_MARK,       // `details`: `name` and attributes.
  ROW_SAMPLE,     // `details`: the stack's `id`, `interval` and `stall`. `word` is the kind and `qualifier` is `late`.
  ROW_LOSS,       // `details->id` is the count.
  ROW_TRACE_END,

  // Of the OS threads view. `tid` is the OS thread. With `details`, a slice of that `name` begins; else one ends.
  ROW_OS_VIEW,
};

#define NO_TIME INT64_C(-1)

// One allocation, texts included. The row's holder frees it.
struct row_details {
  size_t size;
  int64_t id, interval, stall;
  struct text name, data;
};

struct row {
  int64_t time, until;
  struct place place;
  struct row_details *details; // Or NULL.
  uint32_t pid, tid;
  uint8_t type, word, qualifier;
};

// Fills in `row`, whose `place` must be set. Returns false on an error.
bool row_decode(struct row *row, const struct fields *fields, struct diagnostics *diagnostics);

// For a row that row_decode skipped: makes it a ROW_OS_VIEW if it is a well-formed one. Returns false on an error.
bool row_decode_os_view(struct row *row, const struct fields *fields, struct diagnostics *diagnostics);

// The row that ends the slice of an X row.
struct row row_ending(const struct row *row, const struct fields *fields);
