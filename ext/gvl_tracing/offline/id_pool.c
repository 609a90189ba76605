#include "offline/id_pool.h"

// Above every real pid, and plainly made up.
enum { FIRST_FRESH_ID = 10000001 };

uint32_t id_pool_claim(struct id_pool *pool, uint32_t wanted) {
  bool given_as_fresh = wanted >= FIRST_FRESH_ID && wanted - FIRST_FRESH_ID < pool->fresh_count;
  if (wanted && !given_as_fresh && !map_get(&pool->kept, wanted) && map_put(&pool->kept, wanted, pool)) return wanted;

  uint32_t fresh;
  do fresh = FIRST_FRESH_ID + pool->fresh_count++;
  while (map_get(&pool->kept, fresh));
  return fresh;
}

void id_pool_free(struct id_pool *pool) { map_free(&pool->kept); }
