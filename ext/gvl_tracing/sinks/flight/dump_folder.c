#include "sinks/flight/dump_folder.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/cycles.h"
#include "util/standard_error.h"

enum { NAME_ROOM = 96 };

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
                 dump->writer_options->pid, dump_cause(dump));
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

// Needs the lock. Of equally severe incidents, the oldest gives way.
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
  struct written_file file = {.severity = dump->incident.severity, .among_worst = dump->incident.severity > 0};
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
