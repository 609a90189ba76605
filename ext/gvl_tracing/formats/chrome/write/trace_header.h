// What every trace of one process opens with, kept for traces that begin later and where Ruby cannot be asked.
#pragma once

#include "formats/chrome/write/chrome_writer.h"

struct heading {
  uint32_t pid;
  struct text process_name, metadata;
};

// Copies the options' pid, process name and metadata. It must not overlap a fork. Any thread may use the result.
void heading_init(struct heading *heading, const struct chrome_options *options);

// As chrome_writer_init, for a trace whose times count from `origin`, on the monotonic clock.
void heading_begin_trace(const struct heading *heading, struct chrome_writer *writer, struct buffer *out,
                         int64_t origin);

void heading_free(struct heading *heading);
