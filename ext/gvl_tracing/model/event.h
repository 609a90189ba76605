// What happened in one process, as everything after normalizing sees it. Live recording and the trace reader both make
// this stream; the timeline and every sink take it.
//
// A stream is one EVENT_BEGIN, any other events, and one EVENT_END. Time never decreases. All text is valid UTF-8.
// An event borrows all that it points to, for the length of the call that delivers it.
#pragma once

#include <stdint.h>

#include "model/enums.h"
#include "util/cycles.h"

enum { STACK_MAX_DEPTH = 256 };

struct frame {
  struct text method; // "Array#sort", "block in Order#total".
  struct text path;   // Empty for a method written in C.
  uint32_t line;      // 0 when unknown.
};

// Innermost first. Deeper stacks lose their outermost frames.
struct stack {
  const struct frame *frames;
  uint32_t depth;
};

// A collection's label is known only when its pause ends. Without a trigger there is no label.
struct gc_label {
  enum gc_trigger trigger;
  enum gc_major major;
};

struct state_change {
  enum state to;
  enum reason reason;
  struct gc_label ended_gc; // Describes the slice that this change ends.
};

struct span_change {
  uint64_t id;            // Unique in the process.
  struct text name;       // Replaces the span's name, unless it is empty in EVENT_SPAN_CLOSE.
  struct text attributes; // Packed (model/attributes.h); added to the span's.
  enum span_end end;      // EVENT_SPAN_CLOSE only.
};

struct mark {
  struct text name, attributes;
};

// What the holder was executing. Which time a sample explains depends on its kind:
//  - KIND_C_CALL: the thread's running time since its last sample in this hold and span. That is exact.
//  - KIND_GC: the thread's pauses since its last sample of this kind in this hold. That is exact too.
//  - the others: a share of the span's remaining time, in proportion to `interval`.
struct sample {
  enum kind kind;
  // YJIT notices an interrupt late, so the call had already returned: C frames on top of the stack, and the line of
  // the innermost Ruby frame, are at or after the real ones.
  bool late;
  int64_t interval; // Nanoseconds of holding that this sample stands for, in this hold or in earlier ones.
  int64_t stall;    // CPU nanoseconds, less GC, for which the thread did not check interrupts; 0 when unknown.
  struct stack stack;
};

enum event_type {
  EVENT_BEGIN,      // `tid` is the thread that asked for the recording, or 0.
  EVENT_STATE,      // `state`
  EVENT_NAME,       // `name`
  EVENT_RACTOR,     // `other_ractor`: whether the thread is outside the main Ractor, and so has another GVL.
  EVENT_OS_THREAD,  // `os_thread_id`: the OS thread that runs this thread from now on.
  EVENT_SPAN_OPEN,  // `span`: a new span, or a paused one again, inside the thread's innermost.
  EVENT_SPAN_CLOSE, // `span`
  EVENT_MARK,       // `mark`
  EVENT_SAMPLE,     // `sample`
  EVENT_LOSS,       // `lost`: this many events are missing from here on. No `tid`.
  EVENT_CHECKPOINT, // The sink's owner, `tid`, wants all up to now dealt with (REQUEST_CHECKPOINT).
  EVENT_END,        // `tid` is the thread that ended the recording, or 0.
};

struct event {
  enum event_type type;
  uint32_t tid;
  int64_t time; // Nanoseconds: on the monotonic clock when live, and from the origin when read from a file.
  union {
    struct state_change state;
    struct text name;
    bool other_ractor;
    uint32_t os_thread_id;
    struct span_change span;
    struct mark mark;
    struct sample sample;
    uint64_t lost;
  };
};

typedef void event_handler(void *context, const struct event *event);
