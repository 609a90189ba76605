// The sink behind GVL_TRACING_MONITOR: a monitor that prints each interval on standard error, as one line of
// `key=value` pairs. The drain thread prints, so it needs neither a Ruby thread nor the GVL.
//
// While standard error cannot take a line, intervals wait in the monitor's backlog.
#pragma once

#include "sinks/monitor_sink.h"

// As monitor_sink_new. `interval` must not be 0. In a forked child, `log_inode` is that of its parent's standard error;
// elsewhere it is 0.
struct sink *monitor_log_new(const struct aggregator_options *options, int64_t origin, int64_t interval,
                             uint64_t log_inode);
