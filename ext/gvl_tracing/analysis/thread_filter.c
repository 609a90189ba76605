#include "analysis/thread_filter.h"

#include <stdlib.h>

static uint64_t key_of(uint32_t process, uint32_t tid) { return (uint64_t)process << 32 | tid; }

bool thread_filter_init(struct thread_filter *filter, const char *glob) {
  *filter = (struct thread_filter){strdup(glob), text_matches_glob(TEXT(""), glob)};
  return filter->glob;
}

bool thread_filter_learn(struct thread_filter *filter, uint32_t process, uint32_t tid, struct text name) {
  bool matches = text_matches_glob(name, filter->glob);
  if (matches != filter->has_nameless) return map_put(&filter->exceptions, key_of(process, tid), filter);
  map_remove(&filter->exceptions, key_of(process, tid));
  return true;
}

bool thread_filter_init_with_one(struct thread_filter *filter, uint32_t process, uint32_t tid) {
  *filter = (struct thread_filter){0};
  return map_put(&filter->exceptions, key_of(process, tid), filter);
}

bool thread_filter_has(const struct thread_filter *filter, uint32_t process, uint32_t tid) {
  return filter->has_nameless == !map_get(&filter->exceptions, key_of(process, tid));
}

void thread_filter_free(struct thread_filter *filter) {
  free(filter->glob);
  map_free(&filter->exceptions);
}
