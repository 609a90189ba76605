// Turns samples' weights into time.
#include <stdlib.h>

#include "analysis/summary.h"

// Hands out whole nanoseconds in proportion to weights. Claims come in the order in which `weight` was summed, so the
// last one brings `claimed` to exactly that, and nothing is lost to rounding.
struct pot {
  int64_t amount, given;
  double weight, claimed;
};

// The rest of one span name, or of one thread outside spans.
struct pool {
  struct pot caused, held;
  struct cost covered;
  bool nobody_waited; // At any of its samples.
};

static int64_t claim(struct pot *pot, double weight) {
  if (weight <= 0) return 0;

  pot->claimed += weight;
  double due = (double)pot->amount * (pot->claimed / pot->weight);
  int64_t before = pot->given;
  pot->given = due < (double)pot->amount ? (int64_t)due : pot->amount;
  return pot->given - before;
}

static struct pool *pool_of(const struct summary *summary, struct pool *pools, uint32_t row) {
  const struct profile_key *key = table_key(&summary->profile, row);
  return &pools[key->span == NO_SPAN ? table_last(&summary->spans) + 1 + key->thread : key->span];
}

static void fill(struct pool *pool, const struct profile_row *row) {
  pool->caused.amount += row->rest.caused;
  pool->held.amount += row->rest.held;
  pool->caused.weight += row->caused_weight;
  pool->held.weight += row->held_weight;
  cost_add(&pool->covered, row->covered);
}

static bool is_mostly(int64_t part, int64_t whole) { return (double)part >= 0.9 * (double)whole; }

static void share(struct pool *pool, struct profile_row *row) {
  row->total = row->exact;
  if (pool->held.weight <= 0) cost_add(&row->total, row->rest);
  if (row->held_weight <= 0) return;

  if (pool->caused.weight <= 0) {
    pool->nobody_waited = true;
    pool->caused.weight = pool->held.weight;
  }
  row->total.caused += claim(&pool->caused, pool->nobody_waited ? row->held_weight : row->caused_weight);
  row->total.held += claim(&pool->held, row->held_weight);
  row->estimated = pool->caused.amount ? pool->nobody_waited || !is_mostly(pool->covered.caused, pool->caused.amount)
                                       : !is_mostly(pool->covered.held, pool->held.amount);
}

static void share_all(struct summary *summary) {
  struct pool *pools = calloc((size_t)table_last(&summary->spans) + table_last(&summary->threads) + 2, sizeof *pools);
  if (!pools) {
    summary->failed = true;
    return;
  }
  const struct table *profile = &summary->profile;
  for (uint32_t id = 0; id <= table_last(profile); id++) fill(pool_of(summary, pools, id), table_row(profile, id));
  for (uint32_t id = 0; id <= table_last(profile); id++) share(pool_of(summary, pools, id), table_row(profile, id));
  free(pools);
}

static void align_lanes(struct summary *summary) {
  size_t count;
  const struct process_row *processes = summary_processes(summary, &count);
  for (size_t i = 0; i < count; i++) {
    if (i == 0 || processes[i].began < summary->began) summary->began = processes[i].began;
    if (i == 0 || processes[i].ended > summary->ended) summary->ended = processes[i].ended;
  }
  summary->grid = grid_covering(summary->began, summary->ended);
  for (uint32_t id = 0; id <= table_last(&summary->threads); id++) {
    const struct thread_row *thread = table_row(&summary->threads, id);
    if (thread->lane) lane_regrid(thread->lane, summary->grid);
  }
}

void summary_finish(struct summary *summary) {
  share_all(summary);
  align_lanes(summary);
}
