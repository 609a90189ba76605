#include "offline/rewriter.h"

#include <stdlib.h>

#include "model/attributes.h"

struct rewriter {
  struct rewriter_surroundings *surroundings;
  uint32_t pid, new_pid;
  bool has_origin; // Without one, it was recorded by the gvl-tracing gem, though it may have been merged since.
  struct buffer name, metadata;
  struct map new_tids;
  enum { NOT_BEGUN, BEFORE_RANGE, WRITING, AFTER_RANGE } stage;
  struct timeline before; // While BEFORE_RANGE.
  struct chrome_writer writer;
};

// The origins move back by as much as the times move on, so that the result can be merged again.
static void describe(struct rewriter *rewriter, const struct trace_process *process) {
  const struct merger_input *input = &rewriter->surroundings->input;
  buffer_append_text(&rewriter->name, process->name.size ? process->name : TEXT("Ruby threads view"));
  buffer_append_text(&rewriter->name, input->name_suffix);

  if (rewriter->new_pid != rewriter->pid) { // First, so that an earlier merge's overrides it.
    attributes_append(&rewriter->metadata,
                      &(struct attribute){TEXT("original_pid"), ATTRIBUTE_INTEGER, .integer = rewriter->pid});
  }
  struct text metadata = process->metadata;
  for (struct attribute attribute; attributes_next(&metadata, &attribute);) {
    bool is_origin =
        text_equal(attribute.key, TEXT("origin_monotonic_ns")) || text_equal(attribute.key, TEXT("origin_unix_ns"));
    if (text_equal(attribute.key, TEXT("format"))) continue;
    if (is_origin && (attribute.type != ATTRIBUTE_INTEGER ||
                      __builtin_sub_overflow(attribute.integer, input->offset, &attribute.integer))) {
      continue;
    }
    rewriter->has_origin |= is_origin;
    attributes_append(&rewriter->metadata, &attribute);
  }
  rewriter->surroundings->rows.failed |= rewriter->name.failed || rewriter->metadata.failed;
}

struct rewriter *rewriter_new(struct rewriter_surroundings *surroundings, const struct trace_process *process,
                              uint32_t new_pid) {
  struct rewriter *rewriter = malloc(sizeof *rewriter);
  if (!rewriter) return NULL;
  *rewriter = (struct rewriter){surroundings, process->pid, new_pid};
  describe(rewriter, process);
  return rewriter;
}

// The thread whose tid is the pid stays so, since Perfetto takes it for the main one.
uint32_t rewriter_known_tid(const struct rewriter *rewriter, uint32_t tid) {
  return tid == rewriter->pid ? rewriter->new_pid : (uint32_t)(uintptr_t)map_get(&rewriter->new_tids, tid);
}

static uint32_t new_tid(struct rewriter *rewriter, uint32_t tid) {
  uint32_t known = rewriter_known_tid(rewriter, tid);
  if (known) return known;

  uint32_t claimed = id_pool_claim(rewriter->surroundings->ids, tid);
  if (!map_put(&rewriter->new_tids, tid, (void *)(uintptr_t)claimed)) rewriter->surroundings->rows.failed = true;
  return claimed;
}

static void write_event(void *context, const struct event *event) {
  struct rewriter *rewriter = context;
  struct event renumbered = *event;
  bool about_a_thread = event->type != EVENT_BEGIN && event->type != EVENT_END && event->type != EVENT_LOSS;
  if (about_a_thread || event->tid) renumbered.tid = new_tid(rewriter, event->tid);
  chrome_writer_take(&rewriter->writer, &renumbered);

  // Only the gvl-tracing gem's files speak of a thread after its death.
  if (rewriter->has_origin && event->type == EVENT_STATE && event->state.to == STATE_DIED) {
    map_remove(&rewriter->new_tids, event->tid);
  }
}

static void start_writing(struct rewriter *rewriter) {
  struct chrome_options options = {.pid = rewriter->new_pid,
                                   .process_name = buffer_text(&rewriter->name),
                                   .metadata = buffer_text(&rewriter->metadata),
                                   .rows_only = true};
  chrome_writer_init(&rewriter->writer, &rewriter->surroundings->rows, &options);
  rewriter->stage = WRITING;
}

void rewriter_enter_range(struct rewriter *rewriter) {
  if (rewriter->stage != BEFORE_RANGE) return;
  start_writing(rewriter);
  timeline_advance(&rewriter->before, rewriter->surroundings->from);
  timeline_replay(&rewriter->before, rewriter->pid, write_event, rewriter);
  timeline_free(&rewriter->before);
}

static void begin(struct rewriter *rewriter, int64_t time) {
  if (time >= rewriter->surroundings->to) {
    rewriter->stage = AFTER_RANGE;
  } else if (time >= rewriter->surroundings->from) {
    start_writing(rewriter);
  } else {
    timeline_init(&rewriter->before, NULL);
    rewriter->stage = BEFORE_RANGE;
  }
}

// The writer is kept waiting at `to` until the stream ends, because the gvl-tracing gem's names come last.
static void write_past_range(struct rewriter *rewriter, const struct event *event) {
  bool names_a_written_thread = event->type == EVENT_NAME && !rewriter->has_origin &&
                                (event->tid == rewriter->pid || map_get(&rewriter->new_tids, event->tid));
  if (!names_a_written_thread && event->type != EVENT_END) return;

  struct event at_end = *event;
  at_end.time = rewriter->surroundings->to;
  if (event->type == EVENT_END) at_end.tid = 0;
  write_event(rewriter, &at_end);
}

void rewriter_take(struct rewriter *rewriter, const struct event *event) {
  if (rewriter->stage == NOT_BEGUN) begin(rewriter, event->time);
  if (rewriter->stage == BEFORE_RANGE) timeline_apply(&rewriter->before, event);
  if (rewriter->stage != WRITING) return;

  if (event->time > rewriter->surroundings->to) {
    write_past_range(rewriter, event);
  } else {
    write_event(rewriter, event);
  }
}

void rewriter_free(struct rewriter *rewriter) {
  if (rewriter->stage == BEFORE_RANGE) timeline_free(&rewriter->before);
  if (rewriter->stage == WRITING) chrome_writer_free(&rewriter->writer);
  map_free(&rewriter->new_tids);
  buffer_free(&rewriter->name);
  buffer_free(&rewriter->metadata);
  free(rewriter);
}
