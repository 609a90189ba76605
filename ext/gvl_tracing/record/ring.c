#include "record/ring.h"

#include <stdlib.h>
#include <sys/mman.h>

enum {
  CHUNK_CELLS = 64 * 1024 / sizeof(struct ring_cell), // A whole number of pages, whatever their size.
  FEWEST_CHUNKS = 32,                                 // A smaller ring keeps its memory, and can use every cell.
};

static bool has_chunks(const struct ring *ring) { return ring->capacity >= FEWEST_CHUNKS * CHUNK_CELLS; }

static size_t byte_size(const struct ring *ring) { return ring->capacity * sizeof(struct ring_cell); }

uint32_t ring_capacity_for(size_t bytes) {
  uint32_t capacity = 1;
  while (capacity < UINT32_C(1) << 30 && 2 * sizeof(struct ring_cell) * capacity <= bytes) capacity *= 2;
  return capacity;
}

struct ring *ring_new(uint32_t capacity) {
  struct ring *ring = aligned_alloc(alignof(struct ring), sizeof *ring);
  if (!ring) return NULL;

  *ring = (struct ring){.capacity = capacity};
  ring->cells = mmap(NULL, byte_size(ring), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
  if (ring->cells == MAP_FAILED) {
    free(ring);
    return NULL;
  }
#ifdef MADV_WIPEONFORK
  // Otherwise each fork would leave the parent's hooks to copy every page again.
  madvise(ring->cells, byte_size(ring), MADV_WIPEONFORK);
#endif
  return ring;
}

void ring_free(struct ring *ring) {
  if (ring) munmap(ring->cells, byte_size(ring));
  free(ring);
}

void ring_retire(struct ring *ring) { madvise(ring->cells, byte_size(ring), MADV_DONTNEED); }

// A payload follows its size, which takes the first word of the next cell, and may wrap around the ring's end.
static size_t payload_offset(const struct ring *ring, uint32_t position) {
  return ((position + 1) & (ring->capacity - 1)) * sizeof(struct ring_cell) + sizeof(uint64_t);
}

static size_t size_before_wrap(const struct ring *ring, size_t offset, size_t size) {
  return size < byte_size(ring) - offset ? size : byte_size(ring) - offset;
}

bool ring_push_payload(struct ring *ring, uint64_t header, uint64_t stamp, struct text payload) {
  if (payload.size == 0) return ring_push(ring, header, stamp);

  uint32_t position;
  if (!ring_reserve(ring, 1 + ring_cells_for_payload(payload.size), &position)) return false;

  size_t offset = payload_offset(ring, position);
  size_t first = size_before_wrap(ring, offset, payload.size);
  ring_cell_at(ring, position + 1)->header = payload.size;
  memcpy((char *)ring->cells + offset, payload.bytes, first);
  memcpy(ring->cells, payload.bytes + first, payload.size - first);
  ring_commit(ring, position, header | RING_HAS_PAYLOAD, stamp);
  return true;
}

struct ring_cursor ring_cursor(struct ring *ring) {
  return (struct ring_cursor){ring, atomic_load_explicit(&ring->tail, memory_order_relaxed), ring_head_position(ring)};
}

void ring_copy_payload(const struct ring *ring, const struct ring_entry *entry, void *destination) {
  size_t offset = payload_offset(ring, entry->position);
  size_t first = size_before_wrap(ring, offset, entry->payload_size);
  memcpy(destination, (const char *)ring->cells + offset, first);
  memcpy((char *)destination + first, ring->cells, entry->payload_size - first);
}

static uint32_t chunk_start(uint32_t position) { return position - position % CHUNK_CELLS; }

// Gives the advice for the chunks from `prepared` up to the position `end`, and moves `prepared` there.
static void advise_until(struct ring *ring, uint32_t end, int advice) {
  for (; (int32_t)(end - ring->prepared) > 0; ring->prepared += CHUNK_CELLS) {
    madvise(ring_cell_at(ring, ring->prepared), CHUNK_CELLS * sizeof(struct ring_cell), advice);
  }
}

void ring_release(struct ring *ring, uint32_t position) {
  uint32_t tail = atomic_load_explicit(&ring->tail, memory_order_relaxed);
  size_t offset = (tail & (ring->capacity - 1)) * sizeof(struct ring_cell);
  size_t size = (position - tail) * sizeof(struct ring_cell);
  size_t first = size_before_wrap(ring, offset, size);
  memset((char *)ring->cells + offset, 0, first);
  memset(ring->cells, 0, size - first);
  atomic_store_explicit(&ring->tail, position, memory_order_release);

  uint32_t reusable = has_chunks(ring) ? chunk_start(position) : position;
  if (has_chunks(ring)) advise_until(ring, reusable, MADV_DONTNEED);
  atomic_store_explicit(&ring->reusable, reusable, memory_order_release);
}

void ring_prepare_ahead(struct ring *ring, uint32_t cells) {
  if (!has_chunks(ring)) return;
  uint32_t end = chunk_start(ring_head_position(ring) + cells);
#ifdef MADV_POPULATE_WRITE
  advise_until(ring, end, MADV_POPULATE_WRITE);
#else
  advise_until(ring, end, MADV_NORMAL);
#endif
}

uint32_t ring_take_drops(struct ring *ring) {
  uint32_t tail = atomic_load_explicit(&ring->tail, memory_order_relaxed);
  uint64_t head = atomic_load_explicit(&ring->head, memory_order_acquire);
  if (head < RING_ONE_DROP || (uint32_t)head != tail) return 0;

  // The position cannot move while producers drop, so only the count can have changed since.
  return (uint32_t)(atomic_exchange_explicit(&ring->head, tail, memory_order_acq_rel) >> 32);
}
