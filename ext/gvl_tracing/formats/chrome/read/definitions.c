#include "formats/chrome/read/definitions.h"

#include "model/symbols.h"

// An entry must cost no more here than in the writer's table, or a generation would hold fewer than the writer does.
enum { GENERATION_COST = 4 * 1024 * 1024, ENTRY_COST = 20 };

// Followed by both texts. Unaligned, so always copied.
struct head {
  uint32_t name_size, data_size;
};

static void clear_generation(struct generation *generation) {
  map_free(&generation->offsets);
  buffer_free(&generation->bytes);
  *generation = (struct generation){0};
}

bool definitions_add(struct definitions *definitions, const struct json_event *json) {
  struct definition_table *table = json->type == JSON_EVENT_FRAME ? &definitions->frames : &definitions->stacks;
  if (table->newer.cost >= GENERATION_COST) {
    clear_generation(&table->older);
    *table = (struct definition_table){.older = table->newer};
  }

  const struct json_event_details *details = json->details;
  struct generation *newer = &table->newer;
  buffer_append(&newer->bytes, &(struct head){(uint32_t)details->name.size, (uint32_t)details->data.size},
                sizeof(struct head));
  uintptr_t offset = newer->bytes.size; // After the head, so never 0, which a map cannot hold.
  buffer_append_text(&newer->bytes, details->name);
  buffer_append_text(&newer->bytes, details->data);
  newer->cost += ENTRY_COST + details->name.size + details->data.size;
  return !newer->bytes.failed && map_put(&newer->offsets, (uint64_t)details->id, (void *)offset);
}

static bool find(const struct definition_table *table, uint32_t id, struct text *name, struct text *data) {
  const struct generation *generation = &table->newer;
  uintptr_t offset = (uintptr_t)map_get(&generation->offsets, id);
  if (!offset) {
    generation = &table->older;
    offset = (uintptr_t)map_get(&generation->offsets, id);
  }
  if (!offset) return false;

  const char *texts = generation->bytes.bytes + offset;
  struct head head;
  memcpy(&head, texts - sizeof head, sizeof head);
  *name = (struct text){texts, head.name_size};
  *data = (struct text){texts + head.name_size, head.data_size};
  return true;
}

struct stack definitions_stack(const struct definitions *definitions, uint32_t id, struct frame room[STACK_MAX_DEPTH]) {
  struct text no_name, entries;
  if (!find(&definitions->stacks, id, &no_name, &entries)) return (struct stack){0};

  uint32_t depth = (uint32_t)(entries.size / sizeof(struct stack_entry));
  for (uint32_t i = 0; i < depth; i++) {
    struct stack_entry entry;
    memcpy(&entry, entries.bytes + i * sizeof entry, sizeof entry);
    room[i] = (struct frame){.line = entry.line};
    if (!find(&definitions->frames, entry.frame_id, &room[i].method, &room[i].path)) return (struct stack){0};
  }
  return (struct stack){room, depth};
}

void definitions_clear(struct definitions *definitions) {
  clear_generation(&definitions->frames.newer);
  clear_generation(&definitions->frames.older);
  clear_generation(&definitions->stacks.newer);
  clear_generation(&definitions->stacks.older);
}
