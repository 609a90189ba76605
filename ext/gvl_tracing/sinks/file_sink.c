#include "sinks/file_sink.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "util/output.h"
#include "util/standard_error.h"

// Output is flushed when it has this many bytes, or when it is this old: that bounds what a crash can lose.
enum { FLUSH_BYTES = 128 * 1024 };
#define FLUSH_INTERVAL (40 * MILLISECOND)

// With this much room left, it is measured again only at each FLUSH_INTERVAL.
#define AMPLE_ROOM (UINT64_C(256) << 20)

struct file_sink {
  struct sink sink;
  struct output output;
  struct writer *writer;
  uint64_t max_events, opening_slices;
  int64_t flushed_at; // 0 until the first `work`, which ends the replay of the threads that were already there.
  char path[PATH_MAX];
  uint64_t room; // Bytes that the disk may still be given, pending ones included.
  int64_t measured_at;
  bool ended, out_of_room;
};

static NEVER_INLINE void end_early(struct file_sink *file, const struct event *last) {
  writer_take(file->writer, &(struct event){EVENT_END, last->tid, last->time});
  file->ended = true;
}

static NEVER_INLINE void end_for_lack_of_room(struct file_sink *file, const struct event *last) {
  const struct track *track = file->writer->timeline.first_track;
  struct mark mark = {DISK_FULL_MARK};
  if (track) writer_take(file->writer, &(struct event){EVENT_MARK, track->tid, last->time, .mark = mark});
  end_early(file, last);
  file->out_of_room = true;
}

static void take(struct sink *sink, const struct event *event) {
  struct file_sink *file = (struct file_sink *)sink;
  if (file->ended) return;

  writer_take(file->writer, event);
  if (event->type == EVENT_END) {
    file->ended = true;
  } else if (file->max_events && file->flushed_at && file->writer->slices - file->opening_slices >= file->max_events) {
    end_early(file, event);
  } else if (file->output.pending.size >= file->room) {
    end_for_lack_of_room(file, event);
  }
}

// Other processes fill the disk too, so the room is measured again and not only counted down.
static void flush(struct file_sink *file, int64_t now) {
  file->room -= file->output.pending.size;
  output_flush(&file->output);
  file->flushed_at = now;
  if (file->measured_at && file->room >= AMPLE_ROOM && now - file->measured_at < FLUSH_INTERVAL) return;

  file->room = output_room(&file->output);
  file->measured_at = now;
}

static bool work(struct sink *sink, int64_t now) {
  struct file_sink *file = (struct file_sink *)sink;
  if (!file->flushed_at) file->opening_slices = file->writer->slices;

  bool due = file->output.pending.size >= FLUSH_BYTES || now - file->flushed_at >= FLUSH_INTERVAL;
  if (due && !file->ended && file->output.pending.size) flush(file, now);
  if (!file->ended && !file->output.error) return true;

  output_finish(&file->output);
  if (file->out_of_room) standard_error_warn("%s ends here, because the disk is nearly full", file->path);
  return false;
}

static bool is_idle(const struct sink *sink, int64_t until) {
  return !((const struct file_sink *)sink)->output.pending.size;
}

static void destroy(struct sink *sink) {
  struct file_sink *file = (struct file_sink *)sink;
  writer_free(file->writer);
  output_close(&file->output);
  free(file);
}

int file_sink_new(int fd, const struct file_sink_options *options, struct sink **sink) {
  static const struct sink_type type = {take, work, destroy, is_idle};

  struct file_sink *file = calloc(1, sizeof *file);
  if (!file) return ENOMEM;
  int error = output_open(&file->output, fd, options->compressed);
  if (error) {
    free(file);
    return error;
  }
  sink_init(&file->sink, &type);
  file->writer = writer_new(&file->output.pending, &options->writer);
  if (!file->writer) {
    destroy(&file->sink);
    return ENOMEM;
  }
  file->max_events = options->max_events;
  file->room = UINT64_MAX;
  if (options->path) (void)snprintf(file->path, sizeof file->path, "%s", options->path);
  file->output.path = file->path;
  *sink = &file->sink;
  return 0;
}

struct file_sink_outcome file_sink_outcome(const struct sink *sink) {
  const struct file_sink *file = (const struct file_sink *)sink;
  return (struct file_sink_outcome){file->output.error, file->writer->timeline.lost};
}
