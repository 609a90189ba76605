// Turns the bytes of a trace file into one stream of model/event.h for each process in it, in bounded memory.
// docs/trace-format.md says what it accepts.
//
//   struct trace_reader *reader = trace_reader_new(&listener, TRACE_READER_LOOKAHEAD);
//   while (more bytes && trace_reader_feed(reader, bytes, size)) {}
//   const struct trace_outcome *outcome = trace_reader_finish(reader);
//   trace_reader_free(reader);
//
// It does no I/O, so its caller decides when to block, show progress or give up. It belongs to one thread at a time.
//
// Times are nanoseconds from the file's origin. The streams of several processes interleave. Beyond what a live
// stream has, those of the gvl-tracing gem's files may have a thread whose tid is 0, an EVENT_NAME before the thread's
// first state or after STATE_DIED, and a tid that starts again after STATE_DIED. A thread that never had a name gets
// no EVENT_NAME. There is no EVENT_OS_THREAD and no EVENT_CHECKPOINT.
#pragma once

#include "model/event.h"

enum {
  TRACE_READER_LOOKAHEAD = 32768, // The usual number of JSON events held back for sorting.
  TRACE_MESSAGE_ROOM = 320,
  TRACE_MAX_WARNINGS = 8,
};

// Its texts are borrowed for the length of the call.
struct trace_process {
  uint32_t pid;
  struct text name;     // Of its `process_name` JSON event, or empty.
  struct text metadata; // Packed (model/attributes.h), from its `gvl_timeline` JSON event. Empty in other tools' files.
};

struct event_consumer {
  event_handler *handler; // NULL stops the reading, as being out of memory.
  void *context;
};

struct trace_listener {
  // Called once for each pid, just before its EVENT_BEGIN. Neither it nor a handler may call the reader or jump out.
  struct event_consumer (*open)(void *context, const struct trace_process *process);
  void *context;
  // May be NULL. Called in time order with the streams' events, under the same rules.
  void (*os_view)(void *context, const struct os_view_change *change);
};

// Messages are one line of valid UTF-8 without control characters, to be shown after the file's name and a colon.
struct trace_outcome {
  char error[TRACE_MESSAGE_ROOM]; // The place and the cause, as in "line 7: `ts` is not a number". Empty on success.
  bool complete;                  // False when the file was cut short, which also gives a warning.
  uint32_t warning_count;
  char warnings[TRACE_MAX_WARNINGS][TRACE_MESSAGE_ROOM];
};

struct trace_reader;

// `listener` is copied. A JSON event may come up to `lookahead` JSON events late. Returns NULL when out of memory.
struct trace_reader *trace_reader_new(const struct trace_listener *listener, uint32_t lookahead);

// Takes the file's next bytes, gzipped or not, in chunks of any size. Returns false once there is an error.
bool trace_reader_feed(struct trace_reader *reader, const void *bytes, size_t size);

// Call it once, at the end of the file or after a feed that failed. It delivers the events that were held back, and
// ends every stream that has begun, even after an error. The outcome lasts as long as the reader.
const struct trace_outcome *trace_reader_finish(struct trace_reader *reader);

// Calls no handler, so streams stay unended unless trace_reader_finish came first. Takes NULL too.
void trace_reader_free(struct trace_reader *reader);
