// Runs a workload on a model of a server, and tells how long each request takes there. It has no randomness.
//
//   Each worker process has its threads, its GVL, and its own copy of every lock, pool and background thread.
//   The GVL goes to its waiters in order. A timer ticks while one waits, and preempts a holder that has noticed a
//     timeslice's worth of ticks. Any step but STEP_RUBY notices at most one, as it ends.
//   The holders of all processes share the CPUs evenly.
//   Requests wait in one queue. Where the workload has a dispatcher, each process's takes them from there, as soon as
//     it gets the GVL, into a queue for that process's threads. Otherwise the threads take them from there themselves.
#pragma once

#include "prediction/workload.h"

struct setting {
  uint32_t threads, workers; // At least 1.
  int64_t timeslice, tick;   // Positive.
  double cpus;
  double load;          // Multiplies the rate of arrivals.
  const double *speeds; // For each id in `span_names` and for 0: how many times faster it is, or INFINITY to omit it.
  bool descheduled;     // Whether STEP_DESCHEDULED counts.
  bool ample_pools;     // Whether every pool has a connection for each thread.
  bool saturated;       // Whether requests come as fast as they are answered, to find the capacity.
};

struct replay_result {
  bool finished;       // False after a deadlock, or if the replay would take far too long.
  uint64_t answered;   // All that are not omitted, unless `saturated`.
  double elapsed;      // From the first arrival to the last answer.
  struct buffer rows;  // See latency_rows. Empty if `saturated`.
  struct buffer waits; // A double for each resource: how long requests waited for it.
};

// For a finished workload. Returns false when out of memory. The caller frees the result's buffers either way.
bool replay(const struct workload *workload, const struct setting *setting, struct replay_result *result);
