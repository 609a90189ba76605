#include "offline/trace_merger.h"

#include <stdlib.h>

#include "offline/os_view_copy.h"
#include "offline/rewriter.h"

// Rows held back for sorting: by all the readers together, and at least by each.
enum { SHARED_WINDOW = 4 * TRACE_READER_WINDOW, SMALLEST_WINDOW = 1024 };

// Otherwise, when the inputs end, all that was held back would be put out at once.
enum { OUTPUT_BYTES = 256 * 1024 };

#define ROW_SEPARATOR TEXT(",\n")

// The rows that one event gave.
struct batch {
  int64_t time;
  size_t size;
};

// One process of an input, until it ends.
struct part {
  struct source *source;
  struct rewriter *rewriter;
  uint32_t pid, new_pid;
  struct part *previous, *next;
};

struct source {
  struct rewriter_surroundings surroundings;
  struct trace_reader *reader; // NULL once finished.
  uint32_t first_new_pid;
  struct part *first_part;
  struct os_view_copy os_view;
  int64_t latest; // Of its events and changes so far, on the merged clock, but not past `to`.
  bool reached_range;
  struct buffer batches;
  size_t batches_taken, rows_taken; // In bytes.
};

struct trace_merger {
  struct id_pool ids;
  struct buffer output;
  bool has_rows, closed, os_view_titled;
  int count;
  struct source sources[];
};

static void remove_part(struct source *source, struct part *part) {
  *(part->previous ? &part->previous->next : &source->first_part) = part->next;
  if (part->next) part->next->previous = part->previous;
  rewriter_free(part->rewriter);
  free(part);
}

static void end_batch(struct source *source, int64_t time, size_t rows_before) {
  struct batch batch = {time, source->surroundings.rows.size - rows_before};
  if (batch.size) buffer_append(&source->batches, &batch, sizeof batch);
}

static uint32_t known_pid(void *context, uint32_t pid) {
  const struct source *source = context;
  for (const struct part *part = source->first_part; part; part = part->next) {
    if (part->pid == pid) return part->new_pid;
  }
  return 0;
}

static uint32_t known_tid(void *context, uint32_t tid) {
  const struct source *source = context;
  uint32_t known = 0;
  for (const struct part *part = source->first_part; part && !known; part = part->next)
    known = rewriter_known_tid(part->rewriter, tid);
  return known;
}

// All of an input's processes enter together, so that an idle one's rows are not late.
static void enter_range(struct source *source) {
  size_t rows_before = source->surroundings.rows.size;
  for (struct part *part = source->first_part; part; part = part->next) rewriter_enter_range(part->rewriter);
  os_view_copy_show_all(&source->os_view, source->surroundings.from);
  end_batch(source, source->surroundings.from, rows_before);
}

// Takes a time of the input's, and returns it on the merged clock.
static int64_t move_to(struct source *source, int64_t input_time) {
  const struct rewriter_surroundings *surroundings = &source->surroundings;
  int64_t time;
  if (__builtin_add_overflow(input_time, surroundings->input.offset, &time)) time = INT64_MAX;

  if (time > surroundings->from && !source->reached_range) enter_range(source);
  // It may turn false again, since an input may hold one process after another.
  source->reached_range = time > surroundings->from;
  if (time > source->latest) source->latest = time < surroundings->to ? time : surroundings->to;
  return time;
}

static void take(void *context, const struct event *event) {
  struct part *part = context;
  struct source *source = part->source;
  struct rewriter_surroundings *surroundings = &source->surroundings;
  struct event moved = *event;
  moved.time = move_to(source, event->time);

  size_t rows_before = surroundings->rows.size;
  rewriter_take(part->rewriter, &moved);
  end_batch(source, moved.time < surroundings->to ? moved.time : surroundings->to, rows_before);
  if (event->type == EVENT_END) remove_part(source, part);
}

static void end_os_view(struct source *source) {
  size_t rows_before = source->surroundings.rows.size;
  os_view_copy_end(&source->os_view, source->latest);
  end_batch(source, source->latest, rows_before);
}

static void take_os_view(void *context, const struct os_view_change *change) {
  struct source *source = context;
  struct os_view_change moved = *change;
  moved.time = move_to(source, change->time);
  if (moved.time >= source->surroundings.to) {
    end_os_view(source);
    return;
  }
  size_t rows_before = source->surroundings.rows.size;
  os_view_copy_take(&source->os_view, &moved);
  if (source->reached_range) os_view_copy_show(&source->os_view, moved.os_thread_id, moved.time);
  end_batch(source, moved.time, rows_before);
}

static struct event_consumer open_part(void *context, const struct trace_process *process) {
  struct source *source = context;
  struct rewriter_surroundings *surroundings = &source->surroundings;
  bool set_aside = process->pid == surroundings->input.first_pid;
  uint32_t new_pid = set_aside ? source->first_new_pid : id_pool_claim(surroundings->ids, process->pid);

  struct part *part = malloc(sizeof *part);
  struct rewriter *rewriter = part ? rewriter_new(surroundings, process, new_pid) : NULL;
  if (!rewriter) {
    free(part);
    return (struct event_consumer){NULL};
  }
  *part = (struct part){source, rewriter, process->pid, new_pid, .next = source->first_part};
  if (part->next) part->next->previous = part;
  source->first_part = part;
  return (struct event_consumer){take, part};
}

// NULL when all are taken.
static inline const struct batch *next_batch(const struct source *source) {
  if (source->batches_taken == source->batches.size) return NULL;
  return (const struct batch *)(const void *)(source->batches.bytes + source->batches_taken);
}

// A row's comma is put out with the next row, since the last one has none.
static void put_out_batch(struct trace_merger *merger, struct source *source) {
  struct buffer *rows = &source->surroundings.rows;
  size_t size = next_batch(source)->size;
  buffer_append_text(&merger->output, merger->has_rows ? ROW_SEPARATOR : TEXT("[\n"));
  buffer_append(&merger->output, rows->bytes + source->rows_taken, size - ROW_SEPARATOR.size);
  merger->has_rows = true;
  source->rows_taken += size;
  source->batches_taken += sizeof(struct batch);
  if (!next_batch(source)) source->batches_taken = source->batches.size = source->rows_taken = rows->size = 0;
}

int trace_merger_advance(struct trace_merger *merger) {
  for (;;) {
    struct source *earliest = NULL;
    for (int input = 0; input < merger->count; input++) {
      struct source *source = &merger->sources[input];
      merger->output.failed |= source->surroundings.rows.failed || source->batches.failed;
      const struct batch *batch = next_batch(source);
      if (!batch && source->reader) return input;
      if (batch && (!earliest || batch->time < next_batch(earliest)->time)) earliest = source;
    }
    if (!earliest || merger->output.failed) break;
    if (merger->output.size >= OUTPUT_BYTES) return TRACE_MERGER_OUTPUT_FULL;
    put_out_batch(merger, earliest);
  }
  if (merger->has_rows && !merger->closed) buffer_append_text(&merger->output, TEXT("\n]\n"));
  merger->closed = true;
  return TRACE_MERGER_DONE;
}

bool trace_merger_feed(struct trace_merger *merger, int input, struct text bytes) {
  return trace_reader_feed(merger->sources[input].reader, bytes.bytes, bytes.size);
}

void trace_merger_finish(struct trace_merger *merger, int input, struct trace_outcome *outcome) {
  struct source *source = &merger->sources[input];
  *outcome = *trace_reader_finish(source->reader);
  end_os_view(source);
  trace_reader_free(source->reader);
  source->reader = NULL;
}

struct buffer *trace_merger_output(struct trace_merger *merger) {
  return &merger->output;
}

bool trace_merger_has_rows(const struct trace_merger *merger) { return merger->has_rows; }

static uint32_t window_for(int count) {
  uint32_t share = SHARED_WINDOW / (uint32_t)count;
  if (share < SMALLEST_WINDOW) return SMALLEST_WINDOW;
  return share < TRACE_READER_WINDOW ? share : TRACE_READER_WINDOW;
}

struct trace_merger *trace_merger_new(const struct merger_input *inputs, int count, int64_t from, int64_t to) {
  struct trace_merger *merger = calloc(1, sizeof *merger + (size_t)count * sizeof *merger->sources);
  if (!merger) return NULL;

  for (int input = 0; input < count; input++) {
    struct source *source = &merger->sources[merger->count++];
    source->surroundings =
        (struct rewriter_surroundings){{inputs[input].offset, inputs[input].first_pid}, from, to, &merger->ids};
    text_assign(&source->surroundings.input.name_suffix, inputs[input].name_suffix);
    if (inputs[input].first_pid) source->first_new_pid = id_pool_claim(&merger->ids, inputs[input].first_pid);
    source->os_view = (struct os_view_copy){
        &merger->ids, known_pid, known_tid, source, &merger->os_view_titled, &source->surroundings.rows};
    source->reader = trace_reader_new(&(struct trace_listener){open_part, source, take_os_view}, window_for(count));
    if (!source->reader) {
      trace_merger_free(merger);
      return NULL;
    }
  }
  return merger;
}

void trace_merger_free(struct trace_merger *merger) {
  if (!merger) return;
  for (int input = 0; input < merger->count; input++) {
    struct source *source = &merger->sources[input];
    for (struct part *part = source->first_part, *next; part; part = next) {
      next = part->next;
      rewriter_free(part->rewriter);
      free(part);
    }
    os_view_copy_end(&source->os_view, source->latest);
    trace_reader_free(source->reader);
    text_free(&source->surroundings.input.name_suffix);
    buffer_free(&source->surroundings.rows);
    buffer_free(&source->batches);
  }
  id_pool_free(&merger->ids);
  buffer_free(&merger->output);
  free(merger);
}
