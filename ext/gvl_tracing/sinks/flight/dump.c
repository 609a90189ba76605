#include "sinks/flight/dump.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "model/attributes.h"
#include "util/standard_error.h"

enum { FLUSH_BYTES = 128 * 1024, NAME_ROOM = 96 };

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
  const struct alert *alert = &writing->dump->alert;
  struct timeline *timeline = &writing->writer->timeline;
  const struct track *track = timeline_track(timeline, alert->tid);
  if (!track) track = timeline->first_track;
  writing->marked = true;
  if (!track) return;

  const char *cause = alert_cause(alert);
  char name[NAME_ROOM];
  (void)snprintf(name, sizeof name, "flight recorder: %s", cause);
  struct buffer attributes = {0};
  attributes_append(&attributes, &(struct attribute){TEXT("trigger"), ATTRIBUTE_STRING, .string = text_of(cause)});
  if (alert->limit) {
    append_milliseconds(&attributes, TEXT("limit_ms"), alert->limit);
    append_milliseconds(&attributes, TEXT("elapsed_ms"), alert->fired - alert->began);
  }
  struct mark mark = {text_of(name), buffer_text(&attributes)};
  writer_take(writing->writer, &(struct event){EVENT_MARK, track->tid, alert->fired, .mark = mark});
  buffer_free(&attributes);
}

static void check_room(struct output *output) {
  if (!output->error && output_room(output) < output->pending.size) output->error = ENOSPC;
}

static void write_event(void *context, const struct event *event) {
  struct writing *writing = context;
  bool past_alert = event->time >= writing->dump->alert.fired && event->time > writing->dump->past.from;
  if (!writing->marked && (past_alert || event->type == EVENT_END)) write_mark(writing);

  writer_take(writing->writer, event);
  if (writing->output->pending.size < FLUSH_BYTES) return;
  check_room(writing->output);
  output_flush(writing->output);
  ++*writing->dump->progress;
}

static struct writer *open_writer(const struct dump *dump, struct buffer *out) {
  struct writer_options options = *dump->writer_options;
  struct buffer metadata = {0};
  buffer_append_text(&metadata, options.metadata);
  if (dump->alert.limit) alert_append_metadata(&metadata, &dump->alert);
  options.metadata = buffer_text(&metadata);
  struct writer *writer = metadata.failed ? NULL : writer_new_at(out, &options, dump->past.from);
  buffer_free(&metadata);
  return writer;
}

int dump_to_output(struct dump *dump, struct output *output) {
  struct writing writing = {dump, output};
  writing.writer = open_writer(dump, &output->pending);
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

// ---- The folder

// Enough to tell whether a name still stands for the file that was written.
struct written_file {
  char name[NAME_ROOM];
  ino_t inode;
  off_t size;
  time_t modified;
  double severity; // 0 for a dump that was asked for.
  bool among_worst;
};

int dump_folder_init(struct dump_folder *folder, const char *path, size_t max_files) {
  size_t size = strlen(path);
  if (size + 1 + NAME_ROOM > PATH_MAX) return ENAMETOOLONG;

  *folder = (struct dump_folder){.written = calloc(max_files + 1, sizeof *folder->written), .max_files = max_files};
  if (!folder->written) return ENOMEM;
  memcpy(folder->path, path, size);
  pthread_mutex_init(&folder->lock, NULL);
  return 0;
}

// Names sort by time, which is UTC. gmtime_r takes a lock of libc's, which a fork could copy while it is held.
static void choose_name(const struct dump *dump, char name[NAME_ROOM]) {
  enum { DAY = 86400, DAYS_FROM_MARCH_0000 = 719468, ERA_DAYS = 146097 };
  int64_t now = nanoseconds_on(CLOCK_REALTIME);
  int second = (int)(now / SECOND % DAY), days = (int)(now / SECOND / DAY) + DAYS_FROM_MARCH_0000;

  // Years that begin in March end with their leap day, and 400 of them make an era.
  int of_era = days % ERA_DAYS;
  int year = (of_era - of_era / 1460 + of_era / 36524 - of_era / (ERA_DAYS - 1)) / 365;
  int of_year = of_era - (365 * year + year / 4 - year / 100);
  int from_march = (5 * of_year + 2) / 153;
  int day = of_year - (153 * from_march + 2) / 5 + 1, month = (from_march + 2) % 12 + 1;
  year += days / ERA_DAYS * 400 + (month <= 2);

  (void)snprintf(name, NAME_ROOM, "gvl-%04d%02d%02dT%02d%02d%02d.%06dZ-%" PRIu32 "-%s.json", year, month, day,
                 second / 3600, second / 60 % 60, second % 60, (int)(now % SECOND / MICROSECOND),
                 dump->writer_options->pid, alert_cause(&dump->alert));
}

static void path_of(const struct dump_folder *folder, const struct written_file *file, char path[PATH_MAX]) {
  size_t size = strlen(folder->path);
  memcpy(path, folder->path, size + 1);
  path[size] = '/';
  memcpy(path + size + 1, file->name, NAME_ROOM);
}

static void delete_if_unchanged(const struct dump_folder *folder, const struct written_file *file) {
  char path[PATH_MAX];
  path_of(folder, file, path);
  struct stat status;
  if (lstat(path, &status) != 0) return;
  if (status.st_ino == file->inode && status.st_size == file->size && status.st_mtime == file->modified) unlink(path);
}

// Needs the lock. Of equally severe alerts, the oldest gives way.
static void limit_worst(struct dump_folder *folder) {
  struct written_file *mildest = NULL;
  size_t worst_count = 0;
  for (struct written_file *file = folder->written; file < folder->written + folder->count; file++) {
    if (!file->among_worst) continue;
    worst_count++;
    if (!mildest || file->severity < mildest->severity) mildest = file;
  }
  if (mildest && worst_count > (folder->max_files + 1) / 2) mildest->among_worst = false;
}

// Needs the lock, and more than `max_files` files. Takes one off the list, and returns it.
static struct written_file evict(struct dump_folder *folder) {
  size_t newest = folder->count - 1, index = 0;
  while (index < newest && folder->written[index].among_worst) index++;

  // Whoever asked for a dump is about to be given its path.
  bool was_asked_for = folder->written[index].severity <= 0;
  if (index == newest && was_asked_for) index = 0;

  struct written_file evicted = folder->written[index];
  memmove(&folder->written[index], &folder->written[index + 1], (newest - index) * sizeof evicted);
  folder->count--;
  return evicted;
}

static void remember(struct dump_folder *folder, const struct written_file *file) {
  struct written_file evicted = {0};
  pthread_mutex_lock(&folder->lock);
  folder->written[folder->count++] = *file;
  limit_worst(folder);
  if (folder->count > folder->max_files) evicted = evict(folder);
  pthread_mutex_unlock(&folder->lock);
  if (evicted.name[0]) delete_if_unchanged(folder, &evicted);
}

int dump_folder_write(struct dump_folder *folder, struct dump *dump, char path[PATH_MAX]) {
  struct written_file file = {.severity = dump->alert.severity, .among_worst = dump->alert.severity > 0};
  choose_name(dump, file.name);
  path_of(folder, &file, path);
  int error = dump_to_path(dump, path);
  struct stat status;
  if (error || lstat(path, &status) != 0) return error;

  file.inode = status.st_ino;
  file.size = status.st_size;
  file.modified = status.st_mtime;
  remember(folder, &file);
  return 0;
}

void dump_folder_warn(struct dump_folder *folder, int error) {
  if (atomic_exchange(&folder->warned, true)) return;

  standard_error_warn("the flight recorder could not write a dump into %s: %s. It goes on recording.", folder->path,
                      strerror(error));
}

void dump_folder_free(struct dump_folder *folder) {
  pthread_mutex_destroy(&folder->lock);
  free(folder->written);
}
