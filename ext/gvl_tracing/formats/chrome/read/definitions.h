// One process's frames and stacks, by their ids in the file.
//
// A writer forgets its definitions when they fill 4 MiB, and defines them anew under later ids. So a reader needs only
// the latest 4 MiB of each. It keeps two generations of that size, and drops the older when the newer is full.
#pragma once

#include "formats/chrome/read/json_event.h"
#include "util/map.h"

struct generation {
  struct map offsets;
  struct buffer bytes;
  size_t cost;
};

struct definition_table {
  struct generation newer, older;
};

// All zeroes is empty.
struct definitions {
  struct definition_table frames, stacks;
};

// Takes a JSON_EVENT_FRAME or a JSON_EVENT_STACK. Returns false when out of memory.
bool definitions_add(struct definitions *definitions, const struct json_event *json);

// Valid until the next definitions_add. Empty when the stack, or one of its frames, is not defined.
struct stack definitions_stack(const struct definitions *definitions, uint32_t id, struct frame room[STACK_MAX_DEPTH]);

// The definitions are then empty.
void definitions_clear(struct definitions *definitions);
