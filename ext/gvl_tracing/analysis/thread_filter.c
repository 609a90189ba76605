#include "analysis/thread_filter.h"

#include <fnmatch.h>
#include <stdlib.h>

static uint64_t key_of(uint32_t process, uint32_t tid) { return (uint64_t)process << 32 | tid; }

bool thread_filter_init(struct thread_filter *filter, const char *glob) {
  *filter = (struct thread_filter){strdup(glob), fnmatch(glob, "", 0) == 0};
  return filter->glob;
}

bool thread_filter_learn(struct thread_filter *filter, uint32_t process, uint32_t tid, struct text name) {
  char *string = strndup(name.size ? name.bytes : "", name.size);
  if (!string) return false;
  // A name such as "worker [1]" should find itself.
  bool matches = strcmp(filter->glob, string) == 0 || fnmatch(filter->glob, string, 0) == 0;
  free(string);

  if (matches != filter->has_nameless) return map_put(&filter->exceptions, key_of(process, tid), filter);
  map_remove(&filter->exceptions, key_of(process, tid));
  return true;
}

bool thread_filter_has(const struct thread_filter *filter, uint32_t process, uint32_t tid) {
  return filter->has_nameless == !map_get(&filter->exceptions, key_of(process, tid));
}

void thread_filter_free(struct thread_filter *filter) {
  free(filter->glob);
  map_free(&filter->exceptions);
}
