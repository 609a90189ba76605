// The sink behind GvlTracing.measure: one summary of everything from its attachment to its end.
#pragma once

#include "analysis/aggregator.h"
#include "model/sink.h"

// Returns NULL when out of memory.
struct sink *summary_sink_new(const struct aggregator_options *options);

// The finished summary, which the sink owns; NULL until it has been detached. For any thread.
const struct summary *summary_sink_result(const struct sink *sink);
