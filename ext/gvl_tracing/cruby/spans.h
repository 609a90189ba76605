// Users' spans, as the threads that open them see them.
//
// A thread's open spans form one stack: those of the running fiber, on top of those of the fibers that resumed it. When
// a fiber yields, its spans are paused and parked on it. When it transfers, the whole stack is. So time is always
// charged to the code that runs, and an abandoned fiber is collected with its spans.
//
// Every function is for a thread that holds its GVL. Those that take a struct never call Ruby code, so an interrupt
// cannot leave a stack half changed.
#pragma once

#include "cruby/tracer.h"

enum span_status { SPAN_IS_UNRECORDED, SPAN_IS_OPEN, SPAN_IS_PAUSED, SPAN_IS_CLOSED };

// What delayed a span, in cycles. Unlike its totals, these need no live counters.
struct span_waits {
  int64_t gvl, lock, pool, gc;
};

// The data of a Ruby object, `self`, which marks and pins the other objects. An open span is kept alive by its thread's
// slot, and a paused one by its fiber.
struct live_span {
  VALUE self;
  VALUE fiber;            // That opened it. Nil while parked on that fiber, and once closed.
  VALUE name;             // From ruby_text_frozen.
  VALUE attributes;       // As given, or nil.
  VALUE late_attributes;  // Set since, or nil.
  struct live_span *next; // While open, the span outside it. While paused, the one inside it.
  enum span_status status;
  bool raised;
  bool has_waits;         // False if it was never recorded, or its thread was lost while it was open.
  bool has_locks, has_gc; // Whether those were being measured as it opened, and whenever its waits were read since.
  uint64_t id;
  uint32_t tid, depth;
  uint16_t slot;
  uint64_t began, ended; // In cycles, like the totals, which mean something only while the live counters are open.
  struct totals totals, counters_at_open;
  struct span_waits waits;      // While it is open, less its thread's counters as of the opening.
  double nanoseconds_per_cycle; // 0 until the totals are final.
};

void spans_init(void);

// Whether anything would see a span that opened now: a recording, a subscriber or a probe.
bool spans_are_wanted(void);

// The id of the latest span.
uint64_t spans_last_id(void);

// `attributes` are the span's own, packed. Leaves the span unrecorded while hooks are inactive, or too deep.
void span_open(struct live_span *span, struct text attributes);

// Any thread may close or rename a span. Closing returns whether its totals are whole: they are not if the hooks were
// off for a while, or its thread has ended.
bool span_close(struct live_span *span, struct text late_attributes);
void span_note_renamed(struct live_span *span);

// Records packed attributes now, not at the span's end, by pausing and resuming it. Does nothing unless it is open.
void span_record_attributes(struct live_span *span, struct text attributes);

// The totals so far of a span that is open on the calling thread. False if they are not being kept.
bool span_read_totals(const struct live_span *span, struct totals *totals);

// The waits so far. False if the span is open on another thread, or has none.
bool span_read_waits(struct live_span *span, struct span_waits *waits);

void spans_record_mark(struct text name, struct text attributes);

// Tells a new recording of the spans that are open already.
void spans_reopen(struct traced_thread *thread);

// A loss pauses every span in the recording. This opens the caller's again, if there has been one since the last call.
void spans_restate_after_loss(struct traced_thread *thread);

// For the main Ractor. Fibers are followed from the first span until this call, which forgets the spans that are open.
void spans_stop_following_fibers(void);

// For the main Ractor's holder. From now on, a switch of fibers clears its thread's `fiber_since`.
// Opening a span does this too.
void spans_follow_fibers(void);
