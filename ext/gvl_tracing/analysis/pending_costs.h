// The waiting that one open span caused and suffered, outside its inner spans; or one thread, outside any span. It
// joins the summary only when the span closes, because the span's name can change until then. analysis/aggregator.c
// has an overview. All zeroes is an empty one. Site ids are those of the summary that it will be flushed to.
#pragma once

#include "analysis/summary.h"

// All pending costs of a process share this many entries. Past it, samples lose their site.
enum { PENDING_COSTS_MAX_ENTRIES = 32768 };

struct pending_costs {
  int64_t opened_at, waited;
  struct cost unclaimed; // Running time that no C-call sample has claimed.
  struct cost sampled;   // The part of `unclaimed` that a later sample in the same hold followed.
  struct cost gc;        // GC time that no GC sample has claimed.

  int64_t undecided; // Waiting that earlier summaries showed as `unknown`, and whose kind no later one has given.

  uint64_t hold; // The number of the hold that the next four are about.
  struct cost since_sample, gc_since_sample;
  struct cost c_call_limit; // What one C call can claim: `since_sample`, but only since the span became innermost.
  struct cost before_cut;   // The same, in earlier summaries. Its waiting is part of `undecided`.

  struct map samples; // To a struct profile_row, from a site and a kind.
};

static inline void pending_costs_enter_hold(struct pending_costs *costs, uint64_t hold) {
  if (costs->hold == hold) return;
  costs->hold = hold;
  costs->since_sample = costs->c_call_limit = costs->before_cut = costs->gc_since_sample = (struct cost){0};
}

static inline void pending_costs_add_running(struct pending_costs *costs, struct cost cost) {
  cost_add(&costs->unclaimed, cost);
  cost_add(&costs->since_sample, cost);
  cost_add(&costs->c_call_limit, cost);
}

static inline void pending_costs_add_gc(struct pending_costs *costs, struct cost cost) {
  cost_add(&costs->gc, cost);
  cost_add(&costs->gc_since_sample, cost);
}

// `entries` counts the entries in all `samples` of the process.
void pending_costs_add_sample(struct pending_costs *costs, const struct event *event, uint32_t site, uint32_t waiters,
                              uint32_t *entries);

// For a hold that goes on after the summary ends. A long time without a sample is likely a C call, whose sample is
// still to come. That time is charged to no site, so that it is not divided among the earlier samples. Returns the
// call's cost so far, for pending_costs_resume_c_call after the flush.
struct cost pending_costs_suspend_c_call(struct pending_costs *costs, int64_t now, uint32_t *entries);
void pending_costs_resume_c_call(struct pending_costs *costs, uint64_t hold, struct cost so_far);

// Charges everything under the span, thread and link of `key`, and empties `costs`.
void pending_costs_flush(struct pending_costs *costs, struct summary *summary, struct profile_key key,
                         uint32_t *entries);
