// What every trace of one process opens with, kept for traces that begin later and where Ruby cannot be asked.
#pragma once

#include "formats/chrome/write/chrome_writer.h"

struct trace_header {
  uint32_t pid;
  struct text process_name, metadata;
};

// Copies the options' pid, process name and metadata. It must not overlap a fork. Any thread may use the result.
void trace_header_init(struct trace_header *trace_header, const struct chrome_options *options);

// As chrome_writer_init, for a trace whose times count from `origin`, on the monotonic clock.
void trace_header_begin_trace(const struct trace_header *trace_header, struct chrome_writer *writer, struct buffer *out,
                              int64_t origin);

void trace_header_free(struct trace_header *trace_header);
