// The sink that streams a trace into a file. It completes the file early, and says so, rather than use the disk's
// reserve (output_room).
#pragma once

#include "model/sink.h"
#include "formats/chrome/write/chrome_writer.h"

struct trace_file_options {
  struct chrome_options chrome;
  const char *path; // Absolute, or NULL.
  bool compressed;
  uint64_t max_events; // The file is completed after this many changes of state; 0 for no limit.
};

struct trace_file_outcome {
  int error; // The errno that ended writing early, or 0.
  uint64_t lost_events;
};

// Writes to a duplicate of `fd`. Returns 0 and the sink's first reference, or an errno.
int trace_file_new(int fd, const struct trace_file_options *options, struct sink **sink);

// For a sink whose REQUEST_DETACH has been served, and that was not abandoned.
struct trace_file_outcome trace_file_outcome(const struct sink *sink);
