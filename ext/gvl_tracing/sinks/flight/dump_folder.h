// The folder that a flight recorder's dumps go to. It names them, and keeps `max_files` of those that it wrote: up to
// half, rounded up, are the worst incidents, and the rest are the newest dumps.
// For any thread, but never for a forked child.
#pragma once

#include <limits.h>
#include <pthread.h>

#include "sinks/flight/dump.h"

struct dump_folder {
  char path[PATH_MAX];
  atomic_bool warned;

  pthread_mutex_t lock;         // Guards `written` and `count`. It is never held during I/O.
  struct written_file *written; // Oldest first, with room for one more than `max_files`.
  size_t max_files, count;
};

// `path` is absolute, and `max_files` at least 1. Returns 0, or an errno and then needs no dump_folder_free.
int dump_folder_init(struct dump_folder *folder, const char *path, size_t max_files);

// Returns 0 or an errno, and either way the file's path.
int dump_folder_write(struct dump_folder *folder, struct dump *dump, char path[PATH_MAX]);

// Tells standard error, the first time only. May block.
void dump_folder_warn(struct dump_folder *folder, int error);

void dump_folder_free(struct dump_folder *folder);
