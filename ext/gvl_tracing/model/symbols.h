// Gives frames and stacks dense ids, from 1, so that whoever keeps many samples stores each text once.
// It belongs to one thread at a time, but any number may read one that no longer changes.
#pragma once

#include "model/event.h"
#include "util/intern.h"

struct symbols {
  struct intern frames, stacks;
  struct buffer scratch;
  struct recent_frame *recent; // The ids of frames that came with a serial. Only a cache, and may be NULL.
};

// One entry of an interned stack.
struct stack_entry {
  uint32_t frame_id, line;
};

// Frames and stacks may each use `byte_limit`.
void symbols_init(struct symbols *symbols, size_t byte_limit);

// Returns the stack's id, or 0 when it is empty or does not fit. New ids show in `frames.count` and `stacks.count`.
uint32_t symbols_add_stack(struct symbols *symbols, struct stack stack);

// What these return is valid until the next symbols_add_stack. A frame on its own has no line.
struct frame symbols_frame(const struct symbols *symbols, uint32_t frame_id);
const struct stack_entry *symbols_stack_entries(const struct symbols *symbols, uint32_t stack_id, uint32_t *depth);
struct stack symbols_stack(const struct symbols *symbols, uint32_t stack_id, struct frame room[STACK_MAX_DEPTH]);

// Frees what only symbols_add_stack needs.
void symbols_trim(struct symbols *symbols);

// Frees everything. The table is then empty, and can be used again.
void symbols_clear(struct symbols *symbols);
