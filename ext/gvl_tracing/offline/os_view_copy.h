// Copies one input's OS threads view into a merged trace. Its slices are balanced, whatever the input's were.
//
// A slice is first only noted, and is written by os_view_copy_show. So those before a range of time cost no rows.
#pragma once

#include "formats/chrome/read/trace_reader.h"
#include "offline/id_pool.h"
#include "util/buffer.h"

// Gives the merged trace's id for one of the input's, or 0 if it has none.
typedef uint32_t id_lookup(void *context, uint32_t id);

// Its owner sets all but `lanes`. What it points to must outlive it.
struct os_view_copy {
  // The pool of pids and tids, since Perfetto misplaces names when a native id equals a tid. Only an OS thread
  // whose id is its process's pid stays so.
  struct id_pool *ids;
  id_lookup *new_pid, *new_tid;
  void *context;
  bool *titled;        // Whether any input's copy has written the view's title.
  struct buffer *rows; // Its `failed` also stands for the copy.
  struct map lanes;    // By the input's native id.
};

// Ends the OS thread's slice, and notes the next if one begins. `change->time` is on the merged clock.
void os_view_copy_take(struct os_view_copy *copy, const struct os_view_change *change);

// Writes the slices that are noted and not yet written, as beginning at `time`: one OS thread's, or all.
void os_view_copy_show(struct os_view_copy *copy, uint32_t os_thread_id, int64_t time);
void os_view_copy_show_all(struct os_view_copy *copy, int64_t time);

// Ends every slice at `time`, and forgets it. It may be repeated, and frees all that the copy has.
void os_view_copy_end(struct os_view_copy *copy, int64_t time);
