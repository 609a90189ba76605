// Copies one input's OS threads view into a merged trace. Its slices are balanced, whatever the input's were.
//
// A slice is first only noted, and is written by os_view_copy_show. So those before a range of time are left out.
#pragma once

#include "model/event.h"
#include "util/map.h"

// Its owner sets the functions and their context, and zeroes the rest.
struct os_view_copy {
  uint32_t (*claim_id)(void *context, uint32_t os_thread_id); // The merged trace's id for an OS thread. Asked once.
  uint32_t (*known_tid)(void *context, uint32_t tid);         // The merged trace's tid for a thread, or 0.
  void (*write)(void *context, const struct os_view_change *change);
  void *context;
  bool failed;      // It has run out of memory.
  struct map lanes; // By the input's id for the OS thread.
};

// Ends the OS thread's slice, and notes the next if one begins. `change->time` is on the merged clock.
void os_view_copy_take(struct os_view_copy *copy, const struct os_view_change *change);

// Writes the slices that are noted and not yet written, as beginning at `time`: one OS thread's, or all.
void os_view_copy_show(struct os_view_copy *copy, uint32_t os_thread_id, int64_t time);
void os_view_copy_show_all(struct os_view_copy *copy, int64_t time);

// Ends every slice at `time`, and forgets it. It may be repeated, and frees all that the copy has.
void os_view_copy_end(struct os_view_copy *copy, int64_t time);
