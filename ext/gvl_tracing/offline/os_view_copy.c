#include "offline/os_view_copy.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

// Beyond this many OS threads in one input, further ones are left out, so that memory stays bounded.
enum { MAX_LANES = 100000, MAX_TID_DIGITS = 9 };

struct os_lane {
  uint32_t new_id; // 0 until its first slice is written.
  enum { SLICE_NONE, SLICE_NOTED, SLICE_WRITTEN } slice;
  struct text name;
};

static void end_slice(struct os_view_copy *copy, struct os_lane *lane, int64_t time) {
  if (lane->slice == SLICE_WRITTEN) copy->write(copy->context, &(struct os_view_change){time, lane->new_id});
  lane->slice = SLICE_NONE;
  text_free(&lane->name);
}

// Takes the tid off a name such as "worker [7]", and returns it. Returns 0 for any other name.
static uint32_t take_tid(struct text *name) {
  if (!name->size || name->bytes[name->size - 1] != ']') return 0;

  size_t at = name->size - 1;
  uint32_t tid = 0, scale = 1;
  for (int digits = 0; digits < MAX_TID_DIGITS && at && name->bytes[at - 1] >= '0' && name->bytes[at - 1] <= '9';
       digits++) {
    tid += scale * (uint32_t)(name->bytes[--at] - '0');
    scale *= 10;
  }
  if (!at || name->bytes[at - 1] != '[') return 0;
  name->size = at - 1;
  return tid;
}

static void begin_slice(struct os_view_copy *copy, const struct os_lane *lane, int64_t time) {
  struct text label = lane->name;
  uint32_t tid = take_tid(&label), new_tid = tid ? copy->known_tid(copy->context, tid) : 0;
  struct buffer name = {0};
  buffer_append_text(&name, new_tid ? label : lane->name);
  char suffix[sizeof "[4294967295]"];
  if (new_tid) buffer_append(&name, suffix, (size_t)snprintf(suffix, sizeof suffix, "[%" PRIu32 "]", new_tid));

  copy->write(copy->context, &(struct os_view_change){time, lane->new_id, true, buffer_text(&name)});
  copy->failed |= name.failed;
  buffer_free(&name);
}

void os_view_copy_take(struct os_view_copy *copy, const struct os_view_change *change) {
  struct os_lane *lane = map_get(&copy->lanes, change->os_thread_id);
  if (lane) end_slice(copy, lane, change->time);
  if (!change->begins || (!lane && copy->lanes.count == MAX_LANES)) return;

  if (!lane) {
    lane = calloc(1, sizeof *lane);
    if (!lane || !map_put(&copy->lanes, change->os_thread_id, lane)) {
      free(lane);
      copy->failed = true;
      return;
    }
  }
  lane->slice = SLICE_NOTED;
  text_assign(&lane->name, change->name);
}

void os_view_copy_show(struct os_view_copy *copy, uint32_t os_thread_id, int64_t time) {
  struct os_lane *lane = map_get(&copy->lanes, os_thread_id);
  if (!lane || lane->slice != SLICE_NOTED) return;

  if (!lane->new_id) lane->new_id = copy->claim_id(copy->context, os_thread_id);
  begin_slice(copy, lane, time);
  lane->slice = SLICE_WRITTEN;
}

void os_view_copy_show_all(struct os_view_copy *copy, int64_t time) {
  for (size_t i = 0; i < copy->lanes.capacity; i++) {
    const struct map_entry *entry = &copy->lanes.entries[i];
    if (entry->value) os_view_copy_show(copy, (uint32_t)entry->key, time);
  }
}

void os_view_copy_end(struct os_view_copy *copy, int64_t time) {
  for (size_t i = 0; i < copy->lanes.capacity; i++) {
    struct os_lane *lane = copy->lanes.entries[i].value;
    if (lane) end_slice(copy, lane, time);
    free(lane);
  }
  map_free(&copy->lanes);
  copy->lanes = (struct map){0};
}
