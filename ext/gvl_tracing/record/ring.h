// A bounded queue for any number of producers and one consumer. A producer never waits, locks or allocates.
//
// An entry is one cell, a header and a stamp, and then any cells of payload. Positions count cells, modulo 2^32.
//
// Invariants:
//  1. Cells from `tail` up to the position in `head` are reserved, and at most `capacity`. All others are zero.
//  2. A reserved entry's header stays zero until the rest is written. So a non-zero header means a whole entry.
//  3. The order of positions is the order of events.
//  4. Producers reserve no further than `capacity` past `reusable`, which is `tail` rounded down to a whole chunk.
//
// Memory: positions go round the whole ring however little it holds, which would make all of it resident. So the
// consumer gives each chunk's pages back to the kernel as `tail` leaves it, when invariant 4 still keeps producers out.
// Under heavy load it keeps them, since page faults would slow the producers. A small ring's chunk is one cell.
//
// Overflow: the upper half of `head` counts dropped entries. Once it is non-zero, every producer drops, even if room
// appears, until the consumer has read all that came before and takes the count. Position and count change in one
// compare-and-swap, so a gap has an exact place and size, and a slow consumer causes few long gaps, not many short
// ones.
//
// Memory orders:
//  - header: release by the producer, acquire by the consumer, which publishes the stamp and payload.
//  - reusable: release by the consumer after zeroing, acquire by producers, so that no write meets the zeroing.
//  - head: release and acquire between producers, so that none sees a `reusable` older than its predecessor saw, and
//    finds the ring fuller than it can be.
#pragma once

#include <stdalign.h>
#include <stdatomic.h>
#include <stdint.h>

#include "util/text.h"

enum { RING_CACHE_LINE = 128 };

// The ring's own bit of a header.
#define RING_HAS_PAYLOAD (UINT64_C(1) << 63)
#define RING_ONE_DROP (UINT64_C(1) << 32)

// Plain words, with the compiler's atomic built-ins on headers, because payloads are copied over them.
struct ring_cell {
  uint64_t header, stamp;
};

struct ring {
  struct ring_cell *cells;
  uint32_t capacity; // A power of two.
  alignas(RING_CACHE_LINE) _Atomic uint64_t head;
  alignas(RING_CACHE_LINE) _Atomic uint32_t reusable;
  _Atomic uint32_t tail;
  uint32_t prepared; // The consumer's: the position up to which memory was supplied ahead. Never before `reusable`.
};

// The cells of a ring of `bytes`: the largest power of two that fits.
uint32_t ring_capacity_for(size_t bytes);

// Returns NULL when out of memory. A forked child may only free it.
struct ring *ring_new(uint32_t capacity);

// No producer may be in a push, or start one later. Takes NULL too.
void ring_free(struct ring *ring);

// Gives back the memory of a ring that a producer may still write to. Its addresses stay reserved for ever.
void ring_retire(struct ring *ring);

// ---- Producers. A push returns false when the entry was dropped, and counted. `header` is never zero.

static inline bool ring_reserve(struct ring *ring, uint32_t cells, uint32_t *position) {
  uint64_t head = atomic_load_explicit(&ring->head, memory_order_acquire);
  for (;;) {
    // Signed: `reusable` may have passed a stale `head`, in which case the exchange fails anyway.
    int32_t used = (int32_t)((uint32_t)head - atomic_load_explicit(&ring->reusable, memory_order_acquire));
    bool fits = head < RING_ONE_DROP && (int64_t)used + cells <= ring->capacity;
    uint64_t next = fits ? (uint32_t)(head + cells) : head + RING_ONE_DROP;
    if (!fits && next < head) return false; // The count is at its limit.
    if (atomic_compare_exchange_weak_explicit(&ring->head, &head, next, memory_order_acq_rel, memory_order_acquire)) {
      *position = (uint32_t)head;
      return fits;
    }
  }
}

static inline struct ring_cell *ring_cell_at(const struct ring *ring, uint32_t position) {
  return &ring->cells[position & (ring->capacity - 1)];
}

static inline void ring_commit(struct ring *ring, uint32_t position, uint64_t header, uint64_t stamp) {
  struct ring_cell *cell = ring_cell_at(ring, position);
  cell->stamp = stamp;
  __atomic_store_n(&cell->header, header, __ATOMIC_RELEASE);
}

static inline bool ring_push(struct ring *ring, uint64_t header, uint64_t stamp) {
  uint32_t position;
  if (!ring_reserve(ring, 1, &position)) return false;
  ring_commit(ring, position, header, stamp);
  return true;
}

bool ring_push_payload(struct ring *ring, uint64_t header, uint64_t stamp, struct text payload);

// Where the next entry will go. Any thread may ask.
static inline uint32_t ring_head_position(struct ring *ring) {
  return (uint32_t)atomic_load_explicit(&ring->head, memory_order_acquire);
}

// ---- The consumer.

// Reads without consuming. A copy of a cursor looks ahead.
struct ring_cursor {
  struct ring *ring;
  uint32_t position, end;
};

struct ring_entry {
  uint64_t header, stamp;
  uint32_t position, payload_size;
};

// A cursor over all that is reserved now.
struct ring_cursor ring_cursor(struct ring *ring);

static inline uint32_t ring_cells_for_payload(size_t size) {
  return (uint32_t)((sizeof(uint64_t) + size + sizeof(struct ring_cell) - 1) / sizeof(struct ring_cell));
}

// Returns false at the cursor's end, or at an entry that is still being written.
static inline bool ring_next(struct ring_cursor *cursor, struct ring_entry *entry) {
  if (cursor->position == cursor->end) return false;
  const struct ring_cell *cell = ring_cell_at(cursor->ring, cursor->position);
  uint64_t header = __atomic_load_n(&cell->header, __ATOMIC_ACQUIRE);
  if (!header) return false;

  *entry = (struct ring_entry){header, cell->stamp, cursor->position++, 0};
  if (header & RING_HAS_PAYLOAD) {
    entry->payload_size = (uint32_t)ring_cell_at(cursor->ring, cursor->position)->header;
    cursor->position += ring_cells_for_payload(entry->payload_size);
  }
  return true;
}

// Copies `payload_size` bytes.
void ring_copy_payload(const struct ring *ring, const struct ring_entry *entry, void *destination);

// Gives the cells before `position` back to the producers.
void ring_release(struct ring *ring, uint32_t position);

// Has the kernel supply the memory for the next `cells` now, so that producers do not each fault a page in.
// That memory is kept for the next lap.
void ring_prepare_ahead(struct ring *ring, uint32_t cells);

// If entries were dropped and all before them have been released: ends the gap, and returns their count. Otherwise 0.
uint32_t ring_take_drops(struct ring *ring);

// Whether producers are dropping now.
static inline bool ring_is_dropping(struct ring *ring) {
  return atomic_load_explicit(&ring->head, memory_order_acquire) >= RING_ONE_DROP;
}
