// Turns CRuby's raw records into true events. Each Ruby omits some records and repeats others:
//
//   Ruby   Records                                       Truth
//   3.2    SUSPENDED twice                               one release
//   3.2    another's RESUMED, then the holder's READY    the holder was preempted, or passed, at that RESUMED
//   3.2    READY, RESUMED from the holder                Thread.pass with no taker: it kept running
//   3.2    a first RESUMED, of no known Ractor           a hand-over only if the thread proves to be the main Ractor's
//   3.3+   SUSPENDED, then at once its own READY         preempted: it never stopped wanting the GVL
//   3.3+   SUSPENDED with no READY after it              the wait was already over: it kept running
//
// Most of these need the records that follow, so the normalizer looks ahead in the ring, and may ask to see a record
// again later. After NORMALIZER_MAX_WAIT, it takes the record literally.
//
// A normalizer belongs to the drain thread.
#pragma once

#include "model/timeline.h"
#include "record/payloads.h"
#include "util/cycles.h"

#define NORMALIZER_MAX_WAIT (20 * MILLISECOND)

struct thread_slot {
  uint32_t tid;
  bool ended;
  bool own;            // See RECORD_OWN.
  struct track *track; // NULL before the thread's first event and after its last.
  int64_t ticked_at;   // The last RECORD_TICK of the current hold, or 0.
  uint64_t named_at;   // The stamp of its newest RECORD_NAME.
};

struct normalizer {
  bool silent_preemption; // Whether a preempted thread sends no SUSPENDED.
  bool may_wait;          // Whether normalize may ask for more time. The caller sets it.
  event_handler *handler;
  void *context;
  struct cycle_scale scale; // The caller keeps it up to date.
  struct timeline timeline; // All that has been passed on so far.
  struct payloads payloads;
  const struct thread_slot *holder_slot; // Of the last thread to take the main GVL.
  struct {
    uint32_t position;
    int64_t seen_at;
  } release; // The last SUSPENDED of the main Ractor that could have been undecided.
  struct thread_slot slots[THREAD_SLOTS];
};

// Returns NULL when out of memory. Records stamped before this call are ignored.
struct normalizer *normalizer_new(bool silent_preemption, event_handler *handler, void *context);
void normalizer_free(struct normalizer *normalizer);

// Passes the entry's events to the handler. `ahead` stands just after the entry. Returns false, having passed on
// nothing that would be repeated, when the meaning depends on records that have not come yet.
bool normalize(struct normalizer *normalizer, const struct ring_entry *entry, const struct ring_cursor *ahead);

// Records were dropped after the last one normalized.
void normalize_loss(struct normalizer *normalizer, uint64_t count);

// Normalizes a RECORD_STARTED, RECORD_NAME or RECORD_EXITED that was saved from a gap, and leaves the state unknown.
void normalize_overflow(struct normalizer *normalizer, const struct ring_entry *entry, const struct ring_cursor *ahead);
