// For the reader's tests: reads a trace from memory, and describes its events as text, one a line.
#pragma once

#include <stdarg.h>

#include "check.h"
#include "formats/chrome/read/trace_reader.h"
#include "model/attributes.h"

// The buffer stays NUL-terminated.
__attribute__((format(printf, 2, 3))) static inline void say(struct buffer *log, const char *format, ...) {
  enum { ROOM = 8192 };
  char *room = buffer_reserve(log, ROOM);
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(room, ROOM, format, arguments);
  va_end(arguments);
  log->size += strlen(room);
}

static inline void say_text(struct buffer *log, const char *before, struct text text) {
  if (!text.size) return;
  say(log, "%s", before);
  for (size_t i = 0; i < text.size; i++) {
    if ((uint8_t)text.bytes[i] < ' ') {
      say(log, "<%d>", text.bytes[i]);
    } else {
      buffer_append(log, &text.bytes[i], 1);
    }
  }
  say(log, "%s", "");
}

static inline void say_attributes(struct buffer *log, struct text packed) {
  for (struct attribute attribute; attributes_next(&packed, &attribute);) {
    say_text(log, " ", attribute.key);
    switch (attribute.type) {
      case ATTRIBUTE_NULL: say(log, "=null"); break;
      case ATTRIBUTE_BOOLEAN: say(log, attribute.integer ? "=true" : "=false"); break;
      case ATTRIBUTE_INTEGER: say(log, "=%" PRId64, attribute.integer); break;
      case ATTRIBUTE_REAL: say(log, "=%.17gr", attribute.real); break;
      case ATTRIBUTE_STRING: say_text(log, "='", attribute.string); break;
    }
  }
}

static inline void say_stack(struct buffer *log, struct stack stack) {
  for (uint32_t i = 0; i < stack.depth; i++) {
    say_text(log, " < ", stack.frames[i].method);
    say_text(log, " ", stack.frames[i].path);
    say(log, ":%" PRIu32, stack.frames[i].line);
  }
}

static inline void say_sample(struct buffer *log, const struct sample *sample) {
  say(log, "sample %s %" PRId64 " %" PRId64 "%s%s", kind_names[sample->kind].bytes, sample->interval, sample->stall,
      sample->late ? " late" : "", sample->partial ? " partial" : "");
  if (sample->blocks_event_loop) say(log, " blocks_event_loop");
  say_stack(log, sample->stack);
}

static inline void say_lock(struct buffer *log, const struct lock_change *change) {
  say(log, "%s %s %" PRIu64 " of %" PRIu32, lock_action_names[change->action].bytes,
      lock_kind_names[change->kind].bytes, change->id, change->size);
  say_text(log, " ", change->name);
  say_text(log, " at ", change->location);
  if (change->action == LOCK_RETURNS) say(log, " used %" PRId64, change->used);
}

// What happened, without when and to whom.
static inline void say_event(struct buffer *log, const struct event *event) {
  switch (event->type) {
    case EVENT_BEGIN: say(log, "begin"); break;
    case EVENT_END: say(log, "end"); break;
    case EVENT_NAME: say_text(log, "name ", event->name); break;
    case EVENT_RACTOR: say(log, event->other_ractor ? "other_ractor" : "main"); break;
    case EVENT_LOSS: say(log, "lost %" PRIu64, event->lost); break;
    case EVENT_SAMPLE: say_sample(log, &event->sample); break;
    case EVENT_STATE:
      say_text(log, "", state_names[event->state.to]);
      say_text(log, " ", reason_names[event->state.reason]);
      say_text(log, " after ", gc_trigger_names[event->state.ended_gc.trigger]);
      say_text(log, " ", gc_major_names[event->state.ended_gc.major]);
      break;
    case EVENT_SPAN_OPEN:
    case EVENT_SPAN_CLOSE:
      say(log, "%s %" PRIu64, event->type == EVENT_SPAN_OPEN ? "open" : "close", event->span.id);
      say_text(log, " ", span_end_names[event->span.end]);
      say_text(log, " ", event->span.name);
      say_attributes(log, event->span.attributes);
      break;
    case EVENT_MARK:
      say_text(log, "mark ", event->mark.name);
      say_attributes(log, event->mark.attributes);
      break;
    case EVENT_LOCK: say_lock(log, &event->lock); break;
    case EVENT_NATIVE:
      say(log, "native %s %s %" PRId64, kind_names[event->native.kind].bytes,
          native_role_names[event->native.role].bytes, event->native.stall);
      say_stack(log, event->native.stack);
      break;
    default: say(log, "unexpected"); break;
  }
}

static inline void log_event(void *log, const struct event *event) {
  say(log, "%" PRId64 " t%" PRIu32 " ", event->time, event->tid);
  say_event(log, event);
  say(log, "\n");
}

static inline struct event_consumer log_process(void *log, const struct trace_process *process) {
  say(log, "pid %" PRIu32, process->pid);
  say_text(log, " ", process->name);
  say_attributes(log, process->metadata);
  say(log, "\n");
  return (struct event_consumer){log_event, log};
}

static inline struct trace_outcome read_in_pieces(struct text file, size_t piece, uint32_t lookahead,
                                                  const struct trace_listener *listener) {
  struct trace_reader *reader = trace_reader_new(listener, lookahead);
  for (size_t at = 0; at < file.size; at += piece) {
    if (!trace_reader_feed(reader, file.bytes + at, file.size - at < piece ? file.size - at : piece)) break;
  }
  struct trace_outcome outcome = *trace_reader_finish(reader);
  trace_reader_free(reader);
  return outcome;
}

// What came of reading a trace. Each reading replaces the last.
static struct {
  struct buffer log;
  struct trace_outcome outcome;
} reading;

// Returns the log.
static inline const char *read_with(struct text file, size_t piece, uint32_t lookahead) {
  reading.log.size = 0;
  say(&reading.log, "%s", "");
  reading.outcome = read_in_pieces(file, piece, lookahead, &(struct trace_listener){log_process, &reading.log});
  return reading.log.bytes;
}

// Reads it a byte at a time and then at once, which must come to the same.
static inline const char *read_text(struct text file) {
  char *piecemeal = strdup(read_with(file, 1, TRACE_READER_LOOKAHEAD));
  struct trace_outcome outcome = reading.outcome;
  CHECK_STR_EQ(read_with(file, file.size, TRACE_READER_LOOKAHEAD), piecemeal);
  CHECK_STR_EQ(reading.outcome.error, outcome.error);
  CHECK_EQ(reading.outcome.complete, outcome.complete);
  free(piecemeal);
  return reading.log.bytes;
}

// JSON in C is easier on the eye with single quotes.
static inline const char *read_json(const char *single_quoted) {
  char *json = strdup(single_quoted);
  for (char *quote = json; (quote = strchr(quote, '\''));) *quote = '"';
  read_text(text_of(json));
  free(json);
  return reading.log.bytes;
}

// The tests run in the project's root.
static inline struct buffer fixture(const char *path) {
  enum { ROOM = 64 * 1024 };
  struct buffer bytes = {0};
  FILE *file = fopen(path, "rb");
  if (!file) abort();
  bytes.size = fread(buffer_reserve(&bytes, ROOM), 1, ROOM, file);
  fclose(file);
  return bytes;
}

#define CHECK_WHOLE()                                                                                                  \
  CHECK(CHECK_STR_EQ(reading.outcome.error, "") && reading.outcome.complete && !reading.outcome.warning_count)
