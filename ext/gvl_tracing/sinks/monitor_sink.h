// The sink behind GvlTracing.monitor: a summary of each interval, and one of everything so far, in bounded memory.
//
// The drain thread cuts at each interval's exact end, however late the reader is. Once MONITOR_BACKLOG summaries wait
// to be taken it makes no more cuts, so the next one covers several intervals. Nothing is lost or counted twice.
//
// The functions below are for any thread. Each is answered by the sink's next EVENT_CHECKPOINT, and at once after its
// end. The summaries that they return are finished, and the caller's to free.
#pragma once

#include "analysis/aggregator.h"
#include "model/sink.h"

enum { MONITOR_BACKLOG = 4 };

// Waiting, from the sink's attachment to a checkpoint.
struct gauges {
  uint32_t tid; // The thread that asked for the checkpoint.
  uint32_t waiting_now;
  int64_t waited, thread_waited;
};

// Intervals end at `origin` plus each multiple of `interval`; 0 is for none. Returns NULL when out of memory.
struct sink *monitor_sink_new(const struct aggregator_options *options, int64_t origin, int64_t interval);

bool monitor_sink_has_interval(struct sink *sink);

// The oldest interval that has not been taken, or NULL. The last one ends with the sink.
struct summary *monitor_sink_take_interval(struct sink *sink);

// Asks for a summary of everything up to the first checkpoint at or after `time`.
void monitor_sink_ask_for_total(struct sink *sink, int64_t time);

// NULL if it has not come, or another caller has taken it.
struct summary *monitor_sink_take_total(struct sink *sink, int64_t time);

// As of the last checkpoint, or the end.
struct gauges monitor_sink_gauges(struct sink *sink);
