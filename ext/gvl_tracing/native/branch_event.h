// A perf event that samples one thread's last user-space branches into a ring. It sends no signal, and keeps no
// descriptor: the ring's mapping keeps the event open, and a forked child does not inherit that.
// All zeroes is a closed one. It belongs to one thread at a time.
#pragma once

#include "native/branch_records.h"

struct branch_event {
  void *mapping;
};

// Returns 0 or an errno. It can take milliseconds.
int branch_event_open(struct branch_event *event, uint32_t os_thread_id);

// Empties the ring, and returns whether it had a sample. `branches` is then the newest.
bool branch_event_read(struct branch_event *event, struct branches *branches);

// It may be repeated.
void branch_event_close(struct branch_event *event);
