#include "formats/trace_digest.h"

#include <stdlib.h>

#include "core/aggregator.h"
#include "core/excerpt.h"

// One process of the open file.
struct stream {
  struct stream *next;
  struct trace_digest *digest;
  struct excerpt excerpt;
  struct aggregator aggregator;
};

struct trace_digest {
  struct summary *summary;
  struct map pids;
  bool every_pid;
  struct thread_choice choice;
  int64_t from, to;

  struct trace_reader *reader;
  enum digest_pass pass;
  struct stream *streams;
  uint32_t processes, processes_before_file; // Both passes number a file's processes alike.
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

  uint32_t number = stream->aggregator.options.number;
  if (!thread_choice_learn(&stream->digest->choice, number, event->tid, event->name))
    stream->digest->summary->failed = true;
}

static struct trace_stream open_stream(void *context, const struct trace_process *process) {
  struct trace_digest *digest = context;
  if (!digest->every_pid && !map_get(&digest->pids, process->pid)) return (struct trace_stream){ignore};

  struct stream *stream = calloc(1, sizeof *stream);
  if (!stream) return (struct trace_stream){0};
  stream->next = digest->streams;
  stream->digest = digest;
  digest->streams = stream;

  struct aggregator_options options = {digest->processes++, process->pid, process->name, process->metadata,
                                       digest->choice.glob ? &digest->choice : NULL};
  aggregator_init(&stream->aggregator, digest->summary, &options);
  excerpt_init(&stream->excerpt, digest->from, digest->to, aggregator_take, &stream->aggregator);

  if (digest->pass == PASS_NAMES) return (struct trace_stream){learn_name, stream};
  if (digest->from == INT64_MIN && digest->to == INT64_MAX)
    return (struct trace_stream){aggregator_take, &stream->aggregator};
  return (struct trace_stream){excerpt_take, &stream->excerpt};
}

bool trace_digest_open(struct trace_digest *digest, enum digest_pass pass) {
  digest->pass = pass;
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
    excerpt_free(&stream->excerpt);
    aggregator_free(&stream->aggregator);
    free(stream);
  }
  digest->streams = NULL;
}

void trace_digest_close(struct trace_digest *digest, struct trace_outcome *outcome) {
  *outcome = *trace_reader_finish(digest->reader);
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
  free(digest);
}
