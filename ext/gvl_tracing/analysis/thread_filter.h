// The threads whose last name matches a glob. A name can come at any time, in other tools' files at the very end, so
// it takes a pass of its own over the events to learn them.
#pragma once

#include "util/map.h"
#include "util/text.h"

struct thread_filter {
  char *glob;
  bool has_nameless;     // Whether the glob matches a thread without a name.
  struct map exceptions; // The threads that match differently from one without a name.
};

// Both return false when out of memory. `process` is an aggregator's number.
bool thread_filter_init(struct thread_filter *filter, const char *glob);
bool thread_filter_learn(struct thread_filter *filter, uint32_t process, uint32_t tid, struct text name);

// A filter that has only this thread, and no glob. Returns false when out of memory.
bool thread_filter_init_with_one(struct thread_filter *filter, uint32_t process, uint32_t tid);

bool thread_filter_has(const struct thread_filter *filter, uint32_t process, uint32_t tid);

// Takes a zeroed one too.
void thread_filter_free(struct thread_filter *filter);
