// Copies what the trace reader reports into Ruby.
#pragma once

#include <ruby.h>

#include "formats/chrome/read/trace_reader.h"

// The error or nil, whether the file was complete, and the warnings.
VALUE ruby_trace_outcome(const struct trace_outcome *outcome);

// Packed attributes as a Hash with Symbol keys.
VALUE ruby_trace_attributes(struct text packed);
