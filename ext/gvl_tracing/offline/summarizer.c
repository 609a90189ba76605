#include "offline/summarizer.h"

#include <stdio.h>
#include <stdlib.h>

#include "analysis/aggregator.h"
#include "model/attributes.h"
#include "model/time_range_filter.h"
#include "offline/overlap_filter.h"

// One process of the open file. Its events go: filter -> the summary's clock -> excerpt -> aggregator.
struct stream {
  struct stream *next;
  struct trace_digest *digest;
  uint32_t number, pid;
  struct text name;
  struct buffer metadata;
  struct overlap_filter filter;

  // For the piece that the filter is passing on.
  bool in_piece;
  struct excerpt excerpt;
  struct aggregator aggregator;
};

struct trace_digest {
  struct summary *summary;
  struct map pids;
  bool every_pid;
  struct thread_choice choice;
  int64_t from, to;
  struct coverage coverage;
  struct buffer
      piece_starts; // For each number that the summary's processes have, an int64_t: when its latest piece began.

  struct trace_reader *reader;
  enum digest_pass pass;
  int64_t offset;
  struct stream *streams;
  uint32_t processes, processes_before_file; // Both passes number a file's streams alike, for the choice of threads.
};

struct trace_digest *trace_digest_new(const struct digest_options *options) {
  struct trace_digest *digest = calloc(1, sizeof *digest);
  if (!digest) return NULL;

  *digest = (struct trace_digest){summary_new(&report_limits, options->by), .every_pid = !options->pids,
                                  .from = options->from, .to = options->to};
  bool whole = digest->summary && (!options->thread_glob || thread_choice_init(&digest->choice, options->thread_glob));
  for (size_t i = 0; whole && options->pids && i < options->pid_count; i++)
    whole = map_put(&digest->pids, options->pids[i], digest);
  if (whole) return digest;

  trace_digest_free(digest);
  return NULL;
}

static void ignore(void *context, const struct event *event) {}

static void learn_name(void *context, const struct event *event) {
  struct stream *stream = context;
  if (event->type != EVENT_NAME) return;

  if (!thread_choice_learn(&stream->digest->choice, stream->number, event->tid, event->name))
    stream->digest->summary->failed = true;
}

// A piece that continues another shares its number, and so its threads' rows. It must not begin before that one, as it
// can after a step of the wall clock, since a lane takes no time from before its beginning.
static uint32_t number_piece(struct trace_digest *digest, uint32_t continued, int64_t start) {
  int64_t *starts = (int64_t *)(void *)digest->piece_starts.bytes;
  uint32_t count = (uint32_t)(digest->piece_starts.size / sizeof start);
  if (continued < count && starts[continued] <= start) {
    starts[continued] = start;
    return continued;
  }

  buffer_append(&digest->piece_starts, &start, sizeof start);
  digest->summary->failed |= digest->piece_starts.failed;
  return count;
}

static void begin_piece(struct stream *stream, int64_t start) {
  struct trace_digest *digest = stream->digest;
  struct aggregator_options options = {.number = number_piece(digest, stream->filter.continues, start),
                                       .pid = stream->pid,
                                       .name = stream->name,
                                       .metadata = buffer_text(&stream->metadata),
                                       .choice = digest->choice.glob ? &digest->choice : NULL,
                                       .choice_number = stream->number};
  overlap_filter_label(&stream->filter, options.number);
  aggregator_init(&stream->aggregator, digest->summary, &options);
  excerpt_init(&stream->excerpt, digest->from, digest->to, aggregator_take, &stream->aggregator);
  stream->in_piece = true;
}

static void end_piece(struct stream *stream) {
  if (!stream->in_piece) return;
  excerpt_free(&stream->excerpt);
  aggregator_free(&stream->aggregator);
  stream->in_piece = false;
}

static void take_from_filter(void *context, const struct event *event) {
  struct stream *stream = context;
  const struct trace_digest *digest = stream->digest;
  struct event moved = *event;
  moved.time += digest->offset;
  if (moved.type == EVENT_BEGIN) begin_piece(stream, moved.time);

  // A seam outside the range has no counted stream on its other side.
  stream->aggregator.at_seam = stream->filter.at_seam && moved.time > digest->from && moved.time < digest->to;
  if (digest->from == INT64_MIN && digest->to == INT64_MAX) {
    aggregator_take(&stream->aggregator, &moved);
  } else {
    excerpt_take(&stream->excerpt, &moved);
  }
  if (moved.type == EVENT_END) end_piece(stream);
}

// The origins move back by as much as the times move on.
static void copy_metadata(struct buffer *copy, struct text metadata, int64_t offset) {
  for (struct attribute attribute; attributes_next(&metadata, &attribute);) {
    bool is_origin =
        text_equal(attribute.key, TEXT("origin_monotonic_ns")) || text_equal(attribute.key, TEXT("origin_unix_ns"));
    bool moves = is_origin && attribute.type == ATTRIBUTE_INTEGER;
    if (moves && __builtin_sub_overflow(attribute.integer, offset, &attribute.integer)) continue;
    attributes_append(copy, &attribute);
  }
}

static struct trace_stream open_stream(void *context, const struct trace_process *process) {
  struct trace_digest *digest = context;
  if (!digest->every_pid && !map_get(&digest->pids, process->pid)) return (struct trace_stream){ignore};

  struct stream *stream = calloc(1, sizeof *stream);
  if (!stream) return (struct trace_stream){0};
  *stream = (struct stream){digest->streams, digest, digest->processes++, process->pid};
  digest->streams = stream;
  if (digest->pass == PASS_NAMES) return (struct trace_stream){learn_name, stream};

  text_assign(&stream->name, process->name);
  copy_metadata(&stream->metadata, process->metadata, digest->offset);
  if (stream->metadata.failed) return (struct trace_stream){0};
  if (!overlap_filter_init(&stream->filter, &digest->coverage, process, take_from_filter, stream))
    return (struct trace_stream){0};
  return (struct trace_stream){overlap_filter_take, &stream->filter};
}

bool trace_digest_open(struct trace_digest *digest, enum digest_pass pass, int64_t offset) {
  digest->pass = pass;
  digest->offset = offset;
  digest->processes_before_file = digest->processes;
  digest->reader = trace_reader_new(&(struct trace_listener){open_stream, digest}, TRACE_READER_WINDOW);
  return digest->reader;
}

bool trace_digest_feed(struct trace_digest *digest, const void *bytes, size_t size) {
  return trace_reader_feed(digest->reader, bytes, size);
}

static void free_file(struct trace_digest *digest) {
  trace_reader_free(digest->reader);
  digest->reader = NULL;
  for (struct stream *stream = digest->streams, *next; stream; stream = next) {
    next = stream->next;
    end_piece(stream);
    overlap_filter_free(&stream->filter);
    text_free(&stream->name);
    buffer_free(&stream->metadata);
    free(stream);
  }
  digest->streams = NULL;
}

static void warn_of_repeats(const struct trace_digest *digest, struct trace_outcome *outcome) {
  bool dropped = false;
  for (const struct stream *stream = digest->streams; stream; stream = stream->next) dropped |= stream->filter.dropped;
  if (!dropped || outcome->warning_count == TRACE_MAX_WARNINGS) return;

  (void)snprintf(outcome->warnings[outcome->warning_count++], TRACE_MESSAGE_ROOM,
                 "it repeats events that were read already; they count once");
}

void trace_digest_close(struct trace_digest *digest, struct trace_outcome *outcome) {
  *outcome = *trace_reader_finish(digest->reader);
  warn_of_repeats(digest, outcome);
  free_file(digest);
  if (digest->pass == PASS_NAMES) digest->processes = digest->processes_before_file;
}

const struct summary *trace_digest_finish(struct trace_digest *digest) {
  summary_finish(digest->summary);
  return digest->summary;
}

void trace_digest_free(struct trace_digest *digest) {
  if (!digest) return;

  free_file(digest);
  summary_free(digest->summary);
  thread_choice_free(&digest->choice);
  map_free(&digest->pids);
  coverage_free(&digest->coverage);
  buffer_free(&digest->piece_starts);
  free(digest);
}
