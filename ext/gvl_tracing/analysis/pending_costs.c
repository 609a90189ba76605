#include "analysis/pending_costs.h"

#include <stdlib.h>

// Where samples are taken at all, preemptible code gives one sooner than this.
#define LONG_STRETCH (20 * MILLISECOND)

static struct profile_row *entry_for(struct bill *bill, uint32_t site, enum kind kind, int64_t now, uint32_t *entries) {
  uint64_t key = (uint64_t)site * KIND_COUNT + kind;
  struct profile_row *entry = map_get(&bill->samples, key);
  if (entry) return entry;

  entry = calloc(1, sizeof *entry);
  if (!entry || !map_put(&bill->samples, key, entry)) {
    free(entry);
    return NULL;
  }
  entry->at = now;
  ++*entries;
  return entry;
}

static void subtract(struct cost *from, struct cost cost) { cost_add(from, (struct cost){-cost.caused, -cost.held}); }

static void take_stretch(struct bill *bill, struct profile_row *entry) {
  cost_add(&entry->exact, bill->stretch);
  subtract(&bill->rest, bill->stretch);
  subtract(&bill->uncovered, bill->stretch);
  bill->stretch = (struct cost){0};
}

void bill_add_sample(struct bill *bill, const struct event *event, uint32_t site, uint32_t waiters, uint32_t *entries) {
  const struct sample *sample = &event->sample;
  if (*entries >= BILL_MAX_ENTRIES && !map_get(&bill->samples, (uint64_t)site * KIND_COUNT + sample->kind)) site = 0;
  struct profile_row *entry = entry_for(bill, site, sample->kind, event->time, entries);
  if (!entry) return;

  if (sample->kind == KIND_GC) {
    cost_add(&entry->exact, bill->unsampled_gc);
    subtract(&bill->gc, bill->unsampled_gc);
    bill->unsampled_gc = (struct cost){0};
    return;
  }
  if (sample->kind == KIND_C_CALL) {
    take_stretch(bill, entry);
  } else {
    double interval = sample->interval > 0 ? (double)sample->interval : 1;
    entry->held_weight += interval;
    entry->caused_weight += interval * waiters;
  }
  cost_add(&bill->covered, bill->uncovered);
  bill->uncovered = bill->stretch = (struct cost){0};
}

void bill_set_stretch_aside(struct bill *bill, int64_t now, uint32_t *entries) {
  if (bill->stretch.held < LONG_STRETCH) return;

  struct profile_row *entry = entry_for(bill, 0, KIND_UNKNOWN, now, entries);
  if (entry) take_stretch(bill, entry);
}

void bill_pay(struct bill *bill, struct summary *summary, struct profile_key key, uint32_t *entries) {
  int64_t at = bill->opened_at;
  if (bill->rest.held || bill->waited) {
    key.kind = KIND_UNKNOWN;
    summary_charge(summary, key, &(struct profile_row){at, bill->waited, .rest = bill->rest, bill->covered});
  }
  if (bill->gc.held) {
    key.kind = KIND_GC;
    summary_charge(summary, key, &(struct profile_row){at, .exact = bill->gc});
  }
  for (size_t i = 0; i < bill->samples.capacity; i++) {
    const struct map_entry *entry = &bill->samples.entries[i];
    if (!entry->value) continue;

    key.site = (uint32_t)(entry->key / KIND_COUNT);
    key.kind = (uint32_t)(entry->key % KIND_COUNT);
    summary_charge(summary, key, entry->value);
    free(entry->value);
    --*entries;
  }
  map_free(&bill->samples);
  *bill = (struct bill){0};
}
