// Turns a snapshot into a stack of libraries and offsets, by the libraries' unwind tables. No frame pointer is needed.
//
// libdw gets only copies, of the stack and of the tables, so it reads no file and no memory that can change. Where a
// function has no tables the stack ends, since libdw would guess from there on.
//
// All zeroes is an unwinder without libdw, which finds only the innermost frame. It belongs to one thread at a time,
// and must not move.
#pragma once

#include "native/branch_records.h"
#include "native/libdw.h"
#include "native/libraries.h"
#include "native/snapshot.h"

enum { NATIVE_MAX_DEPTH = 2 * MOST_BRANCHES };

struct unwinder {
  const struct libdw *libdw; // For the owner to set.
  struct libraries libraries;

  // Private.
  struct dwfl *dwfl;
  const struct snapshot *snapshot;
  int64_t at;
  uint32_t depth;
  struct frame frames[NATIVE_MAX_DEPTH];
};

// `at` is when the snapshot was taken, on the monotonic clock. The stack is as in struct native_sample, and is valid
// until the next call. It is empty if even the innermost frame is not certain.
struct stack unwinder_stack(struct unwinder *unwinder, const struct snapshot *snapshot, int64_t at);

// The same for branches that were taken after `at`. They end before the first that is not certain.
struct stack unwinder_branches(struct unwinder *unwinder, const struct branches *branches, int64_t at);

// It is then all zeroes.
void unwinder_free(struct unwinder *unwinder);
