// Writes one process of an input as a part of a merged trace: under ids of its own, and cut to a range of time.
#pragma once

#include "formats/chrome/write/chrome_writer.h"
#include "offline/id_pool.h"
#include "offline/trace_merger.h"

// What all of an input's rewriters share. It must outlive them.
struct rewriter_surroundings {
  struct merger_input input;
  int64_t from, to;
  struct id_pool *ids;
  struct buffer rows; // Whole rows, each with its comma. Its `failed` also stands for the rewriters.
};

struct rewriter;

// Returns NULL when out of memory.
struct rewriter *rewriter_new(struct rewriter_surroundings *surroundings, const struct trace_process *process,
                              uint32_t new_pid);

// `event` is on the merged clock.
void rewriter_take(struct rewriter *rewriter, const struct event *event);

// Says that `from` has come: writes what each thread is doing by then. It may be repeated.
void rewriter_enter_range(struct rewriter *rewriter);

// The merged trace's tid for one of the process's living threads that has been written, or 0.
uint32_t rewriter_known_tid(const struct rewriter *rewriter, uint32_t tid);

void rewriter_free(struct rewriter *rewriter);
