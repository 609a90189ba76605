// An event is a row of numbers, seven bits to a byte: its type, its tid, the time since the last event, and then its
// own fields. A text is its size and its bytes.
#include "sinks/flight/segment.h"

#include <stdlib.h>

enum { MORE_BITS = 0x80, NUMBERS_ROOM = 8 * 10 };

static inline char *put_number(char *at, uint64_t number) {
  for (; number >= MORE_BITS; number >>= 7) *at++ = (char)(number | MORE_BITS);
  *at++ = (char)number;
  return at;
}

static char *put_text(char *at, struct text text) {
  at = put_number(at, text.size);
  if (text.size) memcpy(at, text.bytes, text.size);
  return at + text.size;
}

static inline uint64_t get_number(const char **at) {
  uint64_t number = 0;
  for (int shift = 0;; shift += 7) {
    uint8_t byte = (uint8_t) * (*at)++;
    number |= (uint64_t)(byte & (MORE_BITS - 1)) << shift;
    if (byte < MORE_BITS) return number;
  }
}

static struct text get_text(const char **at) {
  size_t size = get_number(at);
  *at += size;
  return (struct text){*at - size, size};
}

static inline size_t text_size_of(const struct event *event) {
  switch (event->type) {
    case EVENT_NAME: return event->name.size;
    case EVENT_SPAN_OPEN:
    case EVENT_SPAN_CLOSE: return event->span.name.size + event->span.attributes.size;
    case EVENT_MARK: return event->mark.name.size + event->mark.attributes.size;
    default: return 0;
  }
}

static inline char *put_state(char *at, const struct state_change *change) {
  at = put_number(put_number(at, change->to), change->reason);
  return put_number(at, change->ended_gc.trigger * GC_MAJOR_COUNT + change->ended_gc.major);
}

static void get_state(const char **at, struct state_change *change) {
  change->to = (enum state)get_number(at);
  change->reason = (enum reason)get_number(at);
  uint64_t label = get_number(at);
  change->ended_gc =
      (struct gc_label){(enum gc_trigger)(label / GC_MAJOR_COUNT), (enum gc_major)(label % GC_MAJOR_COUNT)};
}

static char *put_span(char *at, const struct span_change *change) {
  at = put_number(put_number(at, change->id), change->end);
  return put_text(put_text(at, change->name), change->attributes);
}

static void get_span(const char **at, struct span_change *change) {
  change->id = get_number(at);
  change->end = (enum span_end)get_number(at);
  change->name = get_text(at);
  change->attributes = get_text(at);
}

static char *put_sample(char *at, const struct sample *sample, struct symbols *symbols) {
  at = put_number(put_number(at, sample->kind), sample->late);
  at = put_number(put_number(at, (uint64_t)sample->interval), (uint64_t)sample->stall);
  return put_number(at, symbols_add_stack(symbols, sample->stack));
}

static void get_sample(const char **at, struct sample *sample, const struct symbols *symbols, struct frame *room) {
  sample->kind = (enum kind)get_number(at);
  sample->late = get_number(at);
  sample->interval = (int64_t)get_number(at);
  sample->stall = (int64_t)get_number(at);
  uint32_t stack_id = (uint32_t)get_number(at);
  sample->stack = stack_id ? symbols_stack(symbols, stack_id, room) : (struct stack){0};
}

bool segment_append(struct segment *segment, const struct event *event) {
  char *at = buffer_reserve(&segment->events, NUMBERS_ROOM + text_size_of(event));
  if (!at) return false;

  at = put_number(put_number(at, event->type), event->tid);
  at = put_number(at, (uint64_t)(event->time - segment->last_time));
  switch (event->type) {
    case EVENT_STATE: at = put_state(at, &event->state); break;
    case EVENT_NAME: at = put_text(at, event->name); break;
    case EVENT_RACTOR: at = put_number(at, event->other_ractor); break;
    case EVENT_OS_THREAD: at = put_number(at, event->os_thread_id); break;
    case EVENT_SPAN_OPEN:
    case EVENT_SPAN_CLOSE: at = put_span(at, &event->span); break;
    case EVENT_MARK: at = put_text(put_text(at, event->mark.name), event->mark.attributes); break;
    case EVENT_SAMPLE: at = put_sample(at, &event->sample, &segment->symbols); break;
    case EVENT_LOSS: at = put_number(at, event->lost); break;
    case EVENT_BEGIN:
    case EVENT_CHECKPOINT:
    case EVENT_END: break;
  }
  segment->events.size = (size_t)(at - segment->events.bytes);
  segment->last_time = event->time;
  return true;
}

// The snapshot takes no time, so both parts of a segment count from `began`.
static void replay(const struct segment *segment, size_t from, size_t to, event_handler *handler, void *context) {
  struct frame room[STACK_MAX_DEPTH];
  int64_t time = segment->began;
  for (const char *at = segment->events.bytes + from, *end = segment->events.bytes + to; at < end;) {
    struct event event = {.type = (enum event_type)get_number(&at)};
    event.tid = (uint32_t)get_number(&at);
    event.time = time += (int64_t)get_number(&at);
    switch (event.type) {
      case EVENT_STATE: get_state(&at, &event.state); break;
      case EVENT_NAME: event.name = get_text(&at); break;
      case EVENT_RACTOR: event.other_ractor = get_number(&at); break;
      case EVENT_OS_THREAD: event.os_thread_id = (uint32_t)get_number(&at); break;
      case EVENT_SPAN_OPEN:
      case EVENT_SPAN_CLOSE: get_span(&at, &event.span); break;
      case EVENT_MARK:
        event.mark.name = get_text(&at);
        event.mark.attributes = get_text(&at);
        break;
      case EVENT_SAMPLE: get_sample(&at, &event.sample, &segment->symbols, room); break;
      case EVENT_LOSS: event.lost = get_number(&at); break;
      case EVENT_BEGIN:
      case EVENT_CHECKPOINT:
      case EVENT_END: break;
    }
    handler(context, &event);
  }
}

void segment_replay_snapshot(const struct segment *segment, event_handler *handler, void *context) {
  replay(segment, 0, segment->snapshot_size, handler, context);
}

void segment_replay_events(const struct segment *segment, event_handler *handler, void *context) {
  replay(segment, segment->snapshot_size, segment->events.size, handler, context);
}

// A failure stays in the buffer.
static void append_to_snapshot(void *segment, const struct event *event) { segment_append(segment, event); }

struct segment *segment_new(struct timeline *timeline) {
  struct segment *segment = malloc(sizeof *segment);
  if (!segment) return NULL;

  *segment = (struct segment){.began = timeline->now, .references = 1, .last_time = timeline->now};
  symbols_init(&segment->symbols, SIZE_MAX);
  timeline_replay(timeline, 0, append_to_snapshot, segment);
  segment->snapshot_size = segment->events.size;
  if (!segment->events.failed) return segment;

  segment_release(segment);
  return NULL;
}

static void shrink(struct buffer *buffer) {
  char *bytes = buffer->size ? realloc(buffer->bytes, buffer->size) : NULL;
  if (bytes) *buffer = (struct buffer){bytes, buffer->size, buffer->size};
}

void segment_seal(struct segment *segment) {
  shrink(&segment->events);
  shrink(&segment->symbols.frames.keys);
  shrink(&segment->symbols.stacks.keys);
  buffer_free(&segment->symbols.scratch);
}

static size_t footprint_of(const struct intern *table) {
  return table->keys.capacity + table->entries.capacity + table->index_capacity * sizeof *table->index;
}

size_t segment_footprint(const struct segment *segment) {
  const struct symbols *symbols = &segment->symbols;
  return sizeof *segment + segment->events.capacity + symbols->scratch.capacity + footprint_of(&symbols->frames) +
         footprint_of(&symbols->stacks);
}

void segment_release(struct segment *segment) {
  if (atomic_fetch_sub(&segment->references, 1) != 1) return;
  buffer_free(&segment->events);
  symbols_clear(&segment->symbols);
  free(segment);
}
