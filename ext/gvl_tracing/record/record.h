// What the hooks put in the ring: CRuby's raw events, before normalizing. A record fills one cell's header and stamp,
// and some types add a payload.
#pragma once

#include "model/event.h"
#include "record/ring.h"

enum {
  THREAD_SLOTS = 1 << 16,         // Threads that can be alive at once.
  FRAME_IDS = 1 << 15,            // Frames that can be defined at once.
  RECORD_MAX_PAYLOAD = 16 * 1024, // Bytes.
};

enum record_type {
  RECORD_STARTED = 1,
  RECORD_READY,
  RECORD_RESUMED,
  RECORD_SUSPENDED, // Detail: an enum reason, and SUSPENDED_IN_VM.
  RECORD_EXITED,
  RECORD_GUESS,       // A thread that was there before the recording. Detail: the enum state that Ruby reports.
  RECORD_OWN,         // The thread is the gem's, so its waiting for the GVL is no contention.
  RECORD_OS_THREAD,   // Payload: the uint32_t id of the OS thread.
  RECORD_NAME,        // Payload: the name.
  RECORD_FRAME,       // Defines or redefines a frame. Payload: a struct named_payload; the rest is the path.
  RECORD_SPAN_OPEN,   // Payload: a struct named_payload; the rest is attributes.
  RECORD_SPAN_CLOSE,  // Payload as for RECORD_SPAN_OPEN. Detail: an enum span_end.
  RECORD_MARK,        // Payload as for RECORD_SPAN_OPEN.
  RECORD_LOCK,        // Detail: see lock_detail. Payload: a struct lock_payload.
  RECORD_DESCHEDULED, // Payload: the int64_t nanoseconds for which the holder has had no CPU.
  RECORD_BLOCKED,     // Payload: a struct blocked_payload.
  RECORD_NATIVE,      // Payload: the uint64_t number of a snapshot that the recorder's host keeps.

  // From here on, the thread itself makes the record while it holds the GVL, which is proof that it does.
  RECORD_HOLDING,
  RECORD_TICK, // It has handled a tick of the scheduler's timer, and may be preempted next.
  RECORD_GC_ENTER,
  RECORD_GC_EXIT, // Detail: see gc_label_detail.
  RECORD_SAMPLE,  // Detail: an enum kind, and the SAMPLE_ flags. Payload: a struct sample_payload.
};

enum {
  DETAIL_ENUM = 0x0F,
  SUSPENDED_IN_VM = 0x10, // Not for a native call: the VM may yet keep the thread running, or be preempting it.
  SAMPLE_IS_LATE = 0x10,
  SAMPLE_IS_PARTIAL = 0x20,
  SAMPLE_BLOCKS_EVENT_LOOP = 0x40,
};

// Which GVL a thread uses. A hook can tell only when it runs on that thread, or on its creator.
enum ractor_kind { RACTOR_UNKNOWN, RACTOR_MAIN, RACTOR_OTHER };

struct record {
  uint32_t tid;
  uint16_t slot; // Unique among living threads, so a new tid in a slot means that the last one has ended.
  uint8_t detail;
  enum record_type type;
  enum ractor_kind ractor_kind;
};

// Followed by the name, and then the rest.
struct named_payload {
  uint64_t id, name_size;
};

// Followed by a struct stack_entry for each frame.
struct sample_payload {
  int64_t interval, stall;
};

// Time for which the holder was blocked in a system call, in code that is not known.
struct blocked_payload {
  int64_t time, call;
};

// Followed by the name, and then the location.
struct lock_payload {
  uint64_t id;
  int64_t used;
  uint32_t size, name_size;
};

static inline uint8_t lock_detail(enum lock_action action, enum lock_kind kind) {
  return (uint8_t)(action | kind << 4);
}

static inline uint64_t record_header(struct record record) {
  return record.tid | (uint64_t)record.slot << 32 | (uint64_t)record.detail << 48 | (uint64_t)record.type << 56 |
         (uint64_t)record.ractor_kind << 61;
}

static inline struct record record_of(uint64_t header) {
  return (struct record){(uint32_t)header, (uint16_t)(header >> 32), (uint8_t)(header >> 48),
                         (enum record_type)(header >> 56 & 0x1F), (enum ractor_kind)(header >> 61 & 3)};
}

static inline bool record_proves_holding(enum record_type type) { return type >= RECORD_HOLDING; }

static inline uint8_t gc_label_detail(struct gc_label label) { return (uint8_t)(label.trigger | label.major << 4); }

static inline struct gc_label gc_label_of(uint8_t detail) {
  return (struct gc_label){(enum gc_trigger)(detail & DETAIL_ENUM), (enum gc_major)(detail >> 4)};
}
