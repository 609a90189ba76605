// A coarse picture of one thread's life in fixed memory: its time by activity, in buckets that double in width
// whenever it outgrows them. Buckets begin at multiples of their width, so any two lanes fit one grid.
#pragma once

#include <stdint.h>

#include "model/enums.h"

enum { LANE_BUCKETS = 128 };
enum activity { ACTIVITY_RUNNING, ACTIVITY_GC, ACTIVITY_WANTS_GVL, ACTIVITY_IDLE, ACTIVITY_UNKNOWN, ACTIVITY_COUNT };

// Bucket n begins at the time (first + n) * 2^shift.
struct grid {
  int64_t first;
  int shift;
};

struct lane {
  struct grid grid;
  int64_t time[LANE_BUCKETS][ACTIVITY_COUNT];
};

// The finest grid that covers both instants.
struct grid grid_covering(int64_t began, int64_t ended);

// For a lane that is zeroed but for its grid. Nothing may be added before the grid's beginning.
void lane_add(struct lane *lane, enum state state, int64_t began, int64_t ended);

// `into` grows to cover all of `from`, which must not begin before it.
void lane_merge(struct lane *into, const struct lane *from);

// `grid` covers all that was added, and is no finer than the lane's.
void lane_regrid(struct lane *lane, struct grid grid);
