#include "sinks/flight/dump.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "model/attributes.h"
#include "util/cycles.h"

enum { FLUSH_BYTES = 128 * 1024, MARK_NAME_ROOM = 96 };

struct writing {
  const struct dump *dump;
  struct output *output;
  struct writer *writer;
  bool marked;
};

static void append_milliseconds(struct buffer *attributes, struct text key, int64_t nanoseconds) {
  attributes_append(attributes, &(struct attribute){key, ATTRIBUTE_REAL, .real = (double)nanoseconds / MILLISECOND});
}

// The mark is no part of the window, where it would turn up again in later dumps.
static void write_mark(struct writing *writing) {
  const struct incident *incident = &writing->dump->incident;
  struct timeline *timeline = &writing->writer->timeline;
  const struct track *track = timeline_track(timeline, incident->tid);
  if (!track) track = timeline->first_track;
  writing->marked = true;
  if (!track) return;

  const char *cause = dump_cause(writing->dump);
  char name[MARK_NAME_ROOM];
  (void)snprintf(name, sizeof name, "flight recorder: %s", cause);
  struct buffer attributes = {0};
  attributes_append(&attributes, &(struct attribute){TEXT("trigger"), ATTRIBUTE_STRING, .string = text_of(cause)});
  if (incident->limit) {
    append_milliseconds(&attributes, TEXT("limit_ms"), incident->limit);
    append_milliseconds(&attributes, TEXT("elapsed_ms"), incident->fired - incident->began);
  }
  struct mark mark = {text_of(name), buffer_text(&attributes)};
  writer_take(writing->writer, &(struct event){EVENT_MARK, track->tid, incident->fired, .mark = mark});
  buffer_free(&attributes);
}

static void check_room(struct output *output) {
  if (!output->error && output_room(output) < output->pending.size) output->error = ENOSPC;
}

static void write_event(void *context, const struct event *event) {
  struct writing *writing = context;
  bool past_incident = event->time >= writing->dump->incident.fired && event->time > writing->dump->past.from;
  if (!writing->marked && (past_incident || event->type == EVENT_END)) write_mark(writing);

  writer_take(writing->writer, event);
  if (writing->output->pending.size < FLUSH_BYTES) return;
  check_room(writing->output);
  output_flush(writing->output);
  ++*writing->dump->progress;
}

int dump_to_output(struct dump *dump, struct output *output) {
  struct writing writing = {dump, output};
  writing.writer = writer_new_at(&output->pending, dump->writer_options, dump->past.from);
  if (!writing.writer) output->error = ENOMEM;
  if (writing.writer) frozen_window_replay(&dump->past, write_event, &writing, &output->error);
  writer_free(writing.writer);
  check_room(output);
  output_finish(output);
  return output->error;
}

static bool ends_in_gz(const char *path) {
  const char *extension = strrchr(path, '.');
  return extension && strcmp(extension, ".gz") == 0;
}

int dump_to_path(struct dump *dump, const char *path) {
  char partial[PATH_MAX];
  int folder_size = (int)(strrchr(path, '/') - path);
  int size = snprintf(partial, sizeof partial, "%.*s/.gvl-%" PRIu32 "-%" PRId64 ".partial", folder_size, path,
                      dump->writer_options->pid, monotonic_now());
  if (size >= (int)sizeof partial) return ENAMETOOLONG;
  int fd = open(partial, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (fd < 0) return errno;

  struct output output;
  int error = output_open(&output, fd, ends_in_gz(path));
  close(fd);
  if (!error) error = dump_to_output(dump, &output);
  if (!error && rename(partial, path) != 0) error = errno;
  if (error) unlink(partial);
  return error;
}
