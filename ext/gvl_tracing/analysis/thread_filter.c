#include "analysis/thread_filter.h"

#include <fnmatch.h>
#include <stdlib.h>

static uint64_t key_of(uint32_t process, uint32_t tid) { return (uint64_t)process << 32 | tid; }

bool thread_choice_init(struct thread_choice *choice, const char *glob) {
  *choice = (struct thread_choice){strdup(glob), fnmatch(glob, "", 0) == 0};
  return choice->glob;
}

bool thread_choice_learn(struct thread_choice *choice, uint32_t process, uint32_t tid, struct text name) {
  char *string = strndup(name.size ? name.bytes : "", name.size);
  if (!string) return false;
  // A name such as "worker [1]" should find itself.
  bool matches = strcmp(choice->glob, string) == 0 || fnmatch(choice->glob, string, 0) == 0;
  free(string);

  if (matches != choice->has_nameless) return map_put(&choice->exceptions, key_of(process, tid), choice);
  map_remove(&choice->exceptions, key_of(process, tid));
  return true;
}

bool thread_choice_has(const struct thread_choice *choice, uint32_t process, uint32_t tid) {
  return choice->has_nameless == !map_get(&choice->exceptions, key_of(process, tid));
}

void thread_choice_free(struct thread_choice *choice) {
  free(choice->glob);
  map_free(&choice->exceptions);
}
