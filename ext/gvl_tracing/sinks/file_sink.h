// The sink that streams a trace into a file. It completes the file early, and says so, rather than use the disk's
// reserve (output_room).
#pragma once

#include "model/sink.h"
#include "model/writer.h"

struct file_sink_options {
  struct writer_options writer;
  const char *path; // Absolute, or NULL.
  bool compressed;
  uint64_t max_events; // The file is completed after this many changes of state; 0 for no limit.
};

struct file_sink_outcome {
  int error; // The errno that ended writing early, or 0.
  uint64_t lost_events;
};

// Writes to a duplicate of `fd`. Returns 0 and the sink's first reference, or an errno.
int file_sink_new(int fd, const struct file_sink_options *options, struct sink **sink);

// For a sink whose REQUEST_DETACH has been served, and that was not abandoned.
struct file_sink_outcome file_sink_outcome(const struct sink *sink);
