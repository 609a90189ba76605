// Turns the records that carry text into events, and keeps the frame definitions that samples refer to.
// A definition of frame 1 discards all others, so the producer bounds their bytes by starting its ids again.
// All zeroes is a fresh decoder. It belongs to the drain thread.
#pragma once

#include "record/record.h"
#include "util/cgroup.h"

// Turns the snapshot of a RECORD_NATIVE into a sample, which stays valid until the next call. False if it makes none.
typedef bool snapshot_unwinder(uint64_t number, struct native_sample *sample);

struct payloads {
  snapshot_unwinder *unwind;      // For the owner to set, if such records can come.
  struct frame frames[FRAME_IDS]; // By id. One with a serial is defined, and owns one allocation, at `method`.
  uint32_t frame_limit;           // No id from here on is defined.
  uint32_t last_serial;
  struct throttle_watch throttling;
  struct frame stack[STACK_MAX_DEPTH];
  char bytes[RECORD_MAX_PAYLOAD];
};

// Sets the event's type and content, which stay valid until the next call. Returns false when the record makes no
// event.
bool payloads_decode(struct payloads *payloads, const struct ring *ring, const struct ring_entry *entry,
                     struct event *event);

// The decoder is then fresh again.
void payloads_free(struct payloads *payloads);

// The frame that tops a blocked sample's stack. `call` is from os_thread_blocking_call.
struct frame frame_of_system_call(int call);
