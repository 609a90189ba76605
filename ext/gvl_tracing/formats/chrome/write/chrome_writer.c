#include "formats/chrome/write/chrome_writer.h"

#include <inttypes.h>

#include "formats/chrome/write/chrome_spans.h"
#include "model/attributes.h"

// A wait of this length gets a note that leads to the holder.
#define LONG_WAIT MILLISECOND

// Room for an E row and a B row of the fixed shape, including what fixed_string_copy may scribble past their end.
enum { STATE_ROWS_ROOM = 8 * FIXED_STRING_ROOM };

// The writer's part of a track.
struct track_rows {
  struct fixed_string row_start; // {"ph":"E","pid":PID,"tid":TID,"ts":
  struct leading_sample leading;
  uint32_t shown_on_os_thread;
  bool spans_titled;
};

static struct track_rows *rows_of(struct track *track) { return (struct track_rows *)(void *)track->extra; }

static void format_row_start(const struct chrome_writer *writer, struct fixed_string *start, uint32_t tid) {
  fixed_string_format(start, "{\"ph\":\"E\",\"pid\":%" PRIu32 ",\"tid\":%" PRIu32 ",\"ts\":", writer->rows.pid, tid);
}

static void open_state_row(struct chrome_writer *writer, const struct fixed_string *start, char phase) {
  struct fixed_string copy = *start;
  copy.bytes[PHASE_OFFSET] = phase;
  buffer_append(writer->rows.out, copy.bytes, copy.size);
  rows_time(&writer->rows, writer->timeline.now);
}

// A slice of no length, which is how the files of the gvl-tracing gem mark these moments.
static void write_moment(struct chrome_writer *writer, uint32_t tid, struct text name) {
  struct chrome_rows *rows = &writer->rows;
  struct fixed_string start;
  format_row_start(writer, &start, tid);
  open_state_row(writer, &start, 'B');
  rows_literal(rows, ",\"name\":");
  rows_word(rows, name);
  rows_literal(rows, ROW_END);
  open_state_row(writer, &start, 'E');
  rows_literal(rows, ROW_END);
}

static void open_thread_metadata(struct chrome_rows *rows, const struct track *track) {
  rows_open(rows, 'M');
  rows_literal(rows, ",\"tid\":");
  rows_number(rows, track->tid);
}

static void write_thread_name(struct chrome_rows *rows, const struct track *track) {
  struct fixed_string room;
  open_thread_metadata(rows, track);
  rows_literal(rows, ",\"name\":\"thread_name\",\"args\":{\"name\":");
  rows_name(rows, track_label(track, &room));
  rows_literal(rows, "}" ROW_END);
}

static void write_ractor(struct chrome_rows *rows, const struct track *track, int64_t time) {
  open_thread_metadata(rows, track);
  rows_literal(rows, ",\"ts\":");
  rows_time(rows, time);
  rows_literal(rows, ",\"name\":\"thread_ractor\",\"args\":{\"main\":");
  buffer_append_text(rows->out, track->other_ractor ? TEXT("false") : TEXT("true"));
  rows_literal(rows, "}" ROW_END);
}

static void write_gc_label(struct chrome_rows *rows, struct gc_label label) {
  rows_literal(rows, ",\"args\":{\"gc\":");
  rows_word(rows, label.major ? TEXT("major") : TEXT("minor"));
  rows_literal(rows, ",\"gc_by\":");
  rows_word(rows, gc_trigger_names[label.trigger]);
  if (label.major) {
    rows_literal(rows, ",\"major_by\":");
    rows_word(rows, gc_major_names[label.major]);
  }
  rows_literal(rows, "}");
}

static inline bool is_long_wait(const struct track *track, const struct event *event) {
  return track->state == STATE_WANTS_GVL && event->time - track->since >= LONG_WAIT;
}

// An E row, with what was learned during the slice.
static void end_slice(struct chrome_writer *writer, struct track *track, const struct event *event) {
  struct track_rows *own = rows_of(track);
  open_state_row(writer, &own->row_start, 'E');
  if (event->state.ended_gc.trigger) {
    write_gc_label(&writer->rows, event->state.ended_gc);
  } else if (is_long_wait(track, event)) {
    contention_write_note(&writer->contention, &writer->rows, &writer->timeline, track);
  } else if (own->leading.stack_id) {
    samples_write_details(&writer->samples, &writer->rows, &own->leading);
  }
  rows_literal(&writer->rows, ROW_END);
  own->leading = (struct leading_sample){0};
}

static NEVER_INLINE void write_any_change(struct chrome_writer *writer, struct track *track,
                                          const struct event *event) {
  struct track_rows *own = rows_of(track);
  enum state to = event->state.to;
  if (track->state == STATE_ABSENT) {
    format_row_start(writer, &own->row_start, track->tid);
  } else {
    end_slice(writer, track, event);
  }

  if (!state_ends_thread(to)) {
    const struct fixed_string *ending = &writer->row_endings[to][event->state.reason];
    open_state_row(writer, &own->row_start, 'B');
    buffer_append(writer->rows.out, ending->bytes, ending->size);
    writer->slices++;
  } else if (track->state != STATE_ABSENT) {
    if (!track->name.size) write_thread_name(&writer->rows, track);
    if (to == STATE_DIED) write_moment(writer, track->tid, state_names[STATE_DIED]);
  }
}

// Nearly every row comes from here: a bare E row and a B row, in a few copies of fixed length.
static inline void write_plain_change(struct chrome_writer *writer, const struct track_rows *own,
                                      const struct event *event) {
  struct buffer *out = writer->rows.out;
  char *row = buffer_reserve(out, STATE_ROWS_ROOM);
  if (!row) return;

  // The second row's time is formatted again, since copying bytes that were just stored one by one is slower.
  char *at = rows_write_time(&writer->rows, fixed_string_copy(row, &own->row_start), event->time);
  memcpy(at, ROW_END, sizeof ROW_END);
  row = at + sizeof ROW_END - 1;
  at = rows_write_time(&writer->rows, fixed_string_copy(row, &own->row_start), event->time);
  row[PHASE_OFFSET] = 'B';
  at = fixed_string_copy(at, &writer->row_endings[event->state.to][event->state.reason]);
  out->size = (size_t)(at - out->bytes);
  writer->slices++;
}

static inline void write_change(struct chrome_writer *writer, struct track *track, const struct event *event) {
  struct track_rows *own = rows_of(track);
  bool between_slices = track->state != STATE_ABSENT && !state_ends_thread(event->state.to);
  bool nothing_learned = !event->state.ended_gc.trigger && !own->leading.stack_id && !is_long_wait(track, event);
  if (between_slices && nothing_learned) {
    write_plain_change(writer, own, event);
  } else {
    write_any_change(writer, track, event);
  }
  if (writer->os_threads_view) os_view_follow(&writer->os_view, &writer->rows, track, event, &own->shown_on_os_thread);
}

static void write_loss(struct chrome_rows *rows, const struct event *event) {
  rows_open_timed(rows, 'i', event->time);
  rows_literal(rows, ",\"s\":\"p\",\"cat\":\"loss\",\"name\":\"lost_events\",\"args\":{\"count\":");
  rows_number(rows, (int64_t)event->lost);
  rows_literal(rows, "}" ROW_END);
}

// The last row is one that needs no thread, so that it can always be written without a comma.
static void write_end(struct chrome_writer *writer) {
  struct chrome_rows *rows = &writer->rows;
  contention_follow(&writer->contention, rows, &writer->timeline);
  if (writer->stopper_tid) write_moment(writer, writer->stopper_tid, TEXT("stopped_tracing"));
  rows_open_timed(rows, 'M', writer->timeline.now);
  rows_literal(rows, ",\"name\":\"trace_end\",\"args\":{}");
  buffer_append_text(rows->out, writer->rows_only ? TEXT(ROW_END) : TEXT("}\n]\n"));
}

static NEVER_INLINE void write_other(struct chrome_writer *writer, struct track *track, const struct event *event) {
  struct chrome_rows *rows = &writer->rows;
  switch (event->type) {
    case EVENT_NAME:
      write_thread_name(rows, track);
      if (track->tid != writer->contention.current.tid) break;
      // Shown a moment without a holder, the lane ends its slice. It begins the next one under the new name.
      contention_write_changes(&writer->contention, rows,
                               &(struct timeline){.now = event->time, .waiters = writer->timeline.waiters});
      break;
    case EVENT_RACTOR: write_ractor(rows, track, event->time); break;
    case EVENT_SPAN_OPEN: spans_write_open(rows, track, event, &rows_of(track)->spans_titled); break;
    case EVENT_SPAN_CLOSE: spans_write_close(rows, track, event); break;
    case EVENT_MARK: spans_write_mark(rows, track, event); break;
    case EVENT_SAMPLE: samples_write(&writer->samples, rows, track, event, &rows_of(track)->leading); break;
    case EVENT_LOSS: write_loss(rows, event); break;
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
  const struct track *stopper = timeline_track(&writer->timeline, tid);
  if (!stopper) stopper = writer->timeline.first_track;
  writer->stopper_tid = stopper ? stopper->tid : 0;
}

void chrome_writer_take(struct chrome_writer *writer, const struct event *event) {
  if (event->type == EVENT_END) note_stopper(writer, event->tid);
  timeline_apply(&writer->timeline, event);
  contention_follow(&writer->contention, &writer->rows, &writer->timeline);
}

static void format_row_endings(struct chrome_writer *writer) {
  for (int state = 0; state < STATE_COUNT; state++) {
    const char *name = state_names[state].bytes;
    fixed_string_format(&writer->row_endings[state][REASON_NONE], ",\"name\":\"%s\"" ROW_END, name);
    for (int reason = REASON_NONE + 1; reason < REASON_COUNT; reason++) {
      fixed_string_format(&writer->row_endings[state][reason], ",\"name\":\"%s\",\"args\":{\"reason\":\"%s\"}" ROW_END,
                          name, reason_names[reason].bytes);
    }
  }
}

static void write_opening(struct chrome_rows *rows, const struct chrome_options *options) {
  if (!options->rows_only) rows_literal(rows, "[\n");
  rows_open(rows, 'M');
  rows_literal(rows, ",\"name\":\"process_name\",\"args\":{\"name\":");
  json_text_append_string(rows->out, options->process_name);
  rows_literal(rows, "}" ROW_END);

  struct buffer metadata = {0};
  attributes_append(&metadata,
                    &(struct attribute){TEXT("format"), ATTRIBUTE_INTEGER, .integer = CHROME_FORMAT_VERSION});
  buffer_append_text(&metadata, options->metadata);
  rows_open(rows, 'M');
  rows_literal(rows, ",\"name\":\"gvl_timeline\",\"args\":");
  json_text_append_attributes(rows->out, buffer_text(&metadata));
  rows_literal(rows, ROW_END);
  rows->out->failed |= metadata.failed;
  buffer_free(&metadata);

  if (options->os_threads_view) os_view_write_title(rows);
}

void chrome_writer_init(struct chrome_writer *writer, struct buffer *out, const struct chrome_options *options) {
  *writer = (struct chrome_writer){.rows = {.out = out, .pid = options->pid, .origin = options->origin},
                                   .os_threads_view = options->os_threads_view,
                                   .rows_only = options->rows_only};
  timeline_init(&writer->timeline,
                &(struct timeline_observer){observe, writer, .track_extra = sizeof(struct track_rows)});
  samples_init(&writer->samples);
  format_row_endings(writer);
  write_opening(&writer->rows, options);
}

void chrome_writer_free(struct chrome_writer *writer) {
  timeline_free(&writer->timeline);
  samples_free(&writer->samples);
  os_view_free(&writer->os_view);
  json_text_cache_clear(&writer->rows.names);
  json_text_cache_clear(&writer->rows.attributes);
}
