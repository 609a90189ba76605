// The enums that events carry, each in one table with the names that traces use for its values. A name that has been
// released is part of the file format: add names, never change them.
//
// The first entry of each table is 0, and stands for "none".
#pragma once

#include "util/inlining.h"
#include "util/text.h"

// clang-format off

// What a thread is doing. ABSENT is before its first event and after the trace's end; it is never written.
#define STATE_TABLE(X) \
  X(STATE_ABSENT, "") \
  X(STATE_UNKNOWN, "unknown") \
  X(STATE_STARTED, "started") \
  X(STATE_WANTS_GVL, "wants_gvl") \
  X(STATE_RUNNING, "running") \
  X(STATE_GC, "gc") \
  X(STATE_WAITING, "waiting") \
  X(STATE_SLEEPING, "sleeping") \
  X(STATE_DIED, "died")

// Why a thread let go of the GVL.
#define REASON_TABLE(X) \
  X(REASON_NONE, "") \
  X(REASON_SLEEP, "sleep") \
  X(REASON_MUTEX, "mutex") \
  X(REASON_QUEUE, "queue") \
  X(REASON_CONDITION, "condition") \
  X(REASON_JOIN, "join") \
  X(REASON_IO, "io") \
  X(REASON_PROCESS, "process") \
  X(REASON_RACTOR, "ractor") \
  X(REASON_C_CALL, "c_call") \
  X(REASON_PREEMPTED, "preempted") \
  X(REASON_PASSED, "passed")

// What set a collection off: the `gc_by` of GC.latest_gc_info.
#define GC_TRIGGER_TABLE(X) \
  X(GC_TRIGGER_NONE, "") \
  X(GC_TRIGGER_NEWOBJ, "newobj") \
  X(GC_TRIGGER_MALLOC, "malloc") \
  X(GC_TRIGGER_METHOD, "method") \
  X(GC_TRIGGER_CAPI, "capi") \
  X(GC_TRIGGER_STRESS, "stress") \
  X(GC_TRIGGER_OTHER, "other")

// Why a collection was major: the `major_by` of GC.latest_gc_info. NONE is a minor one.
#define GC_MAJOR_TABLE(X) \
  X(GC_MAJOR_NONE, "") \
  X(GC_MAJOR_NOFREE, "nofree") \
  X(GC_MAJOR_OLDGEN, "oldgen") \
  X(GC_MAJOR_SHADY, "shady") \
  X(GC_MAJOR_FORCE, "force") \
  X(GC_MAJOR_OLDMALLOC, "oldmalloc") \
  X(GC_MAJOR_OTHER, "other")

// What sort of code held the GVL.
#define KIND_TABLE(X) \
  X(KIND_UNKNOWN, "unknown") \
  X(KIND_RUBY, "ruby") \
  X(KIND_C_CALL, "c_call") \
  X(KIND_GC, "gc") \
  X(KIND_BLOCKED, "blocked") \
  X(KIND_DESCHEDULED, "descheduled")

// What a native sample is. A C method that checks for interrupts never stalls, so its stacks are taken NEARBY: between
// two Ruby samples that both found a C method. Other code may have run meanwhile. An ANCHOR is taken inside the second
// sample, so it shows which native function the method is, and thereby which of them are really its own.
#define NATIVE_ROLE_TABLE(X) \
  X(NATIVE_NO_ROLE, "") \
  X(NATIVE_STACK, "stack") \
  X(NATIVE_BRANCHES, "branches") \
  X(NATIVE_NEARBY, "nearby") \
  X(NATIVE_ANCHOR, "anchor")

// How a span left its thread. A PAUSED span may open again under the same id; a CUT one never finished.
#define SPAN_END_TABLE(X) \
  X(SPAN_RETURNED, "") \
  X(SPAN_RAISED, "raised") \
  X(SPAN_PAUSED, "paused") \
  X(SPAN_CUT, "cut")

// What a thread did with a lock or a pool. It RELEASES a lock only as far as that wakes another thread.
#define LOCK_ACTION_TABLE(X) \
  X(LOCK_NO_ACTION, "") \
  X(LOCK_WAITS, "wait") \
  X(LOCK_RELEASES, "release") \
  X(LOCK_LEASES, "lease") \
  X(LOCK_RETURNS, "return")

// What is waited for. Only summaries have the last two: a server's worker threads, and a fiber scheduler's thread.
#define LOCK_KIND_TABLE(X) \
  X(LOCK_NONE, "") \
  X(LOCK_MUTEX, "mutex") \
  X(LOCK_MONITOR, "monitor") \
  X(LOCK_REQUIRE, "require") \
  X(LOCK_POOL, "pool") \
  X(LOCK_THREADS, "threads") \
  X(LOCK_EVENT_LOOP, "event_loop")

// Where a span's time went.
#define PART_TABLE(X) \
  X(PART_OTHER, "other") \
  X(PART_QUEUE, "queue") \
  X(PART_RUNNING, "running") \
  X(PART_GC, "gc") \
  X(PART_GVL, "gvl") \
  X(PART_LOCK, "lock") \
  X(PART_POOL, "pool") \
  X(PART_IO, "io") \
  X(PART_SLEEP, "sleep")

// What was wrong with a request's X-Request-Start header: the attribute `queue_problem` of its span.
#define STAMP_PROBLEM_TABLE(X) \
  X(STAMP_FINE, "") \
  X(STAMP_MALFORMED, "malformed") \
  X(STAMP_AHEAD, "in the future") \
  X(STAMP_TOO_OLD, "over an hour old")

#define ENUM_AS_CONSTANT(constant, name) constant,
enum state { STATE_TABLE(ENUM_AS_CONSTANT) STATE_COUNT };
enum reason { REASON_TABLE(ENUM_AS_CONSTANT) REASON_COUNT };
enum gc_trigger { GC_TRIGGER_TABLE(ENUM_AS_CONSTANT) GC_TRIGGER_COUNT };
enum gc_major { GC_MAJOR_TABLE(ENUM_AS_CONSTANT) GC_MAJOR_COUNT };
enum kind { KIND_TABLE(ENUM_AS_CONSTANT) KIND_COUNT };
enum native_role { NATIVE_ROLE_TABLE(ENUM_AS_CONSTANT) NATIVE_ROLE_COUNT };
enum span_end { SPAN_END_TABLE(ENUM_AS_CONSTANT) SPAN_END_COUNT };
enum lock_action { LOCK_ACTION_TABLE(ENUM_AS_CONSTANT) LOCK_ACTION_COUNT };
enum lock_kind { LOCK_KIND_TABLE(ENUM_AS_CONSTANT) LOCK_KIND_COUNT };
enum span_part { PART_TABLE(ENUM_AS_CONSTANT) PART_COUNT };
enum stamp_problem { STAMP_PROBLEM_TABLE(ENUM_AS_CONSTANT) STAMP_PROBLEM_COUNT };

// clang-format on

extern const struct text state_names[STATE_COUNT];
extern const struct text reason_names[REASON_COUNT];
extern const struct text gc_trigger_names[GC_TRIGGER_COUNT];
extern const struct text gc_major_names[GC_MAJOR_COUNT];
extern const struct text kind_names[KIND_COUNT];
extern const struct text native_role_names[NATIVE_ROLE_COUNT];
extern const struct text span_end_names[SPAN_END_COUNT];
extern const struct text lock_action_names[LOCK_ACTION_COUNT];
extern const struct text lock_kind_names[LOCK_KIND_COUNT];
extern const struct text part_names[PART_COUNT];
extern const struct text stamp_problem_names[STAMP_PROBLEM_COUNT];

// The position of `name` in one of the lists above, or 0.
int enum_index(const struct text *names, int count, struct text name);

static inline bool state_ends_thread(enum state state) { return state == STATE_DIED || state == STATE_ABSENT; }
static inline bool state_holds_gvl(enum state state) { return state == STATE_RUNNING || state == STATE_GC; }
