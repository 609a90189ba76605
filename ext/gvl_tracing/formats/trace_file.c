#include "formats/trace_file.h"

#include <errno.h>
#include <stdlib.h>

#include "formats/output.h"

// Rows are written when there are this many bytes, or when they are this old: that bounds what a crash can lose.
enum { FLUSH_BYTES = 128 * 1024 };
#define FLUSH_INTERVAL (40 * MILLISECOND)

struct trace_file {
  struct sink sink;
  struct output output;
  struct chrome_writer writer;
  uint64_t max_events, opening_slices;
  int64_t flushed_at; // 0 until the first `work`, which ends the replay of the threads that were already there.
  bool ended;
};

static ASIDE void end_early(struct trace_file *file, const struct event *last) {
  chrome_writer_take(&file->writer, &(struct event){EVENT_END, last->tid, last->time});
  file->ended = true;
}

static void take(struct sink *sink, const struct event *event) {
  struct trace_file *file = (struct trace_file *)sink;
  if (file->ended) return;

  chrome_writer_take(&file->writer, event);
  file->ended = event->type == EVENT_END;
  bool is_full = file->max_events && file->flushed_at && file->writer.slices - file->opening_slices >= file->max_events;
  if (is_full && !file->ended) end_early(file, event);
}

static bool work(struct sink *sink, int64_t now) {
  struct trace_file *file = (struct trace_file *)sink;
  if (!file->flushed_at) file->opening_slices = file->writer.slices;

  bool due = file->output.pending.size >= FLUSH_BYTES || now - file->flushed_at >= FLUSH_INTERVAL;
  if (due && !file->ended && file->output.pending.size) {
    output_flush(&file->output);
    file->flushed_at = now;
  }
  if (!file->ended && !file->output.error) return true;

  output_finish(&file->output);
  return false;
}

static void destroy(struct sink *sink) {
  struct trace_file *file = (struct trace_file *)sink;
  chrome_writer_free(&file->writer);
  output_close(&file->output);
  free(file);
}

int trace_file_new(int fd, const struct trace_file_options *options, struct sink **sink) {
  static const struct sink_type type = {take, work, destroy};

  struct trace_file *file = calloc(1, sizeof *file);
  if (!file) return ENOMEM;
  int error = output_open(&file->output, fd, options->compressed);
  if (error) {
    free(file);
    return error;
  }
  sink_init(&file->sink, &type);
  chrome_writer_init(&file->writer, &file->output.pending, &options->chrome);
  file->max_events = options->max_events;
  *sink = &file->sink;
  return 0;
}

struct trace_file_outcome trace_file_outcome(const struct sink *sink) {
  const struct trace_file *file = (const struct trace_file *)sink;
  return (struct trace_file_outcome){file->output.error, file->writer.timeline.lost};
}
