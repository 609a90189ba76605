// Copies one input's OS threads view into a merged trace. Its slices are balanced, whatever the input's were.
//
// A slice is first only noted, and is written by os_view_copy_show. So those before a range of time cost no rows.
#pragma once

#include "core/buffer.h"
#include "formats/merger/id_pool.h"
#include "formats/trace_reader.h"

// What the copies of all inputs share. All zeroes is unused. Its owner frees `native_ids`.
struct merged_os_view {
  struct id_pool native_ids;
  bool titled;
};

// Zeroed but for the first two, which must outlive it.
struct os_view_copy {
  struct merged_os_view *merged;
  struct buffer *rows; // Its `failed` also stands for the copy.
  struct map lanes;    // By the input's native id.
};

// Gives the merged trace's tid for one of the input's, or 0 if that is not known.
typedef uint32_t tid_lookup(void *context, uint32_t tid);

// Ends the native thread's slice, and notes the next if one begins. `change->time` is on the merged clock.
void os_view_copy_take(struct os_view_copy *copy, const struct os_view_change *change);

// Writes the slices that are noted and not yet written, as beginning at `time`: one native thread's, or all.
void os_view_copy_show(struct os_view_copy *copy, uint32_t native_id, int64_t time, tid_lookup *lookup, void *context);
void os_view_copy_show_all(struct os_view_copy *copy, int64_t time, tid_lookup *lookup, void *context);

// Ends every slice at `time`, and forgets it. It may be repeated, and frees all that the copy has.
void os_view_copy_end(struct os_view_copy *copy, int64_t time);
