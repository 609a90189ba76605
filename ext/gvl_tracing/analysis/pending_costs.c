#include "analysis/pending_costs.h"

#include <stdlib.h>

// Where samples are taken at all, preemptible code gives one sooner than this.
#define LIKELY_C_CALL (20 * MILLISECOND)

static struct profile_row *entry_for(struct pending_costs *costs, uint32_t site, enum kind kind, int64_t now,
                                     uint32_t *entries) {
  uint64_t key = (uint64_t)site * KIND_COUNT + kind;
  struct profile_row *entry = map_get(&costs->samples, key);
  if (entry) return entry;

  entry = calloc(1, sizeof *entry);
  if (!entry || !map_put(&costs->samples, key, entry)) {
    free(entry);
    return NULL;
  }
  entry->at = now;
  ++*entries;
  return entry;
}

static void subtract(struct cost *from, struct cost cost) { cost_add(from, (struct cost){-cost.caused, -cost.held}); }

// Claims up to `held` of the time since the last sample, with its share of the waiting.
static void claim(struct pending_costs *costs, struct profile_row *entry, int64_t held) {
  struct cost cost = costs->c_call_limit;
  if (held <= 0) return;
  if (held < cost.held) cost = (struct cost){(int64_t)((double)cost.caused * ((double)held / (double)cost.held)), held};
  cost_add(&entry->exact, cost);
  subtract(&costs->unclaimed, cost);
  subtract(&costs->since_sample, cost);
  subtract(&costs->c_call_limit, cost);
}

void pending_costs_add_sample(struct pending_costs *costs, const struct event *event, uint32_t site, uint32_t waiters,
                              uint32_t *entries) {
  const struct sample *sample = &event->sample;
  if (*entries >= PENDING_COSTS_MAX_ENTRIES && !map_get(&costs->samples, (uint64_t)site * KIND_COUNT + sample->kind))
    site = 0;
  struct profile_row *entry = entry_for(costs, site, sample->kind, event->time, entries);
  if (!entry) return;

  if (sample->kind == KIND_GC) {
    cost_add(&entry->exact, costs->gc_since_sample);
    subtract(&costs->gc, costs->gc_since_sample);
    costs->gc_since_sample = (struct cost){0};
    return;
  }
  if (sample->partial) {
    claim(costs, entry, sample->interval);
    return;
  }
  if (sample->kind == KIND_C_CALL) {
    claim(costs, entry, INT64_MAX);
  } else {
    double interval = sample->interval > 0 ? (double)sample->interval : 1;
    entry->held_weight += interval;
    entry->caused_weight += interval * waiters;
  }
  cost_add(&costs->sampled, costs->since_sample);
  costs->since_sample = costs->c_call_limit = (struct cost){0};
}

void pending_costs_reserve_c_call(struct pending_costs *costs, int64_t now, uint32_t *entries) {
  if (costs->c_call_limit.held < LIKELY_C_CALL) return;

  struct profile_row *entry = entry_for(costs, 0, KIND_UNKNOWN, now, entries);
  if (entry) claim(costs, entry, INT64_MAX);
}

void pending_costs_flush(struct pending_costs *costs, struct summary *summary, struct profile_key key,
                         uint32_t *entries) {
  int64_t at = costs->opened_at;
  if (costs->unclaimed.held || costs->waited) {
    key.kind = KIND_UNKNOWN;
    summary_charge(summary, key,
                   &(struct profile_row){at, costs->waited, .unclaimed = costs->unclaimed, costs->sampled});
  }
  if (costs->gc.held) {
    key.kind = KIND_GC;
    summary_charge(summary, key, &(struct profile_row){at, .exact = costs->gc});
  }
  for (size_t i = 0; i < costs->samples.capacity; i++) {
    const struct map_entry *entry = &costs->samples.entries[i];
    if (!entry->value) continue;

    key.site = (uint32_t)(entry->key / KIND_COUNT);
    key.kind = (uint32_t)(entry->key % KIND_COUNT);
    summary_charge(summary, key, entry->value);
    free(entry->value);
    --*entries;
  }
  map_free(&costs->samples);
  *costs = (struct pending_costs){0};
}
