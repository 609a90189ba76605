// What one span's own code, or one thread's outside any span, has cost and suffered so far. It waits here because a
// span's name is not final until it closes. All zeroes is an empty bill.
//
// Which time a sample explains is set out at struct sample. Its ids are those of the summary that it will be paid into.
#pragma once

#include "analysis/summary.h"

// All open bills of a process share this many entries. Past it, samples lose their site.
enum { BILL_MAX_ENTRIES = 32768 };

struct bill {
  int64_t opened_at, waited;
  struct cost rest, covered, gc; // `gc` is what no sample has taken.

  // What has come since the last sample in the hold that is numbered `hold`. `stretch` is the part of `uncovered`
  // since the bill last became its thread's innermost, which is as long as one C call can have lasted.
  uint64_t hold;
  struct cost uncovered, stretch, unsampled_gc;

  struct map samples; // To a struct profile_row, from a site and a kind.
};

static inline void bill_enter_hold(struct bill *bill, uint64_t hold) {
  if (bill->hold == hold) return;
  bill->hold = hold;
  bill->uncovered = bill->stretch = bill->unsampled_gc = (struct cost){0};
}

static inline void bill_add_running(struct bill *bill, struct cost cost) {
  cost_add(&bill->rest, cost);
  cost_add(&bill->uncovered, cost);
  cost_add(&bill->stretch, cost);
}

static inline void bill_add_gc(struct bill *bill, struct cost cost) {
  cost_add(&bill->gc, cost);
  cost_add(&bill->unsampled_gc, cost);
}

// `entries` counts those of all open bills.
void bill_add_sample(struct bill *bill, const struct event *event, uint32_t site, uint32_t waiters, uint32_t *entries);

// For a hold that goes on after the summary ends. A long stretch is likely a C call, whose sample is still to come; it
// is kept from the samples that came before, which would be the wrong code.
void bill_set_stretch_aside(struct bill *bill, int64_t now, uint32_t *entries);

// Charges everything under the span, thread and link of `key`, and leaves the bill empty.
void bill_pay(struct bill *bill, struct summary *summary, struct profile_key key, uint32_t *entries);
