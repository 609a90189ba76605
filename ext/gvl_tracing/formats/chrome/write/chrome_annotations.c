#include "formats/chrome/write/chrome_annotations.h"

enum { SYMBOL_BYTES = 4 * 1024 * 1024, DETAIL_FRAMES = 12 };

// ---- Spans and marks

// Lanes with one title merge, so it includes the tid.
static void title_lane(struct chrome_rows *rows, const struct track *track, int64_t time) {
  char room[THREAD_LABEL_ROOM];
  struct fixed_string tid;
  fixed_string_format(&tid, " %" PRIu32, track->tid);
  struct buffer title = {0};
  buffer_append_text(&title, TEXT("Spans of "));
  buffer_append_text(&title, track_label(track, room));
  buffer_append(&title, tid.bytes, tid.size);
  rows_title_lane(rows, time, CATEGORY_SPAN, track->tid, buffer_text(&title));
  buffer_free(&title);
}

static void close_args(struct chrome_rows *rows, struct text attributes) {
  if (attributes.size) {
    rows_literal(rows, ",\"attributes\":");
    rows_attributes(rows, attributes);
  }
  rows_literal(rows, "}" ROW_END);
}

void spans_write_open(struct chrome_rows *rows, const struct track *track, const struct event *event,
                      bool *lane_titled) {
  if (!*lane_titled) title_lane(rows, track, event->time);
  *lane_titled = true;

  rows_open_in_lane(rows, 'b', event->time, CATEGORY_SPAN, track->tid);
  rows_literal(rows, ",\"name\":");
  rows_name(rows, track->span->name);
  rows_open_thread_args(rows, track);
  rows_literal(rows, ",\"id\":");
  rows_number(rows, (int64_t)track->span->id);
  close_args(rows, event->span.attributes);
}

void spans_write_close(struct chrome_rows *rows, const struct track *track, const struct event *event) {
  rows_open_in_lane(rows, 'e', event->time, CATEGORY_SPAN, track->tid);
  rows_literal(rows, ",\"args\":{\"tid\":");
  rows_number(rows, track->tid);
  rows_literal(rows, ",\"id\":");
  rows_number(rows, (int64_t)track->span->id);
  if (event->span.end != SPAN_RETURNED) {
    rows_literal(rows, ",\"end\":");
    rows_word(rows, span_end_names[event->span.end]);
  }
  if (event->span.name.size) {
    rows_literal(rows, ",\"name\":");
    rows_name(rows, event->span.name);
  }
  close_args(rows, event->span.attributes);
}

void spans_write_mark(struct chrome_rows *rows, const struct track *track, const struct event *event) {
  rows_open_timed(rows, 'i', event->time);
  rows_literal(rows, ",\"s\":\"p\",\"cat\":\"mark\",\"name\":");
  rows_name(rows, event->mark.name);
  rows_open_thread_args(rows, track);
  close_args(rows, event->mark.attributes);
}

// ---- Samples

void samples_init(struct chrome_samples *samples) {
  *samples = (struct chrome_samples){0};
  symbols_init(&samples->symbols, SYMBOL_BYTES);
}

void samples_free(struct chrome_samples *samples) { symbols_clear(&samples->symbols); }

static void define_frame(const struct chrome_samples *samples, struct chrome_rows *rows, uint32_t id) {
  struct frame frame = symbols_frame(&samples->symbols, id);
  rows_open(rows, 'M');
  rows_literal(rows, ",\"name\":\"frame\",\"args\":{\"id\":");
  rows_number(rows, samples->frames_before + id);
  rows_literal(rows, ",\"method\":");
  json_text_append_string(rows->out, frame.method);
  rows_literal(rows, ",\"path\":");
  json_text_append_string(rows->out, frame.path);
  rows_literal(rows, "}" ROW_END);
}

static void define_stack(const struct chrome_samples *samples, struct chrome_rows *rows, uint32_t id) {
  uint32_t depth;
  const struct stack_entry *entries = symbols_stack_entries(&samples->symbols, id, &depth);
  rows_open(rows, 'M');
  rows_literal(rows, ",\"name\":\"stack\",\"args\":{\"id\":");
  rows_number(rows, samples->stacks_before + id);
  rows_literal(rows, ",\"frames\":[");
  for (uint32_t i = 0; i < depth; i++) {
    if (i) rows_literal(rows, ",");
    rows_number(rows, samples->frames_before + entries[i].frame_id);
    rows_literal(rows, ",");
    rows_number(rows, entries[i].line);
  }
  rows_literal(rows, "]}" ROW_END);
}

// Returns the stack's id in the file, or 0 when the table is full, which also empties it.
static uint32_t define(struct chrome_samples *samples, struct chrome_rows *rows, struct stack stack) {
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
  for (uint32_t frame = known_frames + 1; frame <= symbols->frames.count; frame++) define_frame(samples, rows, frame);
  if (id > known_stacks) define_stack(samples, rows, id);
  return samples->stacks_before + id;
}

void samples_write(struct chrome_samples *samples, struct chrome_rows *rows, const struct track *track,
                   const struct event *event, struct leading_sample *leading) {
  const struct sample *sample = &event->sample;
  if (!sample->stack.depth) return;
  uint32_t id = define(samples, rows, sample->stack);
  if (!id) id = define(samples, rows, sample->stack);
  if (!id) return;

  if (sample->kind != KIND_GC && !sample->late && sample->interval > leading->interval) {
    *leading = (struct leading_sample){id, sample->interval};
  }
  if (!samples->lane_titled) rows_title_lane(rows, event->time, CATEGORY_SAMPLE, 0, TEXT("GVL holder's code"));
  samples->lane_titled = true;

  rows_open_in_lane(rows, 'n', event->time, CATEGORY_SAMPLE, 0);
  rows_literal(rows, ",\"name\":");
  rows_name(rows, sample->stack.frames[0].method);
  rows_literal(rows, ",\"args\":{\"tid\":");
  rows_number(rows, track->tid);
  rows_literal(rows, ",\"stack\":");
  rows_number(rows, id);
  rows_literal(rows, ",\"kind\":");
  rows_word(rows, kind_names[sample->kind]);
  rows_literal(rows, ",\"interval_ns\":");
  rows_number(rows, sample->interval);
  rows_literal(rows, ",\"stall_ns\":");
  rows_number(rows, sample->stall);
  if (sample->late) rows_literal(rows, ",\"late\":true");
  rows_literal(rows, "}" ROW_END);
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

void samples_write_details(const struct chrome_samples *samples, struct chrome_rows *rows,
                           const struct leading_sample *leading) {
  if (leading->stack_id <= samples->stacks_before) return;

  struct frame frames[STACK_MAX_DEPTH];
  struct stack stack = symbols_stack(&samples->symbols, leading->stack_id - samples->stacks_before, frames);
  struct buffer text = {0};
  for (uint32_t i = 0; i < stack.depth && i < DETAIL_FRAMES; i++) {
    if (i) buffer_append_text(&text, TEXT("\n"));
    describe_frame(&text, &frames[i]);
  }
  rows_literal(rows, ",\"args\":{\"stack\":");
  json_text_append_string(rows->out, buffer_text(&text));
  rows_literal(rows, "}");
  buffer_free(&text);
}
