// Keeps pids and tids apart across a whole file. Perfetto misplaces names when two processes share a tid, and when a
// tid is another process's pid, so both come from one pool.
#pragma once

#include "util/map.h"

// All zeroes is an unused pool.
struct id_pool {
  struct map kept;
  uint32_t fresh_count;
};

// Above every real pid, and plainly made up.
enum { FIRST_FRESH_ID = 10000001 };

// Returns `wanted` if it is free and not 0, and otherwise a fresh id.
static inline uint32_t id_pool_claim(struct id_pool *pool, uint32_t wanted) {
  bool given_as_fresh = wanted >= FIRST_FRESH_ID && wanted - FIRST_FRESH_ID < pool->fresh_count;
  if (wanted && !given_as_fresh && !map_get(&pool->kept, wanted) && map_put(&pool->kept, wanted, pool)) return wanted;

  uint32_t fresh;
  do fresh = FIRST_FRESH_ID + pool->fresh_count++;
  while (map_get(&pool->kept, fresh));
  return fresh;
}

static inline void id_pool_free(struct id_pool *pool) { map_free(&pool->kept); }
