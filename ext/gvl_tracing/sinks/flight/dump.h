// Writes a frozen window as a trace, with a mark that says why. All of it may block, so none is for the drain thread.
#pragma once

#include "model/writer.h"
#include "sinks/flight/triggers.h"
#include "sinks/flight/window.h"
#include "util/output.h"

struct dump {
  struct frozen_window past; // Writing uses it up.
  const struct writer_options *writer_options;
  struct incident incident;   // Without a limit, the dump was asked for.
  _Atomic uint64_t *progress; // Grows with every write.
};

// The trigger's word, or "request".
static inline const char *dump_cause(const struct dump *dump) {
  return dump->incident.limit ? trigger_names[dump->incident.trigger] : "request";
}

// Finishes the output. Returns 0 or an errno.
int dump_to_output(struct dump *dump, struct output *output);

// Writes a hidden file beside the absolute `path`, and renames it when it is whole. A name that ends in .gz is
// compressed. Returns 0 or an errno.
int dump_to_path(struct dump *dump, const char *path);
