// Keeps pids and tids apart across a whole file. Perfetto misplaces names when two processes share a tid, and when a
// tid is another process's pid, so both come from one pool.
#pragma once

#include "util/map.h"

// All zeroes is an unused pool.
struct id_pool {
  struct map kept;
  uint32_t fresh_count;
};

// Returns `wanted` if it is free and not 0, and otherwise a fresh id.
uint32_t id_pool_claim(struct id_pool *pool, uint32_t wanted);

void id_pool_free(struct id_pool *pool);
