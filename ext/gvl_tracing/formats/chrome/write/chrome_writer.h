// Writes one process's events as a Chrome trace: the format of docs/trace-format.md.
// It only appends to a buffer, and belongs to one thread at a time.
#pragma once

#include "formats/chrome/write/chrome_contention.h"
#include "formats/chrome/write/chrome_os_view.h"
#include "formats/chrome/write/chrome_samples.h"

enum { CHROME_FORMAT_VERSION = 1 };

// The name of the last mark of a trace that ended to leave the disk its reserve.
#define DISK_FULL_MARK TEXT("trace ended: the disk is nearly full")

struct chrome_options {
  uint32_t pid;
  int64_t origin; // The time that `ts` counts from.
  struct text process_name;
  struct text metadata; // Packed attributes, for the metadata row. The writer adds the format's version.
  bool os_threads_view;
  bool rows_only; // For a part of a larger file: no brackets, and a comma after every row.
};

struct chrome_writer {
  struct timeline timeline;
  uint64_t slices; // State slices begun so far.

  // Private.
  struct chrome_rows rows;
  struct chrome_contention contention;
  struct chrome_samples samples;
  struct chrome_os_view os_view;
  bool os_threads_view, rows_only;
  uint32_t stopper_tid;
  struct fixed_string row_endings[STATE_COUNT][REASON_COUNT];
};

// Writes the file's opening rows. The writer must then stay where it is, and `out` must outlive it.
void chrome_writer_init(struct chrome_writer *writer, struct buffer *out, const struct chrome_options *options);

// EVENT_END writes the closing bracket, and must be the last.
void chrome_writer_take(struct chrome_writer *writer, const struct event *event);

// May still append to `out`, if the stream has not ended.
void chrome_writer_free(struct chrome_writer *writer);
