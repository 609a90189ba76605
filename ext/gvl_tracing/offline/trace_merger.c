// Each process of an input becomes a part of the result. Its events pass through these steps:
//
//   reader -> onto the merged clock -> time range filter -> new tids -> its input's queue -> its writer
//
// Feeding an input runs the steps up to the queue. trace_merger_advance then writes the earliest of the queues' first
// events, again and again, until one of them is empty and its input must be fed.
#include "offline/trace_merger.h"

#include <stdlib.h>

#include "model/alert.h"
#include "model/attributes.h"
#include "model/symbols.h"
#include "model/time_range_filter.h"
#include "offline/id_pool.h"
#include "offline/os_view_copy.h"

// JSON events held back for sorting: by all the readers together, and at least by each.
enum { SHARED_LOOKAHEAD = 4 * TRACE_READER_LOOKAHEAD, SMALLEST_LOOKAHEAD = 1024 };

// The most output for one call. Without a limit, all that the readers held back would come at once when inputs end.
enum { OUTPUT_BYTES = 256 * 1024 };

struct part {
  struct source *source;
  struct part *previous, *next;
  uint32_t pid, new_pid;
  bool has_origin; // Without one, it was recorded by the gvl-tracing gem, though it may have been merged since.
  bool in_range;   // Some of its events have been queued. It is then freed when its EVENT_END is written.
  bool ended;      // Its EVENT_END has been read.
  struct buffer name, metadata;
  struct time_range_filter filter;
  struct map new_tids;
  struct writer *writer;
};

// In a queue, an encoded event follows this. A change of the OS threads view has no part, and its `tid` is the OS
// thread's: it is an EVENT_NAME if a slice begins, and an EVENT_END if one ends. Unaligned, so always copied.
struct queued {
  int64_t time;
  struct part *part;
};

struct source {
  struct trace_merger *merger;
  struct merger_input input;
  struct trace_reader *reader; // NULL once finished.
  uint32_t first_new_pid;
  struct part *first_part;
  struct os_view_copy os_view;
  int64_t latest; // Of its events and changes so far, on the merged clock, but not past `to`.
  bool reached_range;
  struct buffer queue;
  size_t dequeued;        // Bytes.
  struct symbols symbols; // The queue's.
};

struct trace_merger {
  const struct trace_format *format;
  int64_t from, to;
  struct id_pool ids;
  struct buffer written; // By the parts' writers, and not yet in `output`. Its `failed` stands for the whole merger.
  struct buffer output;
  bool has_output, has_os_view_title, closed;
  const struct source *os_view_opener; // The first to queue a change of the OS threads view. That change has the title.
  int count;
  struct source sources[];
};

static void free_part(struct part *part) {
  *(part->previous ? &part->previous->next : &part->source->first_part) = part->next;
  if (part->next) part->next->previous = part->previous;
  writer_free(part->writer);
  time_range_filter_free(&part->filter);
  map_free(&part->new_tids);
  buffer_free(&part->name);
  buffer_free(&part->metadata);
  free(part);
}

// ---- From the readers to the queues

static void enqueue(struct source *source, struct part *part, const struct event *event) {
  buffer_append(&source->queue, &(struct queued){event->time, part}, sizeof(struct queued));
  event_encode(&source->queue, event, event->time, &source->symbols);
}

// The result's tid for a living thread that has been queued, or 0. The thread whose tid is the pid stays so, since
// Perfetto takes it for the main one.
static uint32_t known_tid(const struct part *part, uint32_t tid) {
  return tid == part->pid ? part->new_pid : (uint32_t)(uintptr_t)map_get(&part->new_tids, tid);
}

static uint32_t new_tid(struct part *part, uint32_t tid) {
  uint32_t known = known_tid(part, tid);
  if (known) return known;

  struct trace_merger *merger = part->source->merger;
  uint32_t claimed = id_pool_claim(&merger->ids, tid);
  if (!map_put(&part->new_tids, tid, (void *)(uintptr_t)claimed)) merger->written.failed = true;
  return claimed;
}

static void renumber_and_enqueue(void *context, const struct event *event) {
  struct part *part = context;
  struct event renumbered = *event;
  if (event->tid || event_is_about_a_thread(event)) renumbered.tid = new_tid(part, event->tid);
  enqueue(part->source, part, &renumbered);
  part->in_range = true;

  // Only the gvl-tracing gem's files speak of a thread after its death.
  if (part->has_origin && event->type == EVENT_STATE && event->state.to == STATE_DIED) {
    map_remove(&part->new_tids, event->tid);
  }
}

// Takes a time of the input's, and returns it on the merged clock.
static int64_t move_to(struct source *source, int64_t input_time) {
  const struct trace_merger *merger = source->merger;
  int64_t time;
  if (__builtin_add_overflow(input_time, source->input.offset, &time)) time = INT64_MAX;

  // All of an input's processes enter the range together, so that an idle one's first events are not queued late.
  if (time > merger->from && !source->reached_range) {
    for (struct part *part = source->first_part; part; part = part->next) time_range_filter_enter(&part->filter);
    os_view_copy_show_all(&source->os_view, merger->from);
  }
  // It may become false again, since an input may hold one process after another.
  source->reached_range = time > merger->from;
  if (time > source->latest) source->latest = time < merger->to ? time : merger->to;
  return time;
}

static void take_event(void *context, const struct event *event) {
  struct part *part = context;
  struct event moved = *event;
  moved.time = move_to(part->source, event->time);

  // A process that begins exactly at `from` is copied from its first event, not from a snapshot.
  if (event->type == EVENT_BEGIN && moved.time == part->filter.from) part->filter.from--;
  if (moved.time > part->filter.to) {
    // The gvl-tracing gem's names come last. Any other name after the range is a later one, or an unseen thread's.
    if (event->type == EVENT_NAME && (part->has_origin || !known_tid(part, event->tid))) return;
    if (event->type == EVENT_END) moved.tid = 0;
  }
  time_range_filter_take(&part->filter, &moved);

  part->ended = event->type == EVENT_END;
  if (part->ended && !part->in_range) free_part(part);
}

// The origins move back by as much as the times move on, so that the result can be merged again.
static void describe(struct part *part, const struct trace_process *process) {
  const struct merger_input *input = &part->source->input;
  buffer_append_text(&part->name, process->name.size ? process->name : TEXT("Ruby threads view"));
  buffer_append_text(&part->name, input->name_suffix);

  if (part->new_pid != part->pid) { // First, so that an earlier merge's overrides it.
    attributes_append(&part->metadata,
                      &(struct attribute){TEXT("original_pid"), ATTRIBUTE_INTEGER, .integer = part->pid});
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
    if (text_equal(attribute.key, ALERT_TID_KEY) && attribute.type == ATTRIBUTE_INTEGER) {
      attribute.integer = new_tid(part, (uint32_t)attribute.integer);
    }
    part->has_origin |= is_origin;
    attributes_append(&part->metadata, &attribute);
  }
  part->source->merger->written.failed |= part->name.failed || part->metadata.failed;
}

static struct event_consumer open_part(void *context, const struct trace_process *process) {
  struct source *source = context;
  struct trace_merger *merger = source->merger;
  struct part *part = malloc(sizeof *part);
  if (!part) return (struct event_consumer){NULL};

  bool set_aside = process->pid == source->input.first_pid;
  uint32_t new_pid = set_aside ? source->first_new_pid : id_pool_claim(&merger->ids, process->pid);
  *part = (struct part){source, .next = source->first_part, .pid = process->pid, .new_pid = new_pid};
  if (part->next) part->next->previous = part;
  source->first_part = part;
  describe(part, process);
  time_range_filter_init(&part->filter, merger->from, merger->to, renumber_and_enqueue, part);
  part->filter.first_tid = process->pid;
  return (struct event_consumer){take_event, part};
}

// OS threads share the pool of pids and tids, since Perfetto misplaces names when an OS thread's id equals a tid. Only
// an OS thread whose id is its process's pid stays so.
static uint32_t claim_os_thread_id(void *context, uint32_t id) {
  const struct source *source = context;
  for (const struct part *part = source->first_part; part; part = part->next) {
    if (part->pid == id && !part->ended) return part->new_pid;
  }
  return id_pool_claim(&source->merger->ids, id);
}

static uint32_t known_tid_in_source(void *context, uint32_t tid) {
  const struct source *source = context;
  for (const struct part *part = source->first_part; part; part = part->next) {
    if (!part->ended && known_tid(part, tid)) return known_tid(part, tid);
  }
  return 0;
}

static void enqueue_os_view(void *context, const struct os_view_change *change) {
  struct source *source = context;
  if (!source->merger->os_view_opener) source->merger->os_view_opener = source;
  enum event_type type = change->begins ? EVENT_NAME : EVENT_END;
  enqueue(source, NULL, &(struct event){type, change->os_thread_id, change->time, .name = change->name});
}

static void take_os_view(void *context, const struct os_view_change *change) {
  struct source *source = context;
  struct os_view_change moved = *change;
  moved.time = move_to(source, change->time);
  if (moved.time >= source->merger->to) {
    os_view_copy_end(&source->os_view, source->latest);
    return;
  }
  os_view_copy_take(&source->os_view, &moved);
  if (source->reached_range) os_view_copy_show(&source->os_view, moved.os_thread_id, moved.time);
}

bool trace_merger_feed(struct trace_merger *merger, int input, struct text bytes) {
  return trace_reader_feed(merger->sources[input].reader, bytes.bytes, bytes.size);
}

void trace_merger_finish(struct trace_merger *merger, int input, struct trace_outcome *outcome) {
  struct source *source = &merger->sources[input];
  *outcome = *trace_reader_finish(source->reader);
  os_view_copy_end(&source->os_view, source->latest);
  trace_reader_free(source->reader);
  source->reader = NULL;
}

// ---- From the queues to the output

static void write_event(struct trace_merger *merger, struct part *part, const struct event *event) {
  if (event->type == EVENT_BEGIN) {
    struct writer_options options = {merger->format, part->new_pid, .process_name = buffer_text(&part->name),
                                     .metadata = buffer_text(&part->metadata), .is_part = true};
    part->writer = writer_new(&merger->written, &options);
    merger->written.failed |= !part->writer;
  }
  if (part->writer) writer_take(part->writer, event);
  if (event->type == EVENT_END) free_part(part);
}

static struct queued first_queued(const struct source *source) {
  struct queued first;
  memcpy(&first, source->queue.bytes + source->dequeued, sizeof first);
  return first;
}

static void write_first_queued(struct trace_merger *merger, struct source *source) {
  struct queued first = first_queued(source);
  struct frame room[STACK_MAX_DEPTH];
  struct event event;
  const char *encoded = source->queue.bytes + source->dequeued + sizeof first;
  source->dequeued = (size_t)(event_decode(encoded, &event, first.time, &source->symbols, room) - source->queue.bytes);

  if (first.part) {
    write_event(merger, first.part, &event);
  } else {
    struct os_view_change change = {event.time, event.tid, event.type == EVENT_NAME, event.name};
    bool with_title = source == merger->os_view_opener && !merger->has_os_view_title;
    merger->format->write_os_view(&merger->written, &change, with_title);
    merger->has_os_view_title |= with_title;
  }
  if (source->dequeued < source->queue.size) return;
  source->dequeued = source->queue.size = 0;
  symbols_clear(&source->symbols);
}

// Returns what trace_merger_advance does.
static int write_in_time_order(struct trace_merger *merger) {
  for (;;) {
    struct source *earliest = NULL;
    for (int input = 0; input < merger->count; input++) {
      struct source *source = &merger->sources[input];
      merger->written.failed |= source->queue.failed || source->os_view.failed;
      if (merger->written.failed) return TRACE_MERGER_DONE;
      if (!source->queue.size && source->reader) return input;
      if (!source->queue.size) continue;
      if (!earliest || first_queued(source).time < first_queued(earliest).time) earliest = source;
    }
    if (!earliest) return TRACE_MERGER_DONE;
    if (merger->written.size + merger->output.size >= OUTPUT_BYTES) return TRACE_MERGER_OUTPUT_FULL;
    write_first_queued(merger, earliest);
  }
}

int trace_merger_advance(struct trace_merger *merger) {
  int next = write_in_time_order(merger);
  merger->output.failed |= merger->written.failed;
  if (merger->written.size && !merger->written.failed) {
    merger->format->append_part(&merger->output, buffer_text(&merger->written), !merger->has_output);
    merger->written.size = 0;
    merger->has_output = true;
  }
  if (next == TRACE_MERGER_DONE && merger->has_output && !merger->closed) merger->format->end_parts(&merger->output);
  merger->closed = next == TRACE_MERGER_DONE;
  return next;
}

struct buffer *trace_merger_output(struct trace_merger *merger) {
  return &merger->output;
}

bool trace_merger_has_output(const struct trace_merger *merger) { return merger->has_output; }

static uint32_t lookahead_for(int count) {
  uint32_t share = SHARED_LOOKAHEAD / (uint32_t)count;
  if (share < SMALLEST_LOOKAHEAD) return SMALLEST_LOOKAHEAD;
  return share < TRACE_READER_LOOKAHEAD ? share : TRACE_READER_LOOKAHEAD;
}

struct trace_merger *trace_merger_new(const struct trace_format *format, const struct merger_input *inputs, int count,
                                      int64_t from, int64_t to) {
  struct trace_merger *merger = calloc(1, sizeof *merger + (size_t)count * sizeof *merger->sources);
  if (!merger) return NULL;

  *merger = (struct trace_merger){format, from, to};
  for (int input = 0; input < count; input++) {
    struct source *source = &merger->sources[merger->count++];
    *source = (struct source){merger, {inputs[input].offset, inputs[input].first_pid}};
    text_assign(&source->input.name_suffix, inputs[input].name_suffix);
    if (inputs[input].first_pid) source->first_new_pid = id_pool_claim(&merger->ids, inputs[input].first_pid);
    symbols_init(&source->symbols, SIZE_MAX);
    source->os_view = (struct os_view_copy){claim_os_thread_id, known_tid_in_source, enqueue_os_view, source};
    source->reader = trace_reader_new(&(struct trace_listener){open_part, source, take_os_view}, lookahead_for(count));
    if (!source->reader) {
      trace_merger_free(merger);
      return NULL;
    }
  }
  return merger;
}

void trace_merger_free(struct trace_merger *merger) {
  if (!merger) return;
  for (int input = 0; input < merger->count; input++) {
    struct source *source = &merger->sources[input];
    for (struct part *part = source->first_part, *next; part; part = next) {
      next = part->next;
      free_part(part);
    }
    os_view_copy_end(&source->os_view, source->latest);
    trace_reader_free(source->reader);
    text_free(&source->input.name_suffix);
    buffer_free(&source->queue);
    symbols_clear(&source->symbols);
  }
  id_pool_free(&merger->ids);
  buffer_free(&merger->written);
  buffer_free(&merger->output);
  free(merger);
}
