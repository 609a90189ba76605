#include "analysis/thread_filter.h"

#include <fnmatch.h>
#include <stdlib.h>

static uint64_t key_of(uint32_t process, uint32_t tid) { return (uint64_t)process << 32 | tid; }

bool thread_filter_init(struct thread_filter *thread_filter, const char *glob) {
  *thread_filter = (struct thread_filter){strdup(glob), fnmatch(glob, "", 0) == 0};
  return thread_filter->glob;
}

bool thread_filter_learn(struct thread_filter *thread_filter, uint32_t process, uint32_t tid, struct text name) {
  char *string = strndup(name.size ? name.bytes : "", name.size);
  if (!string) return false;
  // A name such as "worker [1]" should find itself.
  bool matches = strcmp(thread_filter->glob, string) == 0 || fnmatch(thread_filter->glob, string, 0) == 0;
  free(string);

  if (matches != thread_filter->has_nameless)
    return map_put(&thread_filter->exceptions, key_of(process, tid), thread_filter);
  map_remove(&thread_filter->exceptions, key_of(process, tid));
  return true;
}

bool thread_filter_has(const struct thread_filter *thread_filter, uint32_t process, uint32_t tid) {
  return thread_filter->has_nameless == !map_get(&thread_filter->exceptions, key_of(process, tid));
}

void thread_filter_free(struct thread_filter *thread_filter) {
  free(thread_filter->glob);
  map_free(&thread_filter->exceptions);
}
