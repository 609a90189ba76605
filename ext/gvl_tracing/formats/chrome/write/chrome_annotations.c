#include "formats/chrome/write/chrome_annotations.h"

enum { DETAIL_FRAMES = 12 };

// ---- Spans and marks

// Perfetto merges lanes that have the same title, so the title includes the tid.
static void title_lane(struct json_output *json, const struct track *track, int64_t time) {
  struct buffer title = {0};
  buffer_append_text(&title, TEXT("Spans of "));
  append_label_and_tid(&title, track, " ", "");
  json_title_lane(json, time, CATEGORY_SPAN, track->tid, buffer_text(&title));
  buffer_free(&title);
}

static void close_args(struct json_output *json, struct text attributes) {
  if (attributes.size) JSON_PUT(json, ",\"attributes\":", attributes, attributes);
  json_put_literal(json, "}" JSON_EVENT_END);
}

void spans_write_open(struct json_output *json, const struct track *track, const struct event *event,
                      bool *lane_titled) {
  if (!*lane_titled) title_lane(json, track, event->time);
  *lane_titled = true;

  json_open_in_lane(json, 'b', event->time, CATEGORY_SPAN, track->tid);
  JSON_PUT(json, ",\"name\":", name, track->span->name);
  json_open_thread_args(json, track);
  JSON_PUT(json, ",\"id\":", number, (int64_t)track->span->id);
  close_args(json, event->span.attributes);
}

void spans_write_close(struct json_output *json, const struct track *track, const struct event *event) {
  json_open_in_lane(json, 'e', event->time, CATEGORY_SPAN, track->tid);
  JSON_PUT(json, ",\"args\":{\"tid\":", number, track->tid);
  JSON_PUT(json, ",\"id\":", number, (int64_t)track->span->id);
  if (event->span.end != SPAN_RETURNED) JSON_PUT(json, ",\"end\":", quoted, span_end_names[event->span.end]);
  if (event->span.name.size) JSON_PUT(json, ",\"name\":", name, event->span.name);
  close_args(json, event->span.attributes);
}

void spans_write_mark(struct json_output *json, const struct track *track, const struct event *event) {
  json_open_timed(json, 'i', event->time);
  JSON_PUT(json, ",\"s\":\"p\",\"cat\":\"mark\",\"name\":", name, event->mark.name);
  json_open_thread_args(json, track);
  close_args(json, event->mark.attributes);
}

// ---- Samples

static void define_frame(const struct chrome_samples *samples, struct json_output *json, uint32_t id) {
  struct frame frame = symbols_frame(&samples->symbols, id);
  json_open(json, 'M');
  JSON_PUT(json, ",\"name\":\"frame\",\"args\":{\"id\":", number, samples->frames_before + id);
  JSON_PUT(json, ",\"method\":", string, frame.method);
  JSON_PUT(json, ",\"path\":", string, frame.path);
  json_put_literal(json, "}" JSON_EVENT_END);
}

static void define_stack(const struct chrome_samples *samples, struct json_output *json, uint32_t id) {
  uint32_t depth;
  const struct stack_entry *entries = symbols_stack_entries(&samples->symbols, id, &depth);
  json_open(json, 'M');
  JSON_PUT(json, ",\"name\":\"stack\",\"args\":{\"id\":", number, samples->stacks_before + id);
  json_put_literal(json, ",\"frames\":[");
  for (uint32_t i = 0; i < depth; i++) {
    if (i) json_put_literal(json, ",");
    json_put_number(json, samples->frames_before + entries[i].frame_id);
    JSON_PUT(json, ",", number, entries[i].line);
  }
  json_put_literal(json, "]}" JSON_EVENT_END);
}

// Returns the stack's id in the file, or 0 when the table is full, which also empties it.
static uint32_t define(struct chrome_samples *samples, struct json_output *json, struct stack stack) {
  struct symbols *symbols = &samples->symbols;
  uint32_t known_frames = symbols->frames.count;
  uint32_t known_stacks = symbols->stacks.count;
  uint32_t id = symbols_add_stack(symbols, stack);
  if (!id) {
    samples->frames_before += known_frames;
    samples->stacks_before += known_stacks;
    symbols_clear(symbols);
    return 0;
  }
  for (uint32_t frame = known_frames + 1; frame <= symbols->frames.count; frame++) define_frame(samples, json, frame);
  if (id > known_stacks) define_stack(samples, json, id);
  return samples->stacks_before + id;
}

// 0 for a stack that is empty, or does not fit even in an empty table.
static uint32_t stack_id(struct chrome_samples *samples, struct json_output *json, struct stack stack) {
  if (!stack.depth) return 0;
  uint32_t id = define(samples, json, stack);
  return id ? id : define(samples, json, stack);
}

void samples_write(struct chrome_samples *samples, struct json_output *json, const struct track *track,
                   const struct event *event, struct leading_sample *leading) {
  const struct sample *sample = &event->sample;
  uint32_t id = stack_id(samples, json, sample->stack);
  if (!id) return;

  bool shows_code = sample->kind != KIND_GC && sample->kind != KIND_DESCHEDULED;
  if (shows_code && !sample->late && sample->interval > leading->interval) {
    *leading = (struct leading_sample){id, sample->interval};
  }
  if (!samples->lane_titled) json_title_lane(json, event->time, CATEGORY_SAMPLE, 0, TEXT("GVL holder's code"));
  samples->lane_titled = true;

  json_open_in_lane(json, 'n', event->time, CATEGORY_SAMPLE, 0);
  JSON_PUT(json, ",\"name\":", name, sample->stack.frames[0].method);
  JSON_PUT(json, ",\"args\":{\"tid\":", number, track->tid);
  JSON_PUT(json, ",\"stack\":", number, id);
  JSON_PUT(json, ",\"kind\":", quoted, kind_names[sample->kind]);
  JSON_PUT(json, ",\"interval_ns\":", number, sample->interval);
  JSON_PUT(json, ",\"stall_ns\":", number, sample->stall);
  if (sample->late) json_put_literal(json, ",\"late\":true");
  if (sample->partial) json_put_literal(json, ",\"partial\":true");
  if (sample->blocks_event_loop) json_put_literal(json, ",\"blocks_event_loop\":true");
  json_put_literal(json, "}" JSON_EVENT_END);
}

void samples_write_native(struct chrome_samples *samples, struct json_output *json, const struct event *event) {
  const struct native_sample *sample = &event->native;
  uint32_t id = stack_id(samples, json, sample->stack);
  if (!id) return;

  if (!samples->native_lane_titled) json_title_lane(json, event->time, CATEGORY_NATIVE, 0, TEXT("Native samples"));
  samples->native_lane_titled = true;

  json_open_in_lane(json, 'n', event->time, CATEGORY_NATIVE, 0);
  JSON_PUT(json, ",\"name\":", quoted, native_role_names[sample->role]);
  JSON_PUT(json, ",\"args\":{\"tid\":", number, event->tid);
  JSON_PUT(json, ",\"stack\":", number, id);
  JSON_PUT(json, ",\"kind\":", quoted, kind_names[sample->kind]);
  JSON_PUT(json, ",\"stall_ns\":", number, sample->stall);
  json_put_literal(json, "}" JSON_EVENT_END);
}

static void describe_frame(struct buffer *text, const struct frame *frame) {
  buffer_append_text(text, frame->method);
  if (frame->path.size) buffer_append_text(text, TEXT(" at "));
  buffer_append_text(text, frame->path);
  if (!frame->line) return;

  struct fixed_string line;
  fixed_string_format(&line, ":%" PRIu32, frame->line);
  buffer_append(text, line.bytes, line.size);
}

void samples_write_details(const struct chrome_samples *samples, struct json_output *json,
                           const struct leading_sample *leading) {
  if (leading->stack_id <= samples->stacks_before) return;

  struct frame frames[STACK_MAX_DEPTH];
  struct stack stack = symbols_stack(&samples->symbols, leading->stack_id - samples->stacks_before, frames);
  struct buffer text = {0};
  for (uint32_t i = 0; i < stack.depth && i < DETAIL_FRAMES; i++) {
    if (i) buffer_append_text(&text, TEXT("\n"));
    describe_frame(&text, &frames[i]);
  }
  JSON_PUT(json, ",\"args\":{\"stack\":", string, buffer_text(&text));
  json_put_literal(json, "}");
  buffer_free(&text);
}
