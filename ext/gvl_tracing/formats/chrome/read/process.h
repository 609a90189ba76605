// Turns the sorted JSON events of one pid into its stream of events.
//
// A change of state is an E and a B of the same time. So an E only marks its thread as ending. If time moves on and no
// B has come, the thread's state is unknown; if the stream ends, the slice ends with it.
#pragma once

#include "formats/chrome/read/definitions.h"

enum { MAX_LIVE_THREADS = 100000 }; // In all of a file's processes together.

// What all of a file's processes share.
struct file_context {
  struct trace_listener listener;
  struct diagnostics diagnostics;
  uint32_t live_threads;
};

struct process {
  uint32_t pid;
  int64_t newest_read; // The latest time among the JSON events that are read, sorted yet or not.
  struct process *next;

  // Private.
  struct file_context *file;
  enum { PROCESS_NEW, PROCESS_BEGUN, PROCESS_ENDED } stage;
  struct text name, metadata;
  struct buffer early_names; // Packed, each with its tid as the number.
  struct event_consumer stream;
  int64_t now, thread_time;
  uint32_t stopper_tid;
  struct map threads;
  struct thread *recent_thread, *first_ending;
  struct definitions definitions;
};

// Returns NULL when out of memory.
struct process *process_new(uint32_t pid, struct file_context *file);

// Takes a JSON_EVENT_PROCESS_NAME or a JSON_EVENT_METADATA as soon as it is read. Returns false on an error.
bool process_describe(struct process *process, const struct json_event *json);

// Takes any other JSON event. Returns false on an error.
bool process_take(struct process *process, const struct json_event *json);

// Ends the stream, unless it has ended. Returns whether the process has had one.
bool process_finish(struct process *process);

void process_free(struct process *process);
