// Writes a frozen window as a trace, with a mark and metadata that say why. All of it may block, so none is for the
// drain thread.
#pragma once

#include <limits.h>
#include <pthread.h>

#include "model/alert.h"
#include "model/writer.h"
#include "sinks/flight/window.h"
#include "util/output.h"

struct dump {
  struct frozen_window past; // Writing uses it up.
  const struct writer_options *writer_options;
  struct alert alert;         // Without a limit, the dump was asked for.
  _Atomic uint64_t *progress; // Grows with every write.
};

// Finishes the output. Returns 0 or an errno.
int dump_to_output(struct dump *dump, struct output *output);

// Writes a hidden file beside the absolute `path`, and renames it when it is whole. A name that ends in .gz is
// compressed. Returns 0 or an errno.
int dump_to_path(struct dump *dump, const char *path);

// The folder that a flight recorder's dumps go to. It names them, and keeps `max_files` of those that it wrote: up to
// half, rounded up, are the worst alerts, and the rest are the newest dumps.
// For any thread, but never for a forked child.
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
