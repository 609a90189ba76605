// Who caused the stall that fired a dump: a summary of only that wait, hold or span, made beside the whole file's.
//
// Only the alert's thread counts as waiting in it, unless the alert is a hold, of which every waiter is a victim.
// It belongs to one thread at a time.
#pragma once

#include "analysis/aggregator.h"
#include "model/alert.h"
#include "model/time_range_filter.h"

struct alert_summary {
  struct alert alert;
  uint32_t pid;
  struct summary *summary; // Whole after alert_summary_finish.

  // Private.
  struct thread_filter victim;
  struct time_range_filter range_filter;
  struct aggregator aggregator;
};

// `process` gives the pid, name and metadata. Returns NULL without memory.
struct alert_summary *alert_summary_new(const struct alert *alert, const struct aggregator_options *process);

// Takes the process's whole stream, on the alert's clock.
void alert_summary_take(struct alert_summary *alert_summary, const struct event *event);

// Call it once. Returns false if the stream had nothing of the stall.
bool alert_summary_finish(struct alert_summary *alert_summary);

// After alert_summary_finish.
void alert_summary_free(struct alert_summary *alert_summary);
