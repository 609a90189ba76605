// Holds JSON events back, and gives them out by time and then by their place in the file.
//
// A JSON event that is in order joins a ring, which costs next to nothing. Only the others go through a heap.
#pragma once

#include "formats/chrome/read/json_event.h"

// JSON events with long texts make the lookahead shorter.
enum { QUEUE_DETAIL_BYTES_PER_EVENT = 64 };

struct reorder_queue {
  size_t lookahead, detail_bytes;
  struct json_event *ring; // Of lookahead + 2 JSON events.
  size_t first, ring_count;
  int64_t newest_in_ring;
  struct buffer heap;
};

bool reorder_queue_init(struct reorder_queue *queue, size_t lookahead);

// Takes over the JSON event's details, even when it returns false for lack of memory. At most two JSON events may be
// pushed before the queue is emptied down to its lookahead again.
bool reorder_queue_push(struct reorder_queue *queue, const struct json_event *json);

static inline bool reorder_queue_overflows(const struct reorder_queue *queue) {
  return queue->ring_count * sizeof(struct json_event) + queue->heap.size >
             queue->lookahead * sizeof(struct json_event) ||
         queue->detail_bytes > queue->lookahead * QUEUE_DETAIL_BYTES_PER_EVENT;
}

// Hands over the earliest JSON event with its details. Returns false when there is none.
bool reorder_queue_pop(struct reorder_queue *queue, struct json_event *json);

void reorder_queue_free(struct reorder_queue *queue);
