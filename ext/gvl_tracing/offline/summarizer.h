// Reads any number of trace files, one after another, into one summary. Like the reader, it does no I/O, and
// belongs to one thread at a time. Time that several files record of one process counts once, from the first of them.
//
//   for each file:
//     if a glob filters, a first pass: summarizer_open(summarizer, PASS_NAMES, offset), feed..., close
//     summarizer_open(summarizer, PASS_EVENTS, offset), feed..., close
//   summarizer_finish(summarizer)
#pragma once

#include "analysis/summary.h"
#include "formats/chrome/read/trace_reader.h"
#include "offline/alert_summary.h"
#include "prediction/workload.h"

// All of it is copied.
struct summarizer_options {
  unsigned by;          // Of enum dimension.
  const uint32_t *pids; // NULL for every process.
  size_t pid_count;
  const char *thread_glob; // NULL for every thread.
  int64_t from, to;
  const char *span_glob; // NULL for every span. With `slowest`, it only picks the instances.
  size_t slowest;        // How many instances to keep in the summary's `slowest`, if any.
  struct text id;        // Unless it is empty, only instances with this id.
  bool histories;        // With `slowest`: keep histories too, and let `span_glob` both filter and pick.
};

enum summarizer_pass { PASS_NAMES, PASS_EVENTS };

struct summarizer;

// Returns NULL when out of memory.
struct summarizer *summarizer_new(const struct summarizer_options *options);

// Before the first file: also collect a workload. Returns false when out of memory.
bool summarizer_collect_workload(struct summarizer *summarizer, size_t step_limit);

// `offset`, from 0 to 4e18, is added to the file's times, which puts them on the clock of `from`, `to` and the summary.
// Returns false when out of memory.
bool summarizer_open(struct summarizer *summarizer, enum summarizer_pass pass, int64_t offset);

// For an open file. Returns false once there is an error, which summarizer_close tells.
bool summarizer_feed(struct summarizer *summarizer, const void *bytes, size_t size);
void summarizer_close(struct summarizer *summarizer, struct trace_outcome *outcome);

// Call it once, with no file open. The summarizer owns the result.
const struct summary *summarizer_finish(struct summarizer *summarizer);

// After summarizer_finish: where the summarizer keeps its workload. Whoever sets that to NULL owns it.
struct workload **summarizer_workload(struct summarizer *summarizer);

enum { SUMMARIZER_MAX_ALERTS = 3 };

// The most severe alerts of the dumps that were read, worst first, as far as they began between `from` and `to` or
// went on then. With a glob or `slowest`, which ask about other threads or spans, there are none.
struct kept_alerts {
  struct alert_summary *worst[SUMMARIZER_MAX_ALERTS + 1]; // The last is room for a newcomer.
  size_t count, left_out;
};

// With no file open. The summarizer owns the result.
const struct kept_alerts *summarizer_alerts(const struct summarizer *summarizer);

// At any time. Takes NULL too.
void summarizer_free(struct summarizer *summarizer);
