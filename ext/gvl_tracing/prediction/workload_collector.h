// Adds one process's requests to a workload. Waiting for the GVL, a lock or a pool is left out of every script, since a
// replay works that out anew. So is a request that the recording began or ended in.
// A collector belongs to one thread at a time, and must not move.
#pragma once

#include "model/timeline.h"
#include "prediction/workload.h"

struct workload_collector {
  // Private.
  struct workload *workload;
  struct timeline timeline;
  struct buffer backgrounds, leased; // `leased` has a uint32_t for each resource.
  struct track *last_other_holder;   // Of the threads that serve no request.
  int64_t released_at;               // While the GVL is on its way to a waiter; otherwise 0.
  size_t waits_to_start;             // Between an idle thread's waking and its request's span, the last time.
  uint64_t served, wakes;
  uint32_t serving_threads, most_serving_threads, stated_threads;
};

// The workload must outlive the collector.
void workload_collector_init(struct workload_collector *collector, struct workload *workload);

void workload_collector_take(struct workload_collector *collector, const struct event *event);

void workload_collector_free(struct workload_collector *collector);
