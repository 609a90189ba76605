// Gives native samples to the Ruby sample that ends their stall or their pauses, and so to its site. Until that comes
// they wait here. All zeroes is an empty one. One serves a process, since only the holder is sampled.
#pragma once

#include "analysis/summary.h"

struct native_samples {
  struct buffer waiting;
  struct symbols stacks;    // Of those that wait. They are not the summary's, which may be cut meanwhile.
  uint32_t tid;             // Whose they are.
  int64_t past[KIND_COUNT]; // How much of the present stall the earlier parts' Ruby samples have covered.
};

void native_samples_add(struct native_samples *samples, struct summary *summary, const struct event *event);

// For each Ruby sample. Those of its stall that are not certainly its own go to no site.
void native_samples_claim(struct native_samples *samples, struct summary *summary, const struct event *event,
                          uint32_t site);

// For the end of a hold. What still waits goes to no site, as in a call that had not returned when the trace ended.
void native_samples_flush(struct native_samples *samples, struct summary *summary);

void native_samples_free(struct native_samples *samples);
