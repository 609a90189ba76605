#include "prediction/draft.h"

#include "util/cycles.h"

#define LONGEST_RETRY (100 * MICROSECOND)

// How far back a sample or a release may reach, so that one long script cannot take quadratic time.
enum { MOST_STEPS_BACK = 4096 };

static size_t earliest_in_reach(const struct draft *draft) {
  return draft_count(draft) > MOST_STEPS_BACK ? draft_count(draft) - MOST_STEPS_BACK : 0;
}

static void insert(struct draft *draft, size_t index, struct draft_entry entry) {
  if (!buffer_reserve(&draft->entries, sizeof entry)) return;

  memmove(draft_entry(draft, index + 1), draft_entry(draft, index), (draft_count(draft) - index) * sizeof entry);
  *draft_entry(draft, index) = entry;
  draft->entries.size += sizeof entry;
}

void draft_add(struct draft *draft, struct draft_entry entry) {
  struct draft_entry *last = draft_count(draft) ? draft_entry(draft, draft_count(draft) - 1) : NULL;
  if (last && last->step.kind == entry.step.kind && step_holds_gvl(entry.step)) {
    last->step = step_of(entry.step.kind, (int64_t)last->step.value + (int64_t)entry.step.value);
  } else {
    buffer_append(&draft->entries, &entry, sizeof entry);
  }
}

void draft_reclassify(struct draft *draft, enum step_kind kind, int64_t time) {
  for (size_t index = draft_count(draft), earliest = earliest_in_reach(draft); time > 0 && index-- > earliest;) {
    struct draft_entry *entry = draft_entry(draft, index);
    if (entry->step.kind == STEP_WAIT || entry->step.kind == STEP_ANSWER) return;
    if (entry->step.kind != STEP_RUBY) continue;

    int64_t kept = (int64_t)entry->step.value - time;
    if (kept > 0) {
      entry->step = step_of(STEP_RUBY, kept);
      insert(draft, index + 1, (struct draft_entry){step_of(kind, time), entry->began + kept});
    } else {
      entry->step = step_of(kind, (int64_t)entry->step.value);
    }
    time = -kept;
  }
}

void draft_leave(struct draft *draft, uint32_t name, int64_t now) {
  size_t inner = 0;
  for (size_t index = draft_count(draft); index-- > 0;) {
    struct step *step = &draft_entry(draft, index)->step;
    inner += step->kind == STEP_LEAVE;
    if (step->kind != STEP_ENTER || inner--) continue;

    *step = step_of(STEP_ENTER, name);
    draft_add(draft, (struct draft_entry){{STEP_LEAVE}, now});
    return;
  }
}

// The index after the last release of the lock, if that is in reach; or else the earliest that is.
static size_t after_last_release(const struct draft *draft, uint32_t lock) {
  size_t index = draft_count(draft);
  for (; index > earliest_in_reach(draft); index--) {
    struct step step = draft_entry(draft, index - 1)->step;
    if (step.kind == STEP_ANSWER || (step.kind == STEP_RELEASE && step.value == lock)) break;
  }
  return index;
}

// Whether the thread has just been woken for the lock, and found that another had taken it first.
static bool lost_the_race(const struct draft *draft, uint32_t lock) {
  if (draft_count(draft) < 3) return false;

  const struct draft_entry *last = draft_entry(draft, draft_count(draft) - 1);
  return last[-2].step.kind == STEP_ACQUIRE && last[-1].step.kind == STEP_RELEASE && last[-1].step.value == lock &&
         last->step.kind == STEP_RUBY && last->step.value < LONGEST_RETRY;
}

void draft_wait_for_lock(struct draft *draft, uint32_t lock, int64_t now) {
  if (lost_the_race(draft, lock)) return;

  draft_add(draft, (struct draft_entry){step_of(STEP_ACQUIRE, lock), now});
  draft_add(draft, (struct draft_entry){step_of(STEP_RELEASE, lock), now});
}

void draft_release_lock(struct draft *draft, uint32_t lock, bool after_waiting, int64_t since, int64_t now) {
  size_t earliest = after_last_release(draft, lock), index = draft_count(draft);
  struct step *assumed = earliest ? &draft_entry(draft, earliest - 1)->step : NULL;
  if (after_waiting && assumed && assumed->kind == STEP_RELEASE && assumed->value == lock) {
    *assumed = (struct step){STEP_NONE};
  } else {
    while (index > earliest && draft_entry(draft, --index)->began > since) continue;
    insert(draft, index, (struct draft_entry){step_of(STEP_ACQUIRE, lock), since});
  }
  draft_add(draft, (struct draft_entry){step_of(STEP_RELEASE, lock), now});
}

struct script draft_copy(const struct draft *draft, size_t from, size_t to, struct buffer *steps) {
  struct script script = {(uint32_t)(steps->size / sizeof(struct step)), (uint32_t)(to - from)};
  for (size_t index = from; index < to; index++)
    buffer_append(steps, &draft_entry(draft, index)->step, sizeof(struct step));
  return script;
}

void draft_drop(struct draft *draft, size_t count) {
  if (count) buffer_remove(&draft->entries, draft->entries.bytes, count * sizeof(struct draft_entry));
}
