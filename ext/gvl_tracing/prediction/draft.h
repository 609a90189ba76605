// One thread's latest steps, while later events may still change them: a sample tells afterwards what kind of code ran,
// and a release that a lock was held. All zeroes is an empty draft. Running out of memory sets `entries.failed`.
#pragma once

#include "prediction/workload.h"

struct draft_entry {
  struct step step;
  int64_t began;
  bool awaits_work; // A STEP_WAIT on a queue or a condition.
};

struct draft {
  struct buffer entries;
};

static inline size_t draft_count(const struct draft *draft) { return draft->entries.size / sizeof(struct draft_entry); }

static inline struct draft_entry *draft_entry(const struct draft *draft, size_t index) {
  return (struct draft_entry *)(void *)draft->entries.bytes + index;
}

// Neighbouring steps of one kind that hold the GVL become one.
void draft_add(struct draft *draft, struct draft_entry entry);

// Gives another kind to the last `time` of STEP_RUBY since the last wait or answer.
void draft_reclassify(struct draft *draft, enum step_kind kind, int64_t time);

// Ends the innermost span, whose name is known only now.
void draft_leave(struct draft *draft, uint32_t name, int64_t now);

// A lock leaves no event unless someone waits for it. So a thread that has waited is taken to release it at once, until
// a release that wakes another shows how long it was held.
void draft_wait_for_lock(struct draft *draft, uint32_t lock, int64_t now);

// The lock has been held since `since` at least, or since the wait for it if `after_waiting`.
void draft_release_lock(struct draft *draft, uint32_t lock, bool after_waiting, int64_t since, int64_t now);

// Appends the steps from `from` to before `to`.
struct script draft_copy(const struct draft *draft, size_t from, size_t to, struct buffer *steps);

// Removes the first `count` steps.
void draft_drop(struct draft *draft, size_t count);
