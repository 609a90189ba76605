// What goes wrong while a trace is read: the first error, which ends the reading, and a count of each kind of warning.
#pragma once

#include "formats/chrome/read/trace_reader.h"

// Both count from 1, in the text after decompression.
struct place {
  uint64_t line, byte;
};

enum warning { WARNING_UNKNOWN_SLICE, WARNING_OVERLAP, WARNING_UNDEFINED_STACK, WARNING_DISK_FULL, WARNING_COUNT };

// All zeroes is no error and no warning.
struct diagnostics {
  struct trace_outcome outcome;
  uint64_t warning_counts[WARNING_COUNT];
};

static inline bool diagnostics_failed(const struct diagnostics *diagnostics) { return diagnostics->outcome.error[0]; }

// Keeps the first error only. `place` may be NULL. Returns false, for the caller to pass on.
__attribute__((format(printf, 3, 4))) bool diagnostics_fail(struct diagnostics *diagnostics, const struct place *place,
                                                            const char *format, ...);

bool diagnostics_out_of_memory(struct diagnostics *diagnostics);

// Fills in `complete` and the warnings. `cut_at` is NULL for a whole file.
void diagnostics_conclude(struct diagnostics *diagnostics, const struct place *cut_at);
