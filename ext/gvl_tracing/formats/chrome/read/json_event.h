// What an element of a trace's JSON array means, in a form that is small enough to be held back for sorting.
#pragma once

#include "formats/chrome/read/fields.h"

enum { MAX_NAME_BYTES = 4096 }; // Longer names, methods and paths are cut.

enum json_event_type {
  JSON_EVENT_SKIPPED, // It repeats what other JSON events say, or is another tool's.

  // These describe the process, wherever they stand.
  JSON_EVENT_PROCESS_NAME, // `details->name`
  JSON_EVENT_METADATA,     // `details->data`

  // These have no time, only a place among the others.
  JSON_EVENT_THREAD_NAME, // `details->name`
  JSON_EVENT_FRAME,       // `details`: `id`, the method in `name` and the path in `data`.
  JSON_EVENT_STACK,       // `details`: `id`, and struct stack_entry in `data`.

  JSON_EVENT_STATE, // `value` is the state and `qualifier` the reason. `until` is NO_TIME unless it was an X event.
  JSON_EVENT_STARTED_TRACING,
  JSON_EVENT_STOPPED_TRACING,
  JSON_EVENT_OTHER_SLICE,
  JSON_EVENT_SLICE_END,  // `value` and `qualifier` are a GC label. `until` is as for JSON_EVENT_STATE.
  JSON_EVENT_RACTOR,     // `value`: whether the thread is outside the main Ractor.
  JSON_EVENT_SPAN_OPEN,  // `details`: `id`, `name`, and attributes in `data`.
  JSON_EVENT_SPAN_CLOSE, // `details`: as for opening. `value` is how it ended.
  JSON_EVENT_MARK,       // `details`: `name` and attributes.
  JSON_EVENT_SAMPLE,     // `details`: the stack's `id`, `interval`, `stall` and the flags. `value`: kind.
  JSON_EVENT_LOCK, // `value`: action. `qualifier`: kind. `details`: `id`, `name`, the location in `data`, and the rest.
  JSON_EVENT_NATIVE, // `details`: the stack's `id`, and `stall`. `value`: kind. `qualifier`: role.
  JSON_EVENT_LOSS,   // `details->id` is the count.
  JSON_EVENT_TRACE_END,

  // Of the OS threads view. `tid` is the OS thread. With `details`, a slice of that `name` begins; else one ends.
  JSON_EVENT_OS_VIEW,
};

#define NO_TIME INT64_C(-1)

// One allocation, texts included. Whoever has the JSON event frees it.
struct json_event_details {
  size_t size;
  int64_t id, interval, stall;
  struct text name, data;
  bool late, partial, blocks_event_loop;
  uint32_t pool_size;
  int64_t used;
};

struct json_event {
  int64_t time, until;
  struct place place;
  struct json_event_details *details; // Or NULL.
  uint32_t pid, tid;
  uint8_t type, value, qualifier;
};

// Fills in `json`, whose `place` must be set. Returns false on an error.
bool json_event_decode(struct json_event *json, const struct fields *fields, struct diagnostics *diagnostics);

// Makes a JSON_EVENT_SKIPPED a JSON_EVENT_OS_VIEW if it is a well-formed one. Returns false on an error.
bool json_event_decode_os_view(struct json_event *json, const struct fields *fields, struct diagnostics *diagnostics);

// The JSON event that ends the slice of an X event.
struct json_event json_event_ending(const struct json_event *json, const struct fields *fields);
