// Joins traces into one, on one clock and in time order, in memory that does not grow with their length.
//
// Each input is read into events, which are written anew. So the result is in the current format and is closed,
// whatever the inputs were. Like the reader, it does no I/O, and belongs to one thread at a time:
//
//   do {
//     input = trace_merger_advance(merger);
//     write out and empty trace_merger_output(merger);
//     if (input >= 0) trace_merger_feed(merger, input, ...), or trace_merger_finish at its end or if that fails;
//   } while (input != TRACE_MERGER_DONE);
#pragma once

#include "formats/chrome/read/trace_reader.h"
#include "model/writer.h"

struct merger_input {
  int64_t offset;          // Added to its times. Not negative.
  uint32_t first_pid;      // It is set aside at once, so that no other input's thread takes the number. May be 0.
  struct text name_suffix; // For its processes' names. Copied.
};

struct trace_merger;

// Keeps what lies between `from` and `to`, on the result's clock. Returns NULL when out of memory.
struct trace_merger *trace_merger_new(const struct trace_format *format, const struct merger_input *inputs, int count,
                                      int64_t from, int64_t to);

enum { TRACE_MERGER_DONE = -1, TRACE_MERGER_OUTPUT_FULL = -2 };

// Writes the events that no input can still precede. Returns the input that it needs more of, or one of the above.
int trace_merger_advance(struct trace_merger *merger);

// As the reader's. After an error, the result is of no use.
bool trace_merger_feed(struct trace_merger *merger, int input, struct text bytes);
void trace_merger_finish(struct trace_merger *merger, int input, struct trace_outcome *outcome);

// Its `failed` also stands for the rest of the merger.
struct buffer *trace_merger_output(struct trace_merger *merger);

// Whether anything was in the range.
bool trace_merger_has_output(const struct trace_merger *merger);

// Takes NULL too.
void trace_merger_free(struct trace_merger *merger);
