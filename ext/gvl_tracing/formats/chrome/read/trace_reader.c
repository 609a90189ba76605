// bytes -> inflater -> splitter -> fields -> JSON event -> queue -> process -> events
#include "formats/chrome/read/trace_reader.h"

#include <stdlib.h>

#include "formats/chrome/read/inflater.h"
#include "formats/chrome/read/process.h"
#include "formats/chrome/read/reorder_queue.h"
#include "formats/chrome/read/splitter.h"

enum { MAX_PROCESSES = 16384 };

struct trace_reader {
  struct file_context file;
  struct inflater inflater;
  struct splitter splitter;
  struct fields fields;
  struct reorder_queue queue;
  struct map processes;
  struct process *first_process, *last_process, *recent_process;
};

static inline struct diagnostics *diagnostics_of(struct trace_reader *reader) { return &reader->file.diagnostics; }

static inline struct process *find_process(struct trace_reader *reader, uint32_t pid) {
  if (!reader->recent_process || reader->recent_process->pid != pid) {
    reader->recent_process = map_get(&reader->processes, pid);
  }
  return reader->recent_process;
}

// Returns NULL on an error.
static struct process *add_process(struct trace_reader *reader, const struct json_event *json) {
  if (reader->processes.count == MAX_PROCESSES) {
    diagnostics_fail(diagnostics_of(reader), &json->place, "the trace has more than %d processes", MAX_PROCESSES);
    return NULL;
  }
  struct process *process = process_new(json->pid, &reader->file);
  if (!process || !map_put(&reader->processes, json->pid, process)) {
    if (process) process_free(process);
    diagnostics_out_of_memory(diagnostics_of(reader));
    return NULL;
  }
  *(reader->last_process ? &reader->last_process->next : &reader->first_process) = process;
  reader->last_process = process;
  return process;
}

static bool deliver_os_view(const struct trace_reader *reader, const struct json_event *json) {
  const struct trace_listener *listener = &reader->file.listener;
  struct text name = json->details ? json->details->name : TEXT("");
  listener->os_view(listener->context, &(struct os_view_change){json->time, json->tid, json->details != NULL, name});
  return true;
}

// Returns false when the queue is empty, and on an error.
static inline bool deliver_earliest(struct trace_reader *reader) {
  struct json_event json;
  if (!reorder_queue_pop(&reader->queue, &json)) return false;
  bool taken = json.type == JSON_EVENT_OS_VIEW ? deliver_os_view(reader, &json)
                                               : process_take(find_process(reader, json.pid), &json);
  if (json.details) free(json.details);
  return taken;
}

static inline bool deliver_overflow(struct trace_reader *reader) {
  while (reorder_queue_overflows(&reader->queue)) {
    if (!deliver_earliest(reader)) return false;
  }
  return true;
}

static inline bool enqueue(struct trace_reader *reader, struct process *process, struct json_event *json) {
  if (json->time == NO_TIME) json->time = process->newest_read;
  if (json->time > process->newest_read) process->newest_read = json->time;
  if (!reorder_queue_push(&reader->queue, json)) return diagnostics_out_of_memory(diagnostics_of(reader));
  if (json->until != NO_TIME) {
    struct json_event ending = json_event_ending(json, &reader->fields);
    if (!reorder_queue_push(&reader->queue, &ending)) return diagnostics_out_of_memory(diagnostics_of(reader));
  }
  return deliver_overflow(reader);
}

// Takes over the JSON event's details.
static inline bool take_event(struct trace_reader *reader, struct json_event *json) {
  struct process *process = find_process(reader, json->pid);
  if (!process) process = add_process(reader, json);
  if (process && json->type != JSON_EVENT_PROCESS_NAME && json->type != JSON_EVENT_METADATA)
    return enqueue(reader, process, json);

  bool taken = process && process_describe(process, json);
  free(json->details);
  return taken;
}

static bool take_skipped_event(struct trace_reader *reader, struct json_event *json) {
  if (!reader->file.listener.os_view) return true;
  if (!json_event_decode_os_view(json, &reader->fields, diagnostics_of(reader))) return false;
  if (json->type != JSON_EVENT_OS_VIEW) return true;
  if (!reorder_queue_push(&reader->queue, json)) return diagnostics_out_of_memory(diagnostics_of(reader));
  return deliver_overflow(reader);
}

static void read_events(struct trace_reader *reader) {
  struct json_event json;
  while (splitter_next(&reader->splitter, &reader->fields, &json.place, diagnostics_of(reader))) {
    if (!json_event_decode(&json, &reader->fields, diagnostics_of(reader))) return;
    bool taken = json.type == JSON_EVENT_SKIPPED ? take_skipped_event(reader, &json) : take_event(reader, &json);
    if (!taken) return;
  }
}

bool trace_reader_feed(struct trace_reader *reader, const void *bytes, size_t size) {
  struct diagnostics *diagnostics = diagnostics_of(reader);
  struct text input = {bytes, size};
  while (!diagnostics_failed(diagnostics)) {
    struct text chunk = inflater_next(&reader->inflater, &input, diagnostics);
    if (!chunk.size) break;
    if (splitter_append(&reader->splitter, chunk, diagnostics)) read_events(reader);
  }
  return !diagnostics_failed(diagnostics);
}

const struct trace_outcome *trace_reader_finish(struct trace_reader *reader) {
  struct diagnostics *diagnostics = diagnostics_of(reader);
  struct place end = {0};
  bool whole = !diagnostics_failed(diagnostics) &&
               splitter_finish(&reader->splitter, &reader->fields, &end, diagnostics) &&
               !inflater_is_cut(&reader->inflater);
  while (!diagnostics_failed(diagnostics) && deliver_earliest(reader)) continue;

  bool any_stream = false;
  for (struct process *process = reader->first_process; process; process = process->next) {
    any_stream |= process_finish(process);
  }
  if (!any_stream) {
    diagnostics_fail(diagnostics, NULL, "%s",
                     whole ? "not a trace of the GVL: no event gives a thread's state"
                           : "the file was cut short before any event gave a thread's state");
  }
  diagnostics_conclude(diagnostics, whole ? NULL : &end);
  return &diagnostics->outcome;
}

struct trace_reader *trace_reader_new(const struct trace_listener *listener, uint32_t lookahead) {
  struct trace_reader *reader = calloc(1, sizeof *reader);
  if (!reader || !reorder_queue_init(&reader->queue, lookahead)) {
    free(reader);
    return NULL;
  }
  reader->file.listener = *listener;
  return reader;
}

void trace_reader_free(struct trace_reader *reader) {
  if (!reader) return;
  for (struct process *process = reader->first_process, *next; process; process = next) {
    next = process->next;
    process_free(process);
  }
  map_free(&reader->processes);
  reorder_queue_free(&reader->queue);
  fields_free(&reader->fields);
  splitter_free(&reader->splitter);
  inflater_free(&reader->inflater);
  free(reader);
}
