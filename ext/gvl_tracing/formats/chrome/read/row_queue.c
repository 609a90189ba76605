#include "formats/chrome/read/row_queue.h"

#include <stdlib.h>

static inline size_t ring_capacity(const struct row_queue *queue) { return queue->window + 2; }
static inline struct row *heap_rows(const struct row_queue *queue) { return (struct row *)(void *)queue->heap.bytes; }

static inline bool precedes(const struct row *a, const struct row *b) {
  return a->time < b->time || (a->time == b->time && a->place.byte < b->place.byte);
}

static bool heap_push(struct row_queue *queue, const struct row *row) {
  if (!buffer_reserve(&queue->heap, sizeof *row)) return false;

  struct row *rows = heap_rows(queue);
  size_t at = queue->heap.size / sizeof *row;
  for (; at && precedes(row, &rows[(at - 1) / 2]); at = (at - 1) / 2) rows[at] = rows[(at - 1) / 2];
  rows[at] = *row;
  queue->heap.size += sizeof *row;
  return true;
}

static struct row heap_pop(struct row_queue *queue) {
  struct row *rows = heap_rows(queue);
  struct row earliest = rows[0];
  queue->heap.size -= sizeof earliest;
  size_t count = queue->heap.size / sizeof earliest;

  size_t at = 0;
  for (size_t child = 1; child < count; child = 2 * at + 1) {
    if (child + 1 < count && precedes(&rows[child + 1], &rows[child])) child++;
    if (!precedes(&rows[child], &rows[count])) break;
    rows[at] = rows[child];
    at = child;
  }
  rows[at] = rows[count];
  return earliest;
}

bool row_queue_init(struct row_queue *queue, size_t window) {
  *queue = (struct row_queue){.window = window, .newest_in_ring = NO_TIME};
  queue->ring = malloc(ring_capacity(queue) * sizeof *queue->ring);
  return queue->ring;
}

bool row_queue_push(struct row_queue *queue, const struct row *row) {
  // The end of an X row lies ahead, and in the ring it would make all rows before it seem late.
  bool lies_ahead = row->type == ROW_SLICE_END && row->until != NO_TIME;
  if (!lies_ahead && (row->time >= queue->newest_in_ring || !queue->ring_count)) {
    size_t at = queue->first + queue->ring_count++;
    queue->ring[at < ring_capacity(queue) ? at : at - ring_capacity(queue)] = *row;
    queue->newest_in_ring = row->time;
  } else if (!heap_push(queue, row)) {
    free(row->details);
    return false;
  }
  if (row->details) queue->detail_bytes += row->details->size;
  return true;
}

bool row_queue_pop(struct row_queue *queue, struct row *row) {
  if (queue->heap.size && (!queue->ring_count || precedes(heap_rows(queue), &queue->ring[queue->first]))) {
    *row = heap_pop(queue);
  } else if (queue->ring_count) {
    *row = queue->ring[queue->first];
    if (++queue->first == ring_capacity(queue)) queue->first = 0;
    queue->ring_count--;
  } else {
    return false;
  }
  if (row->details) queue->detail_bytes -= row->details->size;
  return true;
}

void row_queue_free(struct row_queue *queue) {
  for (struct row row; row_queue_pop(queue, &row);) free(row.details);
  free(queue->ring);
  buffer_free(&queue->heap);
}
