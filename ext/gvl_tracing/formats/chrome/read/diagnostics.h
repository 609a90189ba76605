// What goes wrong while a trace is read: the first error, which ends the reading, and oddities, which are counted.
#pragma once

#include "formats/chrome/read/trace_reader.h"

// Both count from 1, in the text after decompression.
struct place {
  uint64_t line, byte;
};

enum oddity { ODDITY_FOREIGN_SLICE, ODDITY_OVERLAP, ODDITY_UNDEFINED_STACK, ODDITY_DISK_FULL, ODDITY_COUNT };

// All zeroes is a clean slate.
struct problems {
  struct trace_outcome outcome;
  uint64_t oddities[ODDITY_COUNT];
};

static inline bool problems_failed(const struct problems *problems) { return problems->outcome.error[0]; }

// Keeps the first error only. `place` may be NULL. Returns false, for the caller to pass on.
__attribute__((format(printf, 3, 4))) bool problems_fail(struct problems *problems, const struct place *place,
                                                         const char *format, ...);

bool problems_out_of_memory(struct problems *problems);

// Fills in `complete` and the warnings. `cut_at` is NULL for a whole file.
void problems_conclude(struct problems *problems, const struct place *cut_at);
