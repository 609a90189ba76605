// What happened in one process, as everything downstream of the normalizer sees it. Live recording and the trace
// reader both make this stream; the timeline and every sink take it.
//
// A stream is one EVENT_BEGIN, any other events, and one EVENT_END. Time never decreases. All text is valid UTF-8.
// An event borrows all that it points to, for the length of the call that delivers it.
#pragma once

#include <stdint.h>

#include "model/enums.h"
#include "util/buffer.h"
#include "util/cycles.h"

enum { STACK_MAX_DEPTH = 256 };

struct frame {
  struct text method; // "Array#sort", "block in Order#total".
  struct text path;   // Empty for a method written in C.
  uint32_t line;      // 0 when unknown.
  uint32_t serial;    // Only to save time: a stream's frames with one serial have the same texts. 0 stands for none.
};

// Innermost first.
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

// The name of the last mark of a trace that ended to leave the disk its reserve.
#define DISK_FULL_MARK TEXT("trace ended: the disk is nearly full")

// The paths of frames that are no Ruby method. The kernel's is the innermost of a KIND_BLOCKED sample, where its method
// is the system call or else "blocked". It is the only one of a KIND_DESCHEDULED sample, as "descheduled" or THROTTLED.
#define KERNEL_PATH TEXT("<kernel>")
#define THROTTLED TEXT("throttled")
#define OMITTED_PATH TEXT("<omitted>") // Stands for the frames that a deep stack has lost there.
#define OMITTED_METHOD TEXT("(frames omitted)")
#define LATE_PATH TEXT("<late>") // Only in a summary, on top of a late sample's stack.
#define LATE_METHOD TEXT("(at or before this point)")

// A fiber that runs for this long under a scheduler, without a switch, blocks the event loop.
#define LONG_FOR_A_FIBER (20 * MILLISECOND)

// What the holder was executing. Which time a sample explains:
//  - KIND_GC: the thread's pauses since its last sample of this kind in this hold. That is exact.
//  - KIND_C_CALL: the thread's running time since its last sample in this hold and span. That is exact too.
//  - a `partial` one: `interval` out of the time that a KIND_C_CALL would explain. It comes before any other sample of
//    the same moment.
//  - the others: a share of the span's remaining time, in proportion to `interval`.
struct sample {
  enum kind kind;
  bool late; // A JIT noticed the request some time after a C call had returned, so the stack may be later code's.
  int64_t interval; // Nanoseconds of holding that this sample stands for, in this hold or in earlier ones.
  int64_t stall;    // Nanoseconds of computing, or of being blocked, without a check for interrupts; 0 when unknown.
  struct stack stack;
  bool partial;
  bool blocks_event_loop; // See LONG_FOR_A_FIBER.
};

// The path of native code that has no file, such as a JIT's.
#define ANONYMOUS_PATH TEXT("<anonymous>")

// Where in native code the holder was. It belongs to the thread's next sample of the same stall, or of GC.
// A frame here is an address: `path` is its library, `method` that library's build id, and `line` the address in the
// library's file. A caller's is the last byte of its call.
struct native_sample {
  enum kind kind; // KIND_C_CALL, KIND_BLOCKED or KIND_GC.
  enum native_role role;
  int64_t stall;      // As in struct sample, so far.
  struct stack stack; // For NATIVE_BRANCHES, newest first: each one's target, and then its source.
};

// A wait lasts for the thread's present slice of STATE_WAITING.
struct lock_change {
  enum lock_action action;
  enum lock_kind kind;  // LOCK_NONE in a release.
  uint64_t id;          // Unique among the locks and pools that are in use at one time.
  struct text name;     // In a wait or a lease: a pool's name, or the line on which a lock was first waited for.
  struct text location; // "PATH:LINE", or empty.
  uint32_t size;        // With `name`: how many connections a pool may have.
  int64_t used;         // In a return: nanoseconds for which the connection was in use; negative if unknown.
};

// clang-format off

// Every type of event: X(constant, name, fields). The table makes the enum, `event_descriptions` and the compact
// encoding. No switch over the types has a `default`, so the compiler lists what else a new type needs.
// A type that is about one thread goes before EVENT_LOSS.
#define EVENT_TABLE(X) \
  X(EVENT_BEGIN, "begin", NO_FIELDS)                /* `tid` is the thread that asked for the recording, or 0. */ \
  X(EVENT_STATE, "state", STATE_FIELDS) \
  X(EVENT_NAME, "name", NAME_FIELDS) \
  X(EVENT_RACTOR, "ractor", RACTOR_FIELDS)          /* A thread outside the main Ractor has another GVL. */ \
  X(EVENT_OS_THREAD, "os_thread", OS_THREAD_FIELDS) /* The OS thread that runs this thread from now on. */ \
  X(EVENT_SPAN_OPEN, "span_open", SPAN_FIELDS)      /* A new or a paused span, inside the thread's innermost. */ \
  X(EVENT_SPAN_CLOSE, "span_close", SPAN_CLOSE_FIELDS) \
  X(EVENT_MARK, "mark", MARK_FIELDS) \
  X(EVENT_SAMPLE, "sample", SAMPLE_FIELDS) \
  X(EVENT_LOCK, "lock", LOCK_FIELDS) \
  X(EVENT_NATIVE, "native", NATIVE_FIELDS) \
  X(EVENT_LOSS, "loss", LOSS_FIELDS)                /* This many events are missing from here on. No `tid`. */ \
  X(EVENT_CHECKPOINT, "checkpoint", NO_FIELDS)      /* The sink's owner, `tid`, sent REQUEST_CHECKPOINT. */ \
  X(EVENT_END, "end", NO_FIELDS)                    /* `tid` is the thread that ended the recording, or 0. */

// The fields of each type: F(name, member of struct event, field type), or E(name, member, enum, its count).
#define NO_FIELDS(F, E)
#define STATE_FIELDS(F, E) \
  E("state", state.to, state, STATE_COUNT) \
  E("reason", state.reason, reason, REASON_COUNT) \
  E("gc_by", state.ended_gc.trigger, gc_trigger, GC_TRIGGER_COUNT) \
  E("major_by", state.ended_gc.major, gc_major, GC_MAJOR_COUNT)
#define NAME_FIELDS(F, E) F("name", name, FIELD_TEXT)
#define RACTOR_FIELDS(F, E) F("other_ractor", other_ractor, FIELD_BOOL)
#define OS_THREAD_FIELDS(F, E) F("os_thread_id", os_thread_id, FIELD_UINT32)
#define SPAN_FIELDS(F, E) \
  F("id", span.id, FIELD_UINT64) \
  F("name", span.name, FIELD_TEXT) \
  F("attributes", span.attributes, FIELD_ATTRIBUTES)
#define SPAN_CLOSE_FIELDS(F, E) SPAN_FIELDS(F, E) E("end", span.end, span_end, SPAN_END_COUNT)
#define MARK_FIELDS(F, E) \
  F("name", mark.name, FIELD_TEXT) \
  F("attributes", mark.attributes, FIELD_ATTRIBUTES)
#define SAMPLE_FIELDS(F, E) \
  E("kind", sample.kind, kind, KIND_COUNT) \
  F("late", sample.late, FIELD_BOOL) \
  F("partial", sample.partial, FIELD_BOOL) \
  F("blocks_event_loop", sample.blocks_event_loop, FIELD_BOOL) \
  F("interval", sample.interval, FIELD_INT64) \
  F("stall", sample.stall, FIELD_INT64) \
  F("stack", sample.stack, FIELD_STACK)
#define LOCK_FIELDS(F, E) \
  E("action", lock.action, lock_action, LOCK_ACTION_COUNT) \
  E("kind", lock.kind, lock_kind, LOCK_KIND_COUNT) \
  F("id", lock.id, FIELD_UINT64) \
  F("name", lock.name, FIELD_TEXT) \
  F("location", lock.location, FIELD_TEXT) \
  F("size", lock.size, FIELD_UINT32) \
  F("used", lock.used, FIELD_INT64)
#define NATIVE_FIELDS(F, E) \
  E("kind", native.kind, kind, KIND_COUNT) \
  E("role", native.role, native_role, NATIVE_ROLE_COUNT) \
  F("stall", native.stall, FIELD_INT64) \
  F("stack", native.stack, FIELD_STACK)
#define LOSS_FIELDS(F, E) F("lost", lost, FIELD_UINT64)

#define EVENT_AS_CONSTANT(constant, name, fields) constant,
enum event_type { EVENT_TABLE(EVENT_AS_CONSTANT) };
enum { EVENT_TYPE_COUNT = EVENT_END + 1 }; // Outside the enum, so that switches need no case for it.

// clang-format on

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
    struct lock_change lock;
    struct native_sample native;
    uint64_t lost;
  };
};

typedef void event_handler(void *context, const struct event *event);

// The other events are about the whole stream, and their `tid` may be 0.
static inline bool event_is_about_a_thread(const struct event *event) {
  return event->type != EVENT_BEGIN && event->type < EVENT_LOSS;
}

// A change in one OS thread's lane of the OS threads view, which is part of a file but of no process's stream.
struct os_view_change {
  int64_t time;
  uint32_t os_thread_id;
  bool begins; // Otherwise the lane's slice ends.
  struct text name;
};

enum field_type {
  FIELD_BOOL,
  FIELD_UINT32,
  FIELD_UINT64,
  FIELD_INT64,
  FIELD_ENUM,       // An unsigned int, which is an index into the field's `enum_names`.
  FIELD_TEXT,       // A struct text.
  FIELD_ATTRIBUTES, // A struct text of packed attributes (model/attributes.h).
  FIELD_STACK,      // A struct stack.
};

struct event_field {
  const char *name;
  enum field_type type;
  size_t offset; // In struct event.
  const struct text *enum_names;
};

// EVENT_TABLE as data, for code that treats all types alike. `type`, `tid` and `time` are not among the fields.
struct event_description {
  const char *name;
  const struct event_field *fields; // Ends with one whose name is NULL.
};

extern const struct event_description event_descriptions[EVENT_TYPE_COUNT];

static inline const void *event_field_value(const struct event *event, const struct event_field *field) {
  return (const char *)event + field->offset;
}

struct symbols;

// Appends a compact copy, of about 6 bytes for a change of state, and adds its stack to `symbols`. The nearer
// `base_time` lies before the event, the shorter the copy. Returns false without memory.
bool event_encode(struct buffer *out, const struct event *event, int64_t base_time, struct symbols *symbols);

// Reads what event_encode wrote at `at`, and returns its end. The event points into those bytes, `symbols` and `room`.
const char *event_decode(const char *at, struct event *event, int64_t base_time, const struct symbols *symbols,
                         struct frame room[STACK_MAX_DEPTH]);
