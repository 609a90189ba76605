// The spans that have had a name that matches a glob. A span may get its name only as it ends, so it takes a pass of
// its own over the events to learn them. It needs about a bit for each span.
#pragma once

#include "util/map.h"
#include "util/text.h"

struct span_filter {
  char *glob;
  struct map words; // The bits of 32 spans each, by their process and their ids' upper bits.
};

// Both return false when out of memory. `process` is as for a thread filter.
bool span_filter_init(struct span_filter *filter, const char *glob);
bool span_filter_learn(struct span_filter *filter, uint32_t process, uint64_t id, struct text name);

bool span_filter_has(const struct span_filter *filter, uint32_t process, uint64_t id);

// Takes a zeroed one too.
void span_filter_free(struct span_filter *filter);
