// Who made whom wait for locks and pools. The thread that ends a wait is often not the one to blame for it.
//
//  - A lock is blamed by chain: each releaser is charged with all waiting on that lock since its previous release.
//  - A pool is blamed by lease: each moment of waiting is split evenly among its connections, and each one's share goes
//    to whoever has it then. The share of a connection that nobody is known to have goes to nobody.
#pragma once

#include "analysis/latency.h"

void lock_blame_observe(struct aggregator *aggregator, struct track *track, const struct lock_change *change);

// For a track with a `contention`, as its state changes.
void lock_blame_end_wait(struct aggregator *aggregator, struct track *track);

// A lease belongs to the span in which it began, and after that to the next outer one.
void lock_blame_observe_span(struct aggregator *aggregator, struct track *track, const struct event *event);

// Charges all waiting so far to its waiters, and to the leases.
void lock_blame_cut(struct aggregator *aggregator);
