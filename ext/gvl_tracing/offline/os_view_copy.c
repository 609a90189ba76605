#include "offline/os_view_copy.h"

#include <inttypes.h>
#include <stdlib.h>

#include "formats/chrome/write/chrome_os_view.h"

// Beyond this many OS threads in one input, further ones are left out, so that memory stays bounded.
enum { MAX_LANES = 100000, MAX_TID_DIGITS = 9 };

struct os_lane {
  uint32_t new_id; // 0 until its first row.
  enum { SLICE_NONE, SLICE_NOTED, SLICE_WRITTEN } slice;
  struct text name;
};

static void open_row(struct os_view_copy *copy, char phase, const struct os_lane *lane, int64_t time) {
  struct fixed_string start, moment;
  fixed_string_format(&start, "{\"ph\":\"%c\",\"pid\":0,\"tid\":%" PRIu32, phase, lane->new_id);
  fixed_string_format(&moment, ",\"ts\":%" PRId64 ".%03d", time / MICROSECOND, (int)(time % MICROSECOND));
  buffer_append(copy->rows, start.bytes, start.size);
  buffer_append(copy->rows, moment.bytes, moment.size);
}

static void end_slice(struct os_view_copy *copy, struct os_lane *lane, int64_t time) {
  if (lane->slice == SLICE_WRITTEN) {
    open_row(copy, 'E', lane, time);
    buffer_append_text(copy->rows, TEXT(ROW_END));
  }
  lane->slice = SLICE_NONE;
  text_free(&lane->name);
  lane->name = (struct text){0};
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

static void write_name(struct os_view_copy *copy, struct text name) {
  struct text label = name;
  uint32_t tid = take_tid(&label), new_tid = tid ? copy->new_tid(copy->context, tid) : 0;
  if (!new_tid) {
    json_text_append_string(copy->rows, name);
    return;
  }
  struct fixed_string suffix;
  fixed_string_format(&suffix, "[%" PRIu32 "]", new_tid);
  struct buffer renamed = {0};
  buffer_append_text(&renamed, label);
  buffer_append(&renamed, suffix.bytes, suffix.size);
  json_text_append_string(copy->rows, buffer_text(&renamed));
  copy->rows->failed |= renamed.failed;
  buffer_free(&renamed);
}

void os_view_copy_take(struct os_view_copy *copy, const struct os_view_change *change) {
  struct os_lane *lane = map_get(&copy->lanes, change->os_thread_id);
  if (lane) end_slice(copy, lane, change->time);
  if (!change->begins || (!lane && copy->lanes.count == MAX_LANES)) return;

  if (!lane) {
    lane = calloc(1, sizeof *lane);
    if (!lane || !map_put(&copy->lanes, change->os_thread_id, lane)) {
      free(lane);
      copy->rows->failed = true;
      return;
    }
  }
  lane->slice = SLICE_NOTED;
  text_assign(&lane->name, change->name);
}

void os_view_copy_show(struct os_view_copy *copy, uint32_t os_thread_id, int64_t time) {
  struct os_lane *lane = map_get(&copy->lanes, os_thread_id);
  if (!lane || lane->slice != SLICE_NOTED) return;

  if (!*copy->titled) os_view_write_title(&(struct chrome_rows){.out = copy->rows});
  *copy->titled = true;
  if (!lane->new_id) lane->new_id = copy->new_pid(copy->context, os_thread_id);
  if (!lane->new_id) lane->new_id = id_pool_claim(copy->ids, os_thread_id);

  open_row(copy, 'B', lane, time);
  buffer_append_text(copy->rows, TEXT(",\"name\":"));
  write_name(copy, lane->name);
  buffer_append_text(copy->rows, TEXT(ROW_END));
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
