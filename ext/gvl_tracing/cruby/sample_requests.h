// Decides when the main Ractor's holder is sampled. It runs on the drain thread, and cruby/sampler.h takes the samples.
//
// Every few milliseconds of a hold that someone waits for, or that has lasted, it requests a sample through a stall
// meter (cruby/stall_meter.h). While the holder stalls, it has the stack read from outside (cruby/stack_reader.h).
//
// Deep stacks, as in Rails, are costly, so they are sampled half as often until a stall is met. While threads contend
// in brief holds, most of those samples would be skipped, so the drain thread polls slower still until it meets a long
// hold.
#pragma once

#include "cruby/stack_reader.h"

#define REQUEST_SPACING (3 * MILLISECOND)
#define NOTICEABLE_STALL (20 * MICROSECOND) // Ruby code runs the job sooner, even with cold caches.
#define STALL_WORTH_A_STACK MILLISECOND

enum { ALL_SAMPLES = 1024 };

// What the drain thread and the holder share.
struct sample_requests {
  struct stall_meter meter;
  struct stack_reader reader;
  _Atomic int64_t requested_interval; // From the round before the pending request's.
  _Atomic int64_t last_stall;         // When the drain thread or the holder last met one.

  // Written by the holder.
  atomic_int usual_depth;   // The last stack's.
  atomic_int stalled_share; // Of recent samples, out of ALL_SAMPLES.
};

extern struct sample_requests sample_requests;

// The recorder's `poll`.
int64_t sample_requests_poll(const struct timeline *timeline, bool undecided);
