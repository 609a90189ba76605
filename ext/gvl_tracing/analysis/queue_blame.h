// Who kept a request or a job in the queue.
//
// A worker is a thread that has run one. Its occupant is the outermost such span that is open on it, and it is free
// while it waits or sleeps without one. While no worker is free, each moment of queue time is split evenly among the
// occupants. While one is free, or the server may still start one, the time is nobody's.
//
// A span's queue time is known only as it opens, and lies in the past. So the recent occupants are remembered, with a
// running sum of one occupant's share of the time: the difference between two readings is what it caused each waiter.
#pragma once

#include "analysis/latency.h"

// Reads the span's role and queue time from its attributes.
void queue_blame_open_span(struct aggregator *aggregator, struct track *track, struct span *span);

// As the track's occupant ends or pauses.
void queue_blame_close_occupant(struct aggregator *aggregator, struct track *track);

// For a worker without an occupant, before the change is applied.
void queue_blame_observe_state(struct aggregator *aggregator, struct track *track, enum state to);

// Charges all that the occupants have caused so far.
void queue_blame_cut(struct aggregator *aggregator);

// Takes NULL too.
void workers_free(struct workers *workers);
