#include "formats/chrome/read/reorder_queue.h"

#include <stdlib.h>

static inline size_t ring_capacity(const struct reorder_queue *queue) { return queue->lookahead + 2; }
static inline struct json_event *heap_events(const struct reorder_queue *queue) {
  return (struct json_event *)(void *)queue->heap.bytes;
}

static inline bool precedes(const struct json_event *a, const struct json_event *b) {
  return a->time < b->time || (a->time == b->time && a->place.byte < b->place.byte);
}

static bool heap_push(struct reorder_queue *queue, const struct json_event *json) {
  if (!buffer_reserve(&queue->heap, sizeof *json)) return false;

  struct json_event *events = heap_events(queue);
  size_t at = queue->heap.size / sizeof *json;
  for (; at && precedes(json, &events[(at - 1) / 2]); at = (at - 1) / 2) events[at] = events[(at - 1) / 2];
  events[at] = *json;
  queue->heap.size += sizeof *json;
  return true;
}

static struct json_event heap_pop(struct reorder_queue *queue) {
  struct json_event *events = heap_events(queue);
  struct json_event earliest = events[0];
  queue->heap.size -= sizeof earliest;
  size_t count = queue->heap.size / sizeof earliest;

  size_t at = 0;
  for (size_t child = 1; child < count; child = 2 * at + 1) {
    if (child + 1 < count && precedes(&events[child + 1], &events[child])) child++;
    if (!precedes(&events[child], &events[count])) break;
    events[at] = events[child];
    at = child;
  }
  events[at] = events[count];
  return earliest;
}

bool reorder_queue_init(struct reorder_queue *queue, size_t lookahead) {
  *queue = (struct reorder_queue){.lookahead = lookahead, .newest_in_ring = NO_TIME};
  queue->ring = malloc(ring_capacity(queue) * sizeof *queue->ring);
  return queue->ring;
}

bool reorder_queue_push(struct reorder_queue *queue, const struct json_event *json) {
  // The end of an X event lies ahead, and in the ring it would make all JSON events before it seem late.
  bool lies_ahead = json->type == JSON_EVENT_SLICE_END && json->until != NO_TIME;
  if (!lies_ahead && (json->time >= queue->newest_in_ring || !queue->ring_count)) {
    size_t at = queue->first + queue->ring_count++;
    queue->ring[at < ring_capacity(queue) ? at : at - ring_capacity(queue)] = *json;
    queue->newest_in_ring = json->time;
  } else if (!heap_push(queue, json)) {
    free(json->details);
    return false;
  }
  if (json->details) queue->detail_bytes += json->details->size;
  return true;
}

bool reorder_queue_pop(struct reorder_queue *queue, struct json_event *json) {
  if (queue->heap.size && (!queue->ring_count || precedes(heap_events(queue), &queue->ring[queue->first]))) {
    *json = heap_pop(queue);
  } else if (queue->ring_count) {
    *json = queue->ring[queue->first];
    if (++queue->first == ring_capacity(queue)) queue->first = 0;
    queue->ring_count--;
  } else {
    return false;
  }
  if (json->details) queue->detail_bytes -= json->details->size;
  return true;
}

void reorder_queue_free(struct reorder_queue *queue) {
  for (struct json_event json; reorder_queue_pop(queue, &json);) free(json.details);
  free(queue->ring);
  buffer_free(&queue->heap);
}
