#include "model/symbols.h"

#include <stdlib.h>

enum { RECENT_FRAMES = 1024 };

struct recent_frame {
  uint32_t serial, id;
};

void symbols_init(struct symbols *symbols, size_t byte_limit) {
  *symbols = (struct symbols){.frames.byte_limit = byte_limit, .stacks.byte_limit = byte_limit};
}

// A frame's key is the size of its method, the method and the path.
static uint32_t intern_frame(struct symbols *symbols, const struct frame *frame) {
  uint32_t method_size = (uint32_t)frame->method.size;
  symbols->scratch.size = 0;
  if (!buffer_reserve(&symbols->scratch, sizeof method_size + method_size + frame->path.size)) return 0;

  buffer_append(&symbols->scratch, &method_size, sizeof method_size);
  buffer_append_text(&symbols->scratch, frame->method);
  buffer_append_text(&symbols->scratch, frame->path);
  return intern_add(&symbols->frames, buffer_text(&symbols->scratch));
}

// A live stack's texts are out of the CPU's cache, and mostly the same as in the last one.
static uint32_t add_frame(struct symbols *symbols, const struct frame *frame) {
  if (frame->serial && !symbols->recent) symbols->recent = calloc(RECENT_FRAMES, sizeof *symbols->recent);
  if (!frame->serial || !symbols->recent) return intern_frame(symbols, frame);

  struct recent_frame *recent = &symbols->recent[frame->serial % RECENT_FRAMES];
  if (recent->serial != frame->serial || !recent->id) {
    *recent = (struct recent_frame){frame->serial, intern_frame(symbols, frame)};
  }
  return recent->id;
}

uint32_t symbols_add_stack(struct symbols *symbols, struct stack stack) {
  struct stack_entry entries[STACK_MAX_DEPTH];
  uint32_t depth = stack.depth < STACK_MAX_DEPTH ? stack.depth : STACK_MAX_DEPTH;
  if (depth == 0) return 0;

  for (uint32_t i = 0; i < depth; i++) {
    entries[i] = (struct stack_entry){add_frame(symbols, &stack.frames[i]), stack.frames[i].line};
    if (!entries[i].frame_id) return 0;
  }
  return intern_add(&symbols->stacks, (struct text){(const char *)entries, depth * sizeof *entries});
}

struct frame symbols_frame(const struct symbols *symbols, uint32_t frame_id) {
  struct text key = intern_key(&symbols->frames, frame_id);
  uint32_t method_size;
  memcpy(&method_size, key.bytes, sizeof method_size);
  const char *method = key.bytes + sizeof method_size;
  return (struct frame){{method, method_size}, {method + method_size, key.size - sizeof method_size - method_size}, 0};
}

const struct stack_entry *symbols_stack_entries(const struct symbols *symbols, uint32_t stack_id, uint32_t *depth) {
  struct text key = intern_key(&symbols->stacks, stack_id);
  *depth = (uint32_t)(key.size / sizeof(struct stack_entry));
  return (const struct stack_entry *)(const void *)key.bytes;
}

struct stack symbols_stack(const struct symbols *symbols, uint32_t stack_id, struct frame room[STACK_MAX_DEPTH]) {
  uint32_t depth;
  const struct stack_entry *entries = symbols_stack_entries(symbols, stack_id, &depth);
  for (uint32_t i = 0; i < depth; i++) {
    room[i] = symbols_frame(symbols, entries[i].frame_id);
    room[i].line = entries[i].line;
  }
  return (struct stack){room, depth};
}

void symbols_trim(struct symbols *symbols) {
  buffer_free(&symbols->scratch);
  free(symbols->recent);
  symbols->recent = NULL;
}

void symbols_clear(struct symbols *symbols) {
  intern_clear(&symbols->frames);
  intern_clear(&symbols->stacks);
  symbols_trim(symbols);
}
