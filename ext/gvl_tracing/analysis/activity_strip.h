// The data behind a report's sparkline, in fixed memory: one thread's time by activity, in buckets that double in width
// whenever it outgrows them. Buckets begin at multiples of their width, so any two strips fit one grid.
#pragma once

#include <stdint.h>

#include "model/enums.h"

enum { STRIP_BUCKETS = 128 };
enum activity { ACTIVITY_RUNNING, ACTIVITY_GC, ACTIVITY_WANTS_GVL, ACTIVITY_IDLE, ACTIVITY_UNKNOWN, ACTIVITY_COUNT };

// Bucket n begins at the time (first + n) * 2^shift.
struct grid {
  int64_t first;
  int shift;
};

struct activity_strip {
  struct grid grid;
  int64_t time[STRIP_BUCKETS][ACTIVITY_COUNT];
};

// The finest grid that covers both instants.
struct grid grid_covering(int64_t began, int64_t ended);

// For a strip that is zeroed but for its grid. Nothing may be added before the grid's beginning.
void activity_strip_add(struct activity_strip *strip, enum state state, int64_t began, int64_t ended);

// `into` grows to cover all of `from`, which must not begin before it.
void activity_strip_merge(struct activity_strip *into, const struct activity_strip *from);

// `grid` covers all that was added, and is no finer than the strip's.
void activity_strip_regrid(struct activity_strip *strip, struct grid grid);
