// Decides when the flight recorder dumps.
//
// An alert opens when a wait, a hold or a span passes its limit, even while that is still going on. A hold counts
// from the moment that another thread waits. The alert is ready for a dump when it has been seen in full:
//  - the hold that keeps threads waiting has ended, since a C call's stack is known only when it returns;
//  - the wait for a lock or a pool that opened it has ended, since a lock's holder is known only at its release;
//  - the spans that it delayed have closed, since a request gets its name last of all. They have GRACE_PERIOD_LIMIT.
// After ALERT_DEADLINE it is ready regardless.
//
// Whatever passes its limit during an alert, or during the rest of a hold that outlasts one, belongs to it. So one
// stall makes one dump, even without a cooldown.
//
// In the cooldown after a dump, a trigger fires only at WORSE_FACTOR times the longest that it has dumped. So a small
// stall hides no far worse one, and the dumps of one cooldown grow only with the logarithm of the worst stall's length.
//
// The triggers belong to the thread that feeds their timeline, which they borrow.
#pragma once

#include "model/alert.h"
#include "model/timeline.h"

#define ALERT_DEADLINE (5 * SECOND)
#define GRACE_PERIOD_LIMIT SECOND

enum { WORSE_FACTOR = 2 };

// The timeline's tracks need this as their `extra`.
struct trigger_track {
  bool delayed;            // By the open alert.
  bool waits_for_pool;     // One such wait may be several sleeps, since another thread can take a connection first.
  int64_t pool_wait_began; // While it does.
};

struct triggers {
  bool open;
  struct alert alert; // While open.

  // Private.
  struct timeline *timeline;
  int64_t limits[TRIGGER_COUNT], cooldown;
  int64_t covered_until, quiet_until, next_scan;
  int64_t longest[TRIGGER_COUNT]; // In the alerts since the last one that opened outside a cooldown.
  uint32_t blocker;               // The holder while someone waits, or 0.
  int64_t blocking_since;
  bool stalled;       // The blocker's hold is part of the latest alert.
  int64_t calm_since; // When `stalled` last became false, or else when the alert fired.
};

// In nanoseconds. A limit of 0 is none.
void triggers_init(struct triggers *triggers, struct timeline *timeline, const int64_t limits[TRIGGER_COUNT],
                   int64_t cooldown);

// Call these just before and just after the timeline takes an event.
void triggers_before(struct triggers *triggers, const struct event *event);
void triggers_after(struct triggers *triggers);

// Looks at what is still going on at the timeline's present.
void triggers_poll(struct triggers *triggers);

bool triggers_ready(const struct triggers *triggers);

// For a timeline without a holder. Whether no alert is open, and none can open before `until` unless an event comes.
bool triggers_are_idle(const struct triggers *triggers, int64_t until);

// Ends the open alert, and starts the cooldown.
void triggers_close(struct triggers *triggers);
