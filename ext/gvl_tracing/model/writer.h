// How events become a file, in any format. Sinks and the merger write only through this; the binding picks the format.
//
// A writer takes one process's stream and only appends to a buffer, whose `failed` also stands for the writer. It
// belongs to one thread at a time.
#pragma once

#include "model/timeline.h"

struct writer_options {
  const struct trace_format *format;
  uint32_t pid;
  int64_t origin; // The time that the file's times count from.
  struct text process_name;
  struct text metadata; // Packed attributes. The writer adds the format's version.
  bool os_threads_view;
  bool is_part; // It writes one process of a merged trace, and its output must go through `append_part`.
};

// A format's writer embeds this struct as its first member.
struct writer {
  const struct trace_format *format;
  struct timeline timeline; // Follows the events taken so far.
  uint64_t slices;          // State slices begun so far.
};

struct trace_format {
  // Initializes what the format's writers share. A fork must not overlap it.
  void (*prepare)(void);

  // Writes the file's opening. Returns NULL without memory. `out` must outlive the writer.
  struct writer *(*open)(struct buffer *out, const struct writer_options *options);

  // Its context is the writer. EVENT_END completes the file, and must be the last.
  event_handler *take;

  // May still append to `out`, if the stream has not ended.
  void (*free)(struct writer *writer);

  // For a merged trace: writes a change of the OS threads view, as a part.
  void (*write_os_view)(struct buffer *part, const struct os_view_change *change, bool with_title);

  // For a merged trace: appends the latest output of its parts, which is not empty; and at last completes the file.
  void (*append_part)(struct buffer *file, struct text part, bool is_first);
  void (*end_parts)(struct buffer *file);
};

static inline struct writer *writer_new(struct buffer *out, const struct writer_options *options) {
  return options->format->open(out, options);
}

// As writer_new, for a trace that begins at `origin` on the monotonic clock. It adds that origin to the metadata.
struct writer *writer_new_at(struct buffer *out, const struct writer_options *options, int64_t origin);

static inline void writer_take(struct writer *writer, const struct event *event) {
  writer->format->take(writer, event);
}

// Takes NULL too.
static inline void writer_free(struct writer *writer) {
  if (writer) writer->format->free(writer);
}

// Returns a copy that owns its texts, for traces that begin later, on any thread. A fork must not overlap the call.
struct writer_options writer_options_copy(const struct writer_options *options);
void writer_options_free(struct writer_options *copy);
