#include "analysis/span_filter.h"

#include <stdlib.h>

enum { WORD_BITS = 32, PROCESS_SHIFT = 44 };

static uint64_t key_of(uint32_t process, uint64_t id) { return (uint64_t)process << PROCESS_SHIFT ^ id / WORD_BITS; }

static uintptr_t word_of(const struct span_filter *filter, uint32_t process, uint64_t id) {
  return (uintptr_t)map_get(&filter->words, key_of(process, id));
}

bool span_filter_init(struct span_filter *filter, const char *glob) {
  *filter = (struct span_filter){strdup(glob)};
  return filter->glob;
}

bool span_filter_learn(struct span_filter *filter, uint32_t process, uint64_t id, struct text name) {
  if (!name.size || !text_matches_glob(name, filter->glob)) return true;
  return map_put(&filter->words, key_of(process, id),
                 (void *)(word_of(filter, process, id) | (uintptr_t)1 << id % WORD_BITS));
}

bool span_filter_has(const struct span_filter *filter, uint32_t process, uint64_t id) {
  return word_of(filter, process, id) >> id % WORD_BITS & 1;
}

void span_filter_free(struct span_filter *filter) {
  free(filter->glob);
  map_free(&filter->words);
}
