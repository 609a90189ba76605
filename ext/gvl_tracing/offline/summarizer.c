#include "offline/summarizer.h"

#include <stdio.h>
#include <stdlib.h>

#include "analysis/aggregator.h"
#include "model/attributes.h"
#include "model/time_range_filter.h"
#include "offline/overlap_filter.h"
#include "prediction/workload_collector.h"

// One process of the open file. Its events go: overlap filter -> offset -> time range filter -> aggregator,
// and to the workload's collector if there is a workload.
struct stream {
  struct stream *next;
  struct summarizer *summarizer;
  uint32_t number, pid;
  struct text name;
  struct buffer metadata;
  struct overlap_filter filter;
  struct alert_summary *alert; // NULL unless it is a triggered dump. It takes every event, repeated or not.

  // For the piece that the overlap filter is passing on.
  bool in_piece;
  struct time_range_filter range_filter;
  struct aggregator aggregator;
  struct workload_collector collector;
};

struct summarizer {
  struct summary *summary;
  struct workload *workload; // Or NULL.
  struct map pids;
  bool every_pid;
  struct thread_filter thread_filter;
  struct span_filter span_filter;
  int64_t from, to;
  struct coverage coverage;
  struct buffer piece_starts; // An int64_t for each process number: when its latest piece began.
  struct kept_alerts alerts;

  struct trace_reader *reader;
  enum summarizer_pass pass;
  int64_t offset;
  struct stream *streams;
  uint32_t processes, processes_before_file; // The thread filter needs both passes to number the streams alike.
};

static bool ask_for_slowest(struct summary *summary, const struct summarizer_options *options) {
  summary->slowest = malloc(sizeof *summary->slowest);
  if (!summary->slowest) return false;

  *summary->slowest = (struct slowest){options->slowest, options->span_glob ? strdup(options->span_glob) : NULL};
  summary->slowest->with_histories = options->histories;
  text_assign(&summary->slowest->id, options->id);
  return !options->span_glob || summary->slowest->glob;
}

struct summarizer *summarizer_new(const struct summarizer_options *options) {
  struct summarizer *summarizer = calloc(1, sizeof *summarizer);
  if (!summarizer) return NULL;

  *summarizer = (struct summarizer){summary_new(&report_limits, options->by), .every_pid = !options->pids,
                                    .from = options->from, .to = options->to};
  bool whole = summarizer->summary &&
               (!options->thread_glob || thread_filter_init(&summarizer->thread_filter, options->thread_glob));
  if (whole && options->slowest) whole = ask_for_slowest(summarizer->summary, options);
  if (whole && (!options->slowest || options->histories) && options->span_glob)
    whole = span_filter_init(&summarizer->span_filter, options->span_glob);
  for (size_t i = 0; whole && options->pids && i < options->pid_count; i++)
    whole = map_put(&summarizer->pids, options->pids[i], summarizer);
  if (whole) return summarizer;

  summarizer_free(summarizer);
  return NULL;
}

bool summarizer_collect_workload(struct summarizer *summarizer, size_t step_limit) {
  return summarizer->workload || (summarizer->workload = workload_new(step_limit));
}

static void ignore(void *context, const struct event *event) {}

static void learn_name(void *context, const struct event *event) {
  struct stream *stream = context;
  struct summarizer *summarizer = stream->summarizer;
  bool learned = true;
  if (event->type == EVENT_NAME && summarizer->thread_filter.glob) {
    learned = thread_filter_learn(&summarizer->thread_filter, stream->number, event->tid, event->name);
  } else if ((event->type == EVENT_SPAN_OPEN || event->type == EVENT_SPAN_CLOSE) && summarizer->span_filter.glob) {
    learned = span_filter_learn(&summarizer->span_filter, stream->number, event->span.id, event->span.name);
  }
  summarizer->summary->failed |= !learned;
}

// A piece that continues another shares its number, and so its threads' rows. It must not begin before that one, as it
// can after a step of the wall clock, since an activity strip cannot record time before its beginning.
static uint32_t number_piece(struct summarizer *summarizer, uint32_t continued, int64_t start) {
  int64_t *starts = (int64_t *)(void *)summarizer->piece_starts.bytes;
  uint32_t count = (uint32_t)(summarizer->piece_starts.size / sizeof start);
  if (continued < count && starts[continued] <= start) {
    starts[continued] = start;
    return continued;
  }

  buffer_append(&summarizer->piece_starts, &start, sizeof start);
  summarizer->summary->failed |= summarizer->piece_starts.failed;
  return count;
}

static void analyse(void *context, const struct event *event) {
  struct stream *stream = context;
  aggregator_take(&stream->aggregator, event);
  if (stream->summarizer->workload) workload_collector_take(&stream->collector, event);
}

static void begin_piece(struct stream *stream, int64_t start) {
  struct summarizer *summarizer = stream->summarizer;
  struct aggregator_options options = {.number = number_piece(summarizer, stream->filter.continues, start),
                                       .pid = stream->pid,
                                       .name = stream->name,
                                       .metadata = buffer_text(&stream->metadata),
                                       .thread_filter =
                                           summarizer->thread_filter.glob ? &summarizer->thread_filter : NULL,
                                       .filter_number = stream->number,
                                       .span_filter = summarizer->span_filter.glob ? &summarizer->span_filter : NULL};
  overlap_filter_label(&stream->filter, options.number);
  aggregator_init(&stream->aggregator, summarizer->summary, &options);
  if (summarizer->workload) workload_collector_init(&stream->collector, summarizer->workload);
  time_range_filter_init(&stream->range_filter, summarizer->from, summarizer->to, analyse, stream);
  stream->in_piece = true;
}

static void end_piece(struct stream *stream) {
  if (!stream->in_piece) return;
  time_range_filter_free(&stream->range_filter);
  aggregator_free(&stream->aggregator);
  if (stream->summarizer->workload) workload_collector_free(&stream->collector);
  stream->in_piece = false;
}

static void take_from_filter(void *context, const struct event *event) {
  struct stream *stream = context;
  const struct summarizer *summarizer = stream->summarizer;
  struct event moved = *event;
  moved.time += summarizer->offset;
  if (moved.type == EVENT_BEGIN) begin_piece(stream, moved.time);

  // A seam is where one file takes over from another. Outside the range, nothing on its other side is counted.
  stream->aggregator.at_seam = stream->filter.at_seam && moved.time > summarizer->from && moved.time < summarizer->to;
  if (summarizer->from == INT64_MIN && summarizer->to == INT64_MAX) {
    analyse(stream, &moved);
  } else {
    time_range_filter_take(&stream->range_filter, &moved);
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

// ---- Dumps' alerts

// Returns false without memory.
static bool open_alert(struct stream *stream) {
  const struct summarizer *summarizer = stream->summarizer;
  const struct slowest *slowest = summarizer->summary->slowest;
  bool only_explains = slowest && !slowest->with_histories;
  if (summarizer->thread_filter.glob || summarizer->span_filter.glob || only_explains) return true;

  struct aggregator_options process = {.pid = stream->pid, .name = stream->name, buffer_text(&stream->metadata)};
  struct alert alert;
  if (!alert_from_metadata(&alert, process.metadata)) return true;
  if (alert.began >= summarizer->to || alert.began + alert.duration <= summarizer->from) return true;

  stream->alert = alert_summary_new(&alert, &process);
  return stream->alert;
}

static void take_from_dump(void *context, const struct event *event) {
  struct stream *stream = context;
  struct event moved = *event;
  moved.time += stream->summarizer->offset;
  alert_summary_take(stream->alert, &moved);
  overlap_filter_take(&stream->filter, event);
}

static bool is_kept(const struct kept_alerts *alerts, const struct alert_summary *one) {
  for (size_t i = 0; i < alerts->count; i++) {
    if (alerts->worst[i]->pid == one->pid && alerts->worst[i]->alert.began == one->alert.began) return true;
  }
  return false;
}

static void close_alert(struct kept_alerts *alerts, struct alert_summary *one) {
  if (!alert_summary_finish(one) || is_kept(alerts, one)) {
    alert_summary_free(one);
    return;
  }
  size_t place = alerts->count++;
  for (; place && alerts->worst[place - 1]->alert.severity < one->alert.severity; place--) {
    alerts->worst[place] = alerts->worst[place - 1];
  }
  alerts->worst[place] = one;
  if (alerts->count <= SUMMARIZER_MAX_ALERTS) return;

  alert_summary_free(alerts->worst[--alerts->count]);
  alerts->left_out++;
}

const struct kept_alerts *summarizer_alerts(const struct summarizer *summarizer) { return &summarizer->alerts; }

// ---- Files

static struct event_consumer open_stream(void *context, const struct trace_process *process) {
  struct summarizer *summarizer = context;
  if (!summarizer->every_pid && !map_get(&summarizer->pids, process->pid)) return (struct event_consumer){ignore};

  struct stream *stream = calloc(1, sizeof *stream);
  if (!stream) return (struct event_consumer){0};
  *stream = (struct stream){summarizer->streams, summarizer, summarizer->processes++, process->pid};
  summarizer->streams = stream;
  if (summarizer->pass == PASS_NAMES) return (struct event_consumer){learn_name, stream};

  text_assign(&stream->name, process->name);
  copy_metadata(&stream->metadata, process->metadata, summarizer->offset);
  if (stream->metadata.failed) return (struct event_consumer){0};
  if (!overlap_filter_init(&stream->filter, &summarizer->coverage, process, take_from_filter, stream))
    return (struct event_consumer){0};
  if (!open_alert(stream)) return (struct event_consumer){0};
  if (stream->alert) return (struct event_consumer){take_from_dump, stream};
  return (struct event_consumer){overlap_filter_take, &stream->filter};
}

bool summarizer_open(struct summarizer *summarizer, enum summarizer_pass pass, int64_t offset) {
  summarizer->pass = pass;
  summarizer->offset = offset;
  summarizer->processes_before_file = summarizer->processes;
  summarizer->reader = trace_reader_new(&(struct trace_listener){open_stream, summarizer}, TRACE_READER_LOOKAHEAD);
  return summarizer->reader;
}

bool summarizer_feed(struct summarizer *summarizer, const void *bytes, size_t size) {
  return trace_reader_feed(summarizer->reader, bytes, size);
}

static void free_file(struct summarizer *summarizer) {
  trace_reader_free(summarizer->reader);
  summarizer->reader = NULL;
  for (struct stream *stream = summarizer->streams, *next; stream; stream = next) {
    next = stream->next;
    end_piece(stream);
    if (stream->alert) close_alert(&summarizer->alerts, stream->alert);
    overlap_filter_free(&stream->filter);
    text_free(&stream->name);
    buffer_free(&stream->metadata);
    free(stream);
  }
  summarizer->streams = NULL;
}

static void warn_of_repeats(const struct summarizer *summarizer, struct trace_outcome *outcome) {
  bool dropped = false;
  for (const struct stream *stream = summarizer->streams; stream; stream = stream->next)
    dropped |= stream->filter.dropped;
  if (!dropped || outcome->warning_count == TRACE_MAX_WARNINGS) return;

  (void)snprintf(outcome->warnings[outcome->warning_count++], TRACE_MESSAGE_ROOM,
                 "it repeats events that were read already; they count once");
}

void summarizer_close(struct summarizer *summarizer, struct trace_outcome *outcome) {
  *outcome = *trace_reader_finish(summarizer->reader);
  warn_of_repeats(summarizer, outcome);
  free_file(summarizer);
  if (summarizer->pass == PASS_NAMES) summarizer->processes = summarizer->processes_before_file;
}

const struct summary *summarizer_finish(struct summarizer *summarizer) {
  summary_finish(summarizer->summary);
  if (summarizer->workload) workload_finish(summarizer->workload);
  return summarizer->summary;
}

struct workload **summarizer_workload(struct summarizer *summarizer) {
  return &summarizer->workload;
}

void summarizer_free(struct summarizer *summarizer) {
  if (!summarizer) return;

  free_file(summarizer);
  for (size_t i = 0; i < summarizer->alerts.count; i++) alert_summary_free(summarizer->alerts.worst[i]);
  summary_free(summarizer->summary);
  workload_free(summarizer->workload);
  thread_filter_free(&summarizer->thread_filter);
  span_filter_free(&summarizer->span_filter);
  map_free(&summarizer->pids);
  coverage_free(&summarizer->coverage);
  buffer_free(&summarizer->piece_starts);
  free(summarizer);
}
