#include "analysis/pending_costs.h"

#include <stdlib.h>

// From Ruby 3.3, preemptible code that is being sampled gives a sample sooner than this.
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

// Up to `held` of the time, with its share of the waiting.
static struct cost part_of(struct cost cost, int64_t held) {
  if (held >= cost.held) return cost;
  return (struct cost){(int64_t)((double)cost.caused * ((double)held / (double)cost.held)), held};
}

// Claims up to `held` of the time since the last sample, the oldest first.
static void claim(struct pending_costs *costs, struct profile_row *entry, int64_t held) {
  if (held <= 0) return;
  struct cost earlier = part_of(costs->before_cut, held), cost = part_of(costs->c_call_limit, held - earlier.held);
  entry->carried += earlier.caused;
  costs->undecided -= earlier.caused;
  subtract(&costs->before_cut, earlier);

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
  costs->since_sample = costs->c_call_limit = costs->before_cut = (struct cost){0};
}

struct cost pending_costs_suspend_c_call(struct pending_costs *costs, int64_t now, uint32_t *entries) {
  struct cost so_far = costs->before_cut;
  cost_add(&so_far, costs->c_call_limit);
  struct profile_row *entry = so_far.held >= LIKELY_C_CALL ? entry_for(costs, 0, KIND_UNKNOWN, now, entries) : NULL;
  if (!entry) return (struct cost){0};

  claim(costs, entry, INT64_MAX);
  entry->carried -= so_far.caused;
  return so_far;
}

void pending_costs_resume_c_call(struct pending_costs *costs, uint64_t hold, struct cost so_far) {
  costs->hold = hold;
  costs->before_cut = so_far;
  costs->undecided = so_far.caused;
}

void pending_costs_flush(struct pending_costs *costs, struct summary *summary, struct profile_key key,
                         uint32_t *entries) {
  int64_t at = costs->opened_at;
  if (costs->unclaimed.held || costs->waited || costs->undecided) {
    key.kind = KIND_UNKNOWN;
    summary_charge(
        summary, key,
        &(struct profile_row){at, costs->waited, costs->undecided, .unclaimed = costs->unclaimed, costs->sampled});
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
