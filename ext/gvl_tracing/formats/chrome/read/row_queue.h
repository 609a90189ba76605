// Holds rows back, and gives them out by time and then by their place in the file.
//
// A row that is in order joins a ring, which costs next to nothing. Only the others go through a heap.
#pragma once

#include "formats/chrome/read/row.h"

// Rows with long texts make the window shorter.
enum { QUEUE_DETAIL_BYTES_PER_ROW = 64 };

struct row_queue {
  size_t window, detail_bytes;
  struct row *ring; // Of window + 2 rows.
  size_t first, ring_count;
  int64_t newest_in_ring;
  struct buffer heap;
};

bool row_queue_init(struct row_queue *queue, size_t window);

// Takes over the row's details, even when it returns false for lack of memory. At most two rows may be pushed before
// the queue is emptied down to its window again.
bool row_queue_push(struct row_queue *queue, const struct row *row);

static inline bool row_queue_overflows(const struct row_queue *queue) {
  return queue->ring_count * sizeof(struct row) + queue->heap.size > queue->window * sizeof(struct row) ||
         queue->detail_bytes > queue->window * QUEUE_DETAIL_BYTES_PER_ROW;
}

// Hands over the earliest row with its details. Returns false when there is none.
bool row_queue_pop(struct row_queue *queue, struct row *row);

void row_queue_free(struct row_queue *queue);
