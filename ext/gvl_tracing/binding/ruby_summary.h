// Copies a finished summary into Ruby's arrays and hashes. SummaryRows (lib/gvl_tracing/summary_rows.rb) names their
// columns.
#pragma once

#include <ruby.h>

#include "analysis/summary.h"

// `origin` is taken off every instant. Raises NoMemoryError if the summary ran out of memory.
VALUE ruby_summary(const struct summary *summary, int64_t origin);
