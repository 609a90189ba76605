#include "formats/chrome/write/chrome_writer.h"

#include <stdlib.h>

#include "formats/chrome/write/chrome_annotations.h"
#include "formats/chrome/write/chrome_contention.h"
#include "formats/chrome/write/chrome_locks.h"
#include "formats/chrome/write/chrome_os_view.h"
#include "model/attributes.h"

// Room for an E event and a B event of the fixed shape, including what fixed_string_copy may scribble past their end.
enum { CHANGE_ROOM = 8 * FIXED_STRING_ROOM };

// The writer's part of a track.
struct track_output {
  struct fixed_string event_start; // {"ph":"E","pid":PID,"tid":TID,"ts":
  struct leading_sample leading;
  uint32_t shown_on_os_thread;
  bool spans_titled, waits_titled;
};

struct chrome_writer {
  struct writer base;
  struct json_output json;
  struct chrome_samples samples;
  struct chrome_locks locks;
  struct chrome_contention contention;
  struct chrome_os_view os_view;
  bool os_threads_view, is_part;
  uint32_t stopper_tid;
  struct fixed_string state_endings[STATE_COUNT][REASON_COUNT]; // What follows the time in a B event.
};

static struct track_output *output_of(struct track *track) { return (struct track_output *)(void *)track->extra; }

// ---- Threads and their states

static void format_event_start(const struct chrome_writer *writer, struct fixed_string *start, uint32_t tid) {
  fixed_string_format(start, "{\"ph\":\"E\",\"pid\":%" PRIu32 ",\"tid\":%" PRIu32 ",\"ts\":", writer->json.pid, tid);
}

static void open_state_event(struct chrome_writer *writer, const struct fixed_string *start, char phase) {
  struct fixed_string copy = *start;
  copy.bytes[PHASE_OFFSET] = phase;
  buffer_append(writer->json.out, copy.bytes, copy.size);
  json_put_time(&writer->json, writer->base.timeline.now);
}

// A slice of no length, which is how the files of the gvl-tracing gem mark these moments.
static void write_moment(struct chrome_writer *writer, uint32_t tid, struct text name) {
  struct json_output *json = &writer->json;
  struct fixed_string start;
  format_event_start(writer, &start, tid);
  open_state_event(writer, &start, 'B');
  JSON_PUT(json, ",\"name\":", quoted, name);
  json_put_literal(json, JSON_EVENT_END);
  open_state_event(writer, &start, 'E');
  json_put_literal(json, JSON_EVENT_END);
}

static void open_thread_metadata(struct json_output *json, const struct track *track) {
  json_open(json, 'M');
  JSON_PUT(json, ",\"tid\":", number, track->tid);
}

static void write_thread_name(struct json_output *json, const struct track *track) {
  open_thread_metadata(json, track);
  JSON_PUT(json, ",\"name\":\"thread_name\",\"args\":{\"name\":", thread_label, track);
  json_put_literal(json, "}" JSON_EVENT_END);
}

static void write_ractor(struct json_output *json, const struct track *track, int64_t time) {
  open_thread_metadata(json, track);
  JSON_PUT(json, ",\"ts\":", time, time);
  json_put_literal(json, ",\"name\":\"thread_ractor\",\"args\":{\"main\":");
  buffer_append_text(json->out, track->other_ractor ? TEXT("false") : TEXT("true"));
  json_put_literal(json, "}" JSON_EVENT_END);
}

static void write_gc_label(struct json_output *json, struct gc_label label) {
  JSON_PUT(json, ",\"args\":{\"gc\":", quoted, label.major ? TEXT("major") : TEXT("minor"));
  JSON_PUT(json, ",\"gc_by\":", quoted, gc_trigger_names[label.trigger]);
  if (label.major) JSON_PUT(json, ",\"major_by\":", quoted, gc_major_names[label.major]);
  json_put_literal(json, "}");
}

static inline bool is_long_wait(const struct track *track, const struct event *event) {
  return track->state == STATE_WANTS_GVL && event->time - track->since >= LONG_WAIT;
}

// An E event, with what was learned during the slice.
static void end_slice(struct chrome_writer *writer, struct track *track, const struct event *event) {
  struct track_output *own = output_of(track);
  if (track->awaited) locks_end_wait(&writer->locks, &writer->json, track, event->time);
  open_state_event(writer, &own->event_start, 'E');
  if (event->state.ended_gc.trigger) {
    write_gc_label(&writer->json, event->state.ended_gc);
  } else if (is_long_wait(track, event)) {
    contention_write_note(&writer->contention, &writer->json, &writer->base.timeline, track);
  } else if (own->leading.stack_id) {
    samples_write_details(&writer->samples, &writer->json, &own->leading);
  }
  json_put_literal(&writer->json, JSON_EVENT_END);
  own->leading = (struct leading_sample){0};
}

static NEVER_INLINE void write_any_change(struct chrome_writer *writer, struct track *track,
                                          const struct event *event) {
  struct track_output *own = output_of(track);
  enum state to = event->state.to;
  if (track->state == STATE_ABSENT) {
    format_event_start(writer, &own->event_start, track->tid);
  } else {
    end_slice(writer, track, event);
  }

  if (!state_ends_thread(to)) {
    const struct fixed_string *ending = &writer->state_endings[to][event->state.reason];
    open_state_event(writer, &own->event_start, 'B');
    buffer_append(writer->json.out, ending->bytes, ending->size);
    writer->base.slices++;
  } else if (track->state != STATE_ABSENT) {
    if (!track->name.size) write_thread_name(&writer->json, track);
    if (to == STATE_DIED) write_moment(writer, track->tid, state_names[STATE_DIED]);
  }
}

// Nearly every JSON event comes from here: a bare E event and a B event, in a few copies of fixed length.
static inline void write_plain_change(struct chrome_writer *writer, const struct track_output *own,
                                      const struct event *event) {
  struct buffer *out = writer->json.out;
  char *start = buffer_reserve(out, CHANGE_ROOM);
  if (!start) return;

  // The B event's time is formatted again, since copying bytes that were just stored one by one is slower.
  char *at = json_write_time(&writer->json, fixed_string_copy(start, &own->event_start), event->time);
  memcpy(at, JSON_EVENT_END, sizeof JSON_EVENT_END);
  start = at + sizeof JSON_EVENT_END - 1;
  at = json_write_time(&writer->json, fixed_string_copy(start, &own->event_start), event->time);
  start[PHASE_OFFSET] = 'B';
  at = fixed_string_copy(at, &writer->state_endings[event->state.to][event->state.reason]);
  out->size = (size_t)(at - out->bytes);
  writer->base.slices++;
}

static inline void write_change(struct chrome_writer *writer, struct track *track, const struct event *event) {
  struct track_output *own = output_of(track);
  bool between_slices = track->state != STATE_ABSENT && !state_ends_thread(event->state.to);
  bool nothing_learned = !event->state.ended_gc.trigger && !own->leading.stack_id && !is_long_wait(track, event);
  if (between_slices && nothing_learned && !track->awaited) {
    write_plain_change(writer, own, event);
  } else {
    write_any_change(writer, track, event);
  }
  if (writer->os_threads_view) os_view_follow(&writer->os_view, &writer->json, track, event, &own->shown_on_os_thread);
}

static void write_loss(struct json_output *json, const struct event *event) {
  json_open_timed(json, 'i', event->time);
  JSON_PUT(json, ",\"s\":\"p\",\"cat\":\"loss\",\"name\":\"lost_events\",\"args\":{\"count\":", number,
           (int64_t)event->lost);
  json_put_literal(json, "}" JSON_EVENT_END);
}

// The last JSON event is one that needs no thread, so that it can always be written without a comma.
static void write_end(struct chrome_writer *writer) {
  struct json_output *json = &writer->json;
  contention_follow(&writer->contention, &writer->json, &writer->base.timeline);
  if (writer->stopper_tid) write_moment(writer, writer->stopper_tid, TEXT("stopped_tracing"));
  json_open_timed(json, 'M', writer->base.timeline.now);
  json_put_literal(json, ",\"name\":\"trace_end\",\"args\":{}");
  buffer_append_text(json->out, writer->is_part ? TEXT(JSON_EVENT_END) : TEXT("}\n]\n"));
}

static NEVER_INLINE void write_other(struct chrome_writer *writer, struct track *track, const struct event *event) {
  struct json_output *json = &writer->json;
  switch (event->type) {
    case EVENT_NAME:
      write_thread_name(json, track);
      contention_note_name(&writer->contention, json, track->tid, writer->base.timeline.now);
      break;
    case EVENT_RACTOR: write_ractor(json, track, event->time); break;
    case EVENT_SPAN_OPEN: spans_write_open(json, track, event, &output_of(track)->spans_titled); break;
    case EVENT_SPAN_CLOSE: spans_write_close(json, track, event); break;
    case EVENT_MARK: spans_write_mark(json, track, event); break;
    case EVENT_SAMPLE: samples_write(&writer->samples, json, track, event, &output_of(track)->leading); break;
    case EVENT_LOCK: locks_write(&writer->locks, json, track, event, &output_of(track)->waits_titled); break;
    case EVENT_NATIVE: samples_write_native(&writer->samples, json, event); break;
    case EVENT_LOSS: write_loss(json, event); break;
    case EVENT_BEGIN:
      if (event->tid) write_moment(writer, event->tid, TEXT("started_tracing"));
      break;
    case EVENT_END: write_end(writer); break;
    case EVENT_STATE:
    case EVENT_OS_THREAD:
    case EVENT_CHECKPOINT: break;
  }
}

static void observe(void *writer, struct track *track, const struct event *event) {
  if (event->type == EVENT_STATE) {
    write_change(writer, track, event);
  } else {
    write_other(writer, track, event);
  }
}

static NEVER_INLINE void note_stopper(struct chrome_writer *writer, uint32_t tid) {
  const struct track *stopper = timeline_track(&writer->base.timeline, tid);
  if (!stopper) stopper = writer->base.timeline.first_track;
  writer->stopper_tid = stopper ? stopper->tid : 0;
}

static void take(void *context, const struct event *event) {
  struct chrome_writer *writer = context;
  if (event->type == EVENT_END) note_stopper(writer, event->tid);
  timeline_apply(&writer->base.timeline, event);
  contention_follow(&writer->contention, &writer->json, &writer->base.timeline);
}

// ---- Files

static void format_state_endings(struct chrome_writer *writer) {
  for (int state = 0; state < STATE_COUNT; state++) {
    const char *name = state_names[state].bytes;
    fixed_string_format(&writer->state_endings[state][REASON_NONE], ",\"name\":\"%s\"" JSON_EVENT_END, name);
    for (int reason = REASON_NONE + 1; reason < REASON_COUNT; reason++) {
      fixed_string_format(&writer->state_endings[state][reason],
                          ",\"name\":\"%s\",\"args\":{\"reason\":\"%s\"}" JSON_EVENT_END, name,
                          reason_names[reason].bytes);
    }
  }
}

static void write_opening(struct json_output *json, const struct writer_options *options) {
  if (!options->is_part) json_put_literal(json, "[\n");
  json_open(json, 'M');
  JSON_PUT(json, ",\"name\":\"process_name\",\"args\":{\"name\":", string, options->process_name);
  json_put_literal(json, "}" JSON_EVENT_END);

  struct buffer metadata = {0};
  attributes_append(&metadata,
                    &(struct attribute){TEXT("format"), ATTRIBUTE_INTEGER, .integer = CHROME_FORMAT_VERSION});
  buffer_append_text(&metadata, options->metadata);
  json_open(json, 'M');
  JSON_PUT(json, ",\"name\":\"gvl_timeline\",\"args\":", attributes, buffer_text(&metadata));
  json_put_literal(json, JSON_EVENT_END);
  json->out->failed |= metadata.failed;
  buffer_free(&metadata);

  if (options->os_threads_view) os_view_write_title(json);
}

static struct writer *open_writer(struct buffer *out, const struct writer_options *options) {
  struct chrome_writer *writer = malloc(sizeof *writer);
  if (!writer) return NULL;

  *writer = (struct chrome_writer){.base.format = &chrome_format,
                                   .json = {.out = out, .pid = options->pid, .origin = options->origin},
                                   .os_threads_view = options->os_threads_view,
                                   .is_part = options->is_part};
  timeline_init(&writer->base.timeline,
                &(struct timeline_observer){observe, writer, .track_extra = sizeof(struct track_output)});
  symbols_init(&writer->samples.symbols, SAMPLE_SYMBOL_BYTES);
  format_state_endings(writer);
  write_opening(&writer->json, options);
  return &writer->base;
}

static void free_writer(struct writer *base) {
  struct chrome_writer *writer = (struct chrome_writer *)base;
  timeline_free(&writer->base.timeline);
  symbols_clear(&writer->samples.symbols);
  os_view_free(&writer->os_view);
  json_output_free(&writer->json);
  free(writer);
}

// A part ends in a comma, which the file's last JSON event must not have. So the comma is written with the next part.
static void append_part(struct buffer *file, struct text part, bool is_first) {
  buffer_append_text(file, is_first ? TEXT("[\n") : TEXT(",\n"));
  buffer_append(file, part.bytes, part.size - TEXT(",\n").size);
}

static void end_parts(struct buffer *file) { buffer_append_text(file, TEXT("\n]\n")); }

const struct trace_format chrome_format = {json_output_prepare, open_writer, take,     free_writer,
                                           os_view_write_part,  append_part, end_parts};
