// What a sink is told about this process. The texts are copied into `room`, which must outlive the options.
#pragma once

#include "analysis/aggregator.h"
#include "cruby/ruby_text.h"
#include "model/writer.h"

struct trace_header_room {
  char name[TEXT_LIMIT], metadata[ATTRIBUTES_LIMIT];
};

// From a Hash with the keys `process_name` and `metadata`. This is where the format of recorded traces is chosen.
struct writer_options native_writer_options(struct trace_header_room *room, VALUE options);

struct aggregator_options native_aggregator_options(struct trace_header_room *room, VALUE process_name, VALUE metadata);
