#include "sinks/flight/window.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "model/symbols.h"
#include "model/time_range_filter.h"

// A block is this share of the window, in time or in bytes. Finer ones would repeat their symbols more often.
enum { BLOCKS = 16 };

// A stretch of the stream, encoded. It opens with the state of every thread and has symbols of its own, so it needs no
// earlier block. One thread appends to it and seals it; after that, any thread may read it and release its reference.
struct block {
  atomic_int references;
  struct block *newer;
  int64_t began, last_time;
  struct buffer events;
  size_t opening_size; // The first bytes of `events`: what timeline_replay gave at `began`.
  struct symbols symbols;
};

// Running out of memory shows in `events.failed`.
static FORCE_INLINE void block_append(void *context, const struct event *event) {
  struct block *block = context;
  event_encode(&block->events, event, block->last_time, &block->symbols);
  block->last_time = event->time;
}

// The opening takes no time, so times count from `began` whether `offset` is 0 or `opening_size`.
static void block_replay(const struct block *block, size_t offset, struct time_range_filter *filter) {
  struct frame room[STACK_MAX_DEPTH];
  struct event event = {.time = block->began};
  for (const char *at = block->events.bytes + offset; at < block->events.bytes + block->events.size;) {
    at = event_decode(at, &event, event.time, &block->symbols, room);
    time_range_filter_take(filter, &event);
  }
}

static void block_release(struct block *block) {
  if (atomic_fetch_sub(&block->references, 1) != 1) return;
  buffer_free(&block->events);
  symbols_clear(&block->symbols);
  free(block);
}

// Returns NULL without memory.
static struct block *block_new(struct timeline *timeline) {
  struct block *block = malloc(sizeof *block);
  if (!block) return NULL;

  *block = (struct block){.began = timeline->now, .references = 1, .last_time = timeline->now};
  symbols_init(&block->symbols, SIZE_MAX);
  timeline_replay(timeline, 0, block_append, block);
  block->opening_size = block->events.size;
  if (!block->events.failed) return block;

  block_release(block);
  return NULL;
}

static void shrink(struct buffer *buffer) {
  char *bytes = buffer->size ? realloc(buffer->bytes, buffer->size) : NULL;
  if (bytes) *buffer = (struct buffer){bytes, buffer->size, buffer->size};
}

// Gives back the room for more events.
static void block_seal(struct block *block) {
  shrink(&block->events);
  shrink(&block->symbols.frames.keys);
  shrink(&block->symbols.stacks.keys);
  symbols_trim(&block->symbols);
}

static size_t footprint_of(const struct intern *table) {
  return table->keys.capacity + table->entries.capacity + table->index_capacity * sizeof *table->index;
}

// The bytes that it has taken from the heap.
static size_t block_footprint(const struct block *block) {
  const struct symbols *symbols = &block->symbols;
  return sizeof *block + block->events.capacity + symbols->scratch.capacity + footprint_of(&symbols->frames) +
         footprint_of(&symbols->stacks);
}

// The bytes in use for what followed the opening.
static inline size_t block_growth(const struct block *block) {
  const struct symbols *symbols = &block->symbols;
  return block->events.size - block->opening_size + symbols->frames.keys.size + symbols->stacks.keys.size;
}

void window_init(struct window *window, int64_t length, size_t max_bytes, size_t track_extra) {
  *window = (struct window){.length = length, .max_bytes = max_bytes};
  timeline_init(&window->timeline, &(struct timeline_observer){.track_extra = track_extra});
}

static void drop_oldest(struct window *window) {
  struct block *oldest = window->oldest;
  window->oldest = oldest->newer;
  if (oldest == window->open) {
    window->open = NULL;
  } else {
    window->sealed_bytes -= block_footprint(oldest);
  }
  block_release(oldest);
}

static void drop_all(struct window *window) {
  while (window->oldest) drop_oldest(window);
}

static bool open_block(struct window *window) {
  struct block *block = block_new(&window->timeline);
  if (!block) {
    drop_all(window);
    return false;
  }
  if (window->open) {
    block_seal(window->open);
    window->sealed_bytes += block_footprint(window->open);
  }
  *(window->open ? &window->open->newer : &window->oldest) = block;
  window->open = block;
  return true;
}

// A block outgrows its opening first, so that the cost for each event stays constant with any number of threads.
static inline bool is_full(const struct window *window) {
  size_t growth = block_growth(window->open);
  return growth >= window->max_bytes / BLOCKS && growth >= window->open->opening_size;
}

size_t window_footprint(const struct window *window) {
  return window->open ? window->sealed_bytes + block_footprint(window->open) : 0;
}

static bool is_over_budget(const struct window *window) {
  return window->oldest != window->open && window_footprint(window) > window->max_bytes;
}

bool window_take(struct window *window, const struct event *event) {
  timeline_apply(&window->timeline, event);
  if (event->type == EVENT_BEGIN) open_block(window);
  if (event->type == EVENT_BEGIN || event->type == EVENT_CHECKPOINT || !window->open) return false;

  struct event clamped;
  if (event->time < window->timeline.now) {
    clamped = *event;
    clamped.time = window->timeline.now;
    event = &clamped;
  }
  block_append(window->open, event);
  if (window->open->events.failed) {
    drop_all(window);
  } else if (is_full(window)) {
    open_block(window);
  }
  return is_over_budget(window);
}

bool window_trim(struct window *window, int64_t keep_from) {
  while (is_over_budget(window) && window->oldest->newer->began <= keep_from) drop_oldest(window);
  return !is_over_budget(window);
}

void window_expire(struct window *window, int64_t now, int64_t end) {
  timeline_advance(&window->timeline, now);
  const struct block *open = window->open;
  if (!open || (block_growth(open) && now - open->began >= window->length / BLOCKS)) open_block(window);
  while (window->oldest != window->open && window->oldest->newer->began <= end - window->length) drop_oldest(window);
}

int64_t window_start(const struct window *window) {
  return window->oldest ? window->oldest->began : window->timeline.now;
}

bool window_freeze(struct window *window, int64_t end, struct frozen_window *frozen) {
  if (!window->open && !open_block(window)) return false;
  if (!open_block(window)) return false;

  size_t count = 1;
  for (const struct block *block = window->oldest->newer; block != window->open; block = block->newer) count++;
  struct block **blocks = calloc(count, sizeof(struct block *));
  if (!blocks) return false;

  int64_t from = end - window->length > window_start(window) ? end - window->length : window_start(window);
  *frozen = (struct frozen_window){from, window->timeline.now, blocks, count};
  for (struct block *block = window->oldest; block != window->open; block = block->newer) {
    block->references++;
    *blocks++ = block;
  }
  return true;
}

void window_free(struct window *window) {
  drop_all(window);
  timeline_free(&window->timeline);
}

void frozen_window_replay(struct frozen_window *frozen, event_handler *handler, void *context, const int *stop) {
  struct time_range_filter filter;
  time_range_filter_init(&filter, frozen->from, frozen->to, handler, context);
  for (size_t i = 0; i < frozen->count && (i == 0 || !*stop); i++) {
    block_replay(frozen->blocks[i], i == 0 ? 0 : frozen->blocks[i]->opening_size, &filter);
    block_release(frozen->blocks[i]);
    frozen->blocks[i] = NULL;
  }
  time_range_filter_enter(&filter); // Even a window of no length is a whole stream.
  time_range_filter_take(&filter, &(struct event){EVENT_END, 0, frozen->to});
  time_range_filter_free(&filter);
  frozen_window_free(frozen);
}

void frozen_window_free(struct frozen_window *frozen) {
  for (size_t i = 0; i < frozen->count; i++) {
    if (frozen->blocks[i]) block_release(frozen->blocks[i]);
  }
  free((void *)frozen->blocks);
  frozen->blocks = NULL;
  frozen->count = 0;
}
