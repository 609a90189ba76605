// Decodes the CPU's last branches from the records of a Linux perf event. It only reads bytes, so it needs no such CPU.
// perf_event_open(2) gives the layout.
#pragma once

#include <stdint.h>

#include "util/text.h"

enum { MOST_BRANCHES = 64 };

struct branch {
  uint64_t from, to;
};

// Newest first.
struct branches {
  uint32_t count;
  struct branch list[MOST_BRANCHES];
};

// The two members of the event's `struct perf_event_attr` that decide where a sample has its branches.
struct record_layout {
  uint64_t sample_type, branch_sample_type;
};

// `record` is one whole record, with its header. Returns false, and leaves `branches` alone, unless it is a
// well-formed sample that has a list of branches. Past MOST_BRANCHES, the oldest are left out.
bool branches_decode(struct branches *branches, struct record_layout layout, struct text record);

// Decodes the newest such sample between two positions of a ring, whose size is a power of two.
bool branches_decode_newest(struct branches *branches, struct record_layout layout, struct text ring, uint64_t tail,
                            uint64_t head);
