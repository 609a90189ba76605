// Reads any number of trace files, one after another, into one summary. Like the reader, it does no I/O, and
// belongs to one thread at a time. Time that several files record of one process counts once, from the first of them.
//
//   for each file:
//     with a thread glob, a first pass: trace_digest_open(digest, PASS_NAMES, offset), feed..., close
//     trace_digest_open(digest, PASS_EVENTS, offset), feed..., close
//   trace_digest_finish(digest)
#pragma once

#include "analysis/summary.h"
#include "formats/chrome/read/trace_reader.h"

// All of it is copied.
struct digest_options {
  unsigned by;          // Of enum dimension.
  const uint32_t *pids; // NULL for every process.
  size_t pid_count;
  const char *thread_glob; // NULL for every thread.
  int64_t from, to;
};

enum digest_pass { PASS_NAMES, PASS_EVENTS };

struct trace_digest;

// Returns NULL when out of memory.
struct trace_digest *trace_digest_new(const struct digest_options *options);

// `offset`, from 0 to 4e18, is added to the file's times, which puts them on the clock of `from`, `to` and the summary.
// Returns false when out of memory.
bool trace_digest_open(struct trace_digest *digest, enum digest_pass pass, int64_t offset);

// For an open file. Returns false once there is an error, which trace_digest_close tells.
bool trace_digest_feed(struct trace_digest *digest, const void *bytes, size_t size);
void trace_digest_close(struct trace_digest *digest, struct trace_outcome *outcome);

// Call it once, with no file open. The digest owns the result.
const struct summary *trace_digest_finish(struct trace_digest *digest);

// At any time. Takes NULL too.
void trace_digest_free(struct trace_digest *digest);
