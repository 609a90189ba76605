#include "formats/chrome/write/chrome_writer.h"

#include <stdlib.h>

#include "formats/chrome/write/chrome_annotations.h"
#include "model/attributes.h"

#define CATEGORY_HOLDER TEXT("holder")

// A wait of this length gets a note that leads to the holder.
#define LONG_WAIT MILLISECOND

// Only holds of this length are remembered for those notes. Shorter ones would crowd them out.
#define LONG_HOLD (200 * MICROSECOND)
enum { REMEMBERED_HOLDS = 64 };

// Room for an E row and a B row of the fixed shape, including what fixed_string_copy may scribble past their end.
enum { STATE_ROWS_ROOM = 8 * FIXED_STRING_ROOM };

// The writer's part of a track.
struct track_rows {
  struct fixed_string row_start; // {"ph":"E","pid":PID,"tid":TID,"ts":
  struct leading_sample leading;
  uint32_t shown_on_os_thread;
  bool spans_titled;
};

struct contended_hold {
  uint32_t tid;
  int64_t from, to;
};

struct chrome_writer {
  struct writer base;
  struct chrome_rows rows;
  struct chrome_samples samples;
  bool os_threads_view, is_part, holder_lane_titled;
  uint32_t stopper_tid, shown_waiters;
  struct contended_hold hold, last_hold; // The `tid` of `hold` is 0 when there is none.
  struct contended_hold long_holds[REMEMBERED_HOLDS]; // The latest, in a circle.
  size_t long_hold_count;
  struct map os_occupants; // From an OS thread's id to the `shown_on_os_thread` of the track whose slice is open there.
  struct fixed_string row_endings[STATE_COUNT][REASON_COUNT]; // What follows the time in a B event.
};

static struct track_rows *rows_of(struct track *track) { return (struct track_rows *)(void *)track->extra; }

// ---- Contention: the "GVL holder" lane, the counter of waiting threads, and the note on a long wait.
//
// These repeat what the states imply, for the eye; a reader needs none of them. Contention begins when a thread waits
// while another holds the GVL, and lasts until no thread waits. Nothing is written outside it.

static void begin_hold(struct chrome_writer *writer, const struct track *holder) {
  struct chrome_rows *rows = &writer->rows;
  int64_t now = writer->base.timeline.now;
  if (!writer->holder_lane_titled) rows_title_lane(rows, now, CATEGORY_HOLDER, 0, TEXT("GVL holder"));
  writer->holder_lane_titled = true;
  writer->hold = (struct contended_hold){holder->tid, now, now};

  rows_open_in_lane(rows, 'b', now, CATEGORY_HOLDER, 0);
  rows_literal(rows, ",\"name\":");
  rows_thread_label(rows, holder);
  rows_literal(rows, ",\"args\":{\"tid\":");
  rows_number(rows, holder->tid);
  rows_literal(rows, "}" ROW_END);
}

static void end_hold(struct chrome_writer *writer) {
  int64_t now = writer->base.timeline.now;
  writer->last_hold = (struct contended_hold){writer->hold.tid, writer->hold.from, now};
  writer->hold.tid = 0;
  if (now - writer->last_hold.from >= LONG_HOLD) {
    writer->long_holds[writer->long_hold_count++ % REMEMBERED_HOLDS] = writer->last_hold;
  }
  rows_open_in_lane(&writer->rows, 'e', now, CATEGORY_HOLDER, 0);
  rows_literal(&writer->rows, ROW_END);
}

static NEVER_INLINE void write_contention(struct chrome_writer *writer) {
  const struct timeline *timeline = &writer->base.timeline;
  const struct track *holder = timeline->waiters ? timeline->holder : NULL;
  if (writer->hold.tid != (holder ? holder->tid : 0)) {
    if (writer->hold.tid) end_hold(writer);
    if (holder) begin_hold(writer, holder);
  }

  if (writer->shown_waiters == timeline->waiters) return;
  writer->shown_waiters = timeline->waiters;
  rows_open_timed(&writer->rows, 'C', timeline->now);
  rows_literal(&writer->rows, ",\"name\":\"GVL\",\"args\":{\"waiters\":");
  rows_number(&writer->rows, timeline->waiters);
  rows_literal(&writer->rows, "}" ROW_END);
}

static inline void follow_contention(struct chrome_writer *writer) {
  if (writer->shown_waiters || (writer->base.timeline.holder && writer->base.timeline.waiters)) write_contention(writer);
}

static int64_t overlap(const struct contended_hold *hold, int64_t since) {
  return hold->to - (hold->from > since ? hold->from : since);
}

// For the E event of a wait that ends now: writes `,"args":{...}` naming the longest hold during it, if one is known.
static void write_wait_note(struct chrome_writer *writer, const struct track *waiter) {
  struct chrome_rows *rows = &writer->rows;
  const struct contended_hold *longest = &writer->last_hold;
  for (size_t i = 0; i < writer->long_hold_count && i < REMEMBERED_HOLDS; i++) {
    const struct contended_hold *hold = &writer->long_holds[i];
    if (overlap(hold, waiter->since) > overlap(longest, waiter->since)) longest = hold;
  }
  int64_t held = overlap(longest, waiter->since);
  if (waiter->other_ractor || !longest->tid || held <= 0) return;

  rows_literal(rows, ",\"args\":{\"holder_tid\":");
  rows_number(rows, longest->tid);
  const struct track *holder = timeline_track(&writer->base.timeline, longest->tid);
  if (holder) {
    rows_literal(rows, ",\"holder\":");
    rows_thread_label(rows, holder);
  }
  rows_literal(rows, ",\"held_from_us\":");
  rows_time(rows, longest->to - held);
  rows_literal(rows, ",\"held_us\":");
  rows_number(rows, held / MICROSECOND);
  rows_literal(rows, "}");
}

// ---- The OS threads view: a second process, where each OS thread's lane shows which Ruby thread held a GVL on it.

static void write_os_view_title(struct chrome_rows *rows) {
  rows_literal(rows,
               "{\"ph\":\"M\",\"pid\":0,\"name\":\"process_name\",\"args\":{\"name\":\"OS threads view\"}" ROW_END);
}

static void write_os_view_change(struct chrome_rows *rows, const struct os_view_change *change) {
  buffer_append_text(rows->out, change->begins ? TEXT("{\"ph\":\"B\"") : TEXT("{\"ph\":\"E\""));
  rows_literal(rows, ",\"pid\":0,\"tid\":");
  rows_number(rows, change->os_thread_id);
  rows_literal(rows, ",\"ts\":");
  rows_time(rows, change->time);
  if (change->begins) {
    rows_literal(rows, ",\"name\":");
    rows_name(rows, change->name);
  }
  rows_literal(rows, ROW_END);
}

static void vacate_os_thread(struct chrome_writer *writer, uint32_t os_thread_id, int64_t time) {
  uint32_t *shown_on = map_remove(&writer->os_occupants, os_thread_id);
  if (!shown_on) return;
  *shown_on = 0;
  write_os_view_change(&writer->rows, &(struct os_view_change){time, os_thread_id});
}

// For each change of state, before it is applied.
static NEVER_INLINE void follow_os_view(struct chrome_writer *writer, struct track *track, const struct event *event) {
  uint32_t *shown_on = &rows_of(track)->shown_on_os_thread;
  uint32_t runs_on = state_holds_gvl(event->state.to) ? track->os_thread_id : 0;
  if (runs_on == *shown_on) return;

  if (*shown_on) vacate_os_thread(writer, *shown_on, event->time);
  if (!runs_on) return;
  vacate_os_thread(writer, runs_on, event->time);
  if (!map_put(&writer->os_occupants, runs_on, shown_on)) return;
  *shown_on = runs_on;

  // The tid after the name keeps a thread called "running" from passing for a state.
  char room[THREAD_LABEL_ROOM];
  struct fixed_string tid;
  fixed_string_format(&tid, " [%" PRIu32 "]", track->tid);
  struct buffer name = {0};
  buffer_append_text(&name, track_label(track, room));
  buffer_append(&name, tid.bytes, tid.size);
  write_os_view_change(&writer->rows, &(struct os_view_change){event->time, runs_on, true, buffer_text(&name)});
  buffer_free(&name);
}

// ---- Threads and their states

static void format_row_start(const struct chrome_writer *writer, struct fixed_string *start, uint32_t tid) {
  fixed_string_format(start, "{\"ph\":\"E\",\"pid\":%" PRIu32 ",\"tid\":%" PRIu32 ",\"ts\":", writer->rows.pid, tid);
}

static void open_state_row(struct chrome_writer *writer, const struct fixed_string *start, char phase) {
  struct fixed_string copy = *start;
  copy.bytes[PHASE_OFFSET] = phase;
  buffer_append(writer->rows.out, copy.bytes, copy.size);
  rows_time(&writer->rows, writer->base.timeline.now);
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
  open_thread_metadata(rows, track);
  rows_literal(rows, ",\"name\":\"thread_name\",\"args\":{\"name\":");
  rows_thread_label(rows, track);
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
    write_wait_note(writer, track);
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
    writer->base.slices++;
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
  writer->base.slices++;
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
  if (writer->os_threads_view) follow_os_view(writer, track, event);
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
  follow_contention(writer);
  if (writer->stopper_tid) write_moment(writer, writer->stopper_tid, TEXT("stopped_tracing"));
  rows_open_timed(rows, 'M', writer->base.timeline.now);
  rows_literal(rows, ",\"name\":\"trace_end\",\"args\":{}");
  buffer_append_text(rows->out, writer->is_part ? TEXT(ROW_END) : TEXT("}\n]\n"));
}

static NEVER_INLINE void write_other(struct chrome_writer *writer, struct track *track, const struct event *event) {
  struct chrome_rows *rows = &writer->rows;
  switch (event->type) {
    case EVENT_NAME:
      write_thread_name(rows, track);
      if (track->tid == writer->hold.tid) end_hold(writer); // The next slice of its hold begins under the new name.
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
  const struct track *stopper = timeline_track(&writer->base.timeline, tid);
  if (!stopper) stopper = writer->base.timeline.first_track;
  writer->stopper_tid = stopper ? stopper->tid : 0;
}

static void take(void *context, const struct event *event) {
  struct chrome_writer *writer = context;
  if (event->type == EVENT_END) note_stopper(writer, event->tid);
  timeline_apply(&writer->base.timeline, event);
  follow_contention(writer);
}

// ---- Files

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

static void write_opening(struct chrome_rows *rows, const struct writer_options *options) {
  if (!options->is_part) rows_literal(rows, "[\n");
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

  if (options->os_threads_view) write_os_view_title(rows);
}

static struct writer *open_writer(struct buffer *out, const struct writer_options *options) {
  struct chrome_writer *writer = malloc(sizeof *writer);
  if (!writer) return NULL;

  *writer = (struct chrome_writer){.base.format = &chrome_format,
                                   .rows = {.out = out, .pid = options->pid, .origin = options->origin},
                                   .os_threads_view = options->os_threads_view,
                                   .is_part = options->is_part};
  timeline_init(&writer->base.timeline,
                &(struct timeline_observer){observe, writer, .track_extra = sizeof(struct track_rows)});
  samples_init(&writer->samples);
  format_row_endings(writer);
  write_opening(&writer->rows, options);
  return &writer->base;
}

static void free_writer(struct writer *base) {
  struct chrome_writer *writer = (struct chrome_writer *)base;
  timeline_free(&writer->base.timeline);
  samples_free(&writer->samples);
  map_free(&writer->os_occupants);
  json_text_cache_clear(&writer->rows.names);
  json_text_cache_clear(&writer->rows.attributes);
  free(writer);
}

static void write_os_view_part(struct buffer *part, const struct os_view_change *change, bool is_first) {
  struct chrome_rows rows = {.out = part};
  if (is_first) write_os_view_title(&rows);
  write_os_view_change(&rows, change);
  json_text_cache_clear(&rows.names);
}

// A part ends in a comma, which the file's last JSON event must not have. So the comma is written with the next part.
static void append_part(struct buffer *file, struct text part, bool is_first) {
  buffer_append_text(file, is_first ? TEXT("[\n") : TEXT(",\n"));
  buffer_append(file, part.bytes, part.size - TEXT(",\n").size);
}

static void end_parts(struct buffer *file) { buffer_append_text(file, TEXT("\n]\n")); }

const struct trace_format chrome_format = {json_text_prepare, open_writer, take, free_writer, write_os_view_part, append_part, end_parts};
