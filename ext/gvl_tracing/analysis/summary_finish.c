// Finishes a summary: divides the unclaimed time among the samples by their weights, and puts the strips on one grid.
#include "analysis/summary.h"

#include <stdlib.h>

// Hands out whole nanoseconds in proportion to weights. Claims come in the order in which `weight` was summed, so the
// last one brings `claimed` to exactly that, and nothing is lost to rounding.
struct divider {
  int64_t amount, given;
  double weight, claimed;
};

// The unclaimed time of one span name, or of one thread outside spans.
struct estimate {
  struct divider caused, held;
  struct cost sampled;
  bool nobody_waited; // At any of its samples.
};

static int64_t claim(struct divider *divider, double weight) {
  if (weight <= 0) return 0;

  divider->claimed += weight;
  double due = (double)divider->amount * (divider->claimed / divider->weight);
  int64_t before = divider->given;
  divider->given = due < (double)divider->amount ? (int64_t)due : divider->amount;
  return divider->given - before;
}

static struct estimate *estimate_of(const struct summary *summary, struct estimate *estimates, uint32_t row) {
  const struct profile_key *key = table_key(&summary->profile, row);
  return &estimates[key->span == NO_SPAN ? table_last(&summary->spans) + 1 + key->thread : key->span];
}

static void fill(struct estimate *estimate, const struct profile_row *row) {
  estimate->caused.amount += row->unclaimed.caused;
  estimate->held.amount += row->unclaimed.held;
  estimate->caused.weight += row->caused_weight;
  estimate->held.weight += row->held_weight;
  cost_add(&estimate->sampled, row->sampled);
}

static bool is_mostly(int64_t part, int64_t whole) { return (double)part >= 0.9 * (double)whole; }

static void share(struct estimate *estimate, struct profile_row *row) {
  row->total = row->exact;
  if (estimate->held.weight <= 0) cost_add(&row->total, row->unclaimed);
  if (row->held_weight <= 0) return;

  if (estimate->caused.weight <= 0) {
    estimate->nobody_waited = true;
    estimate->caused.weight = estimate->held.weight;
  }
  row->total.caused += claim(&estimate->caused, estimate->nobody_waited ? row->held_weight : row->caused_weight);
  row->total.held += claim(&estimate->held, row->held_weight);
  row->estimated = estimate->caused.amount
                       ? estimate->nobody_waited || !is_mostly(estimate->sampled.caused, estimate->caused.amount)
                       : !is_mostly(estimate->sampled.held, estimate->held.amount);
}

static void share_all(struct summary *summary) {
  struct estimate *estimates =
      calloc((size_t)table_last(&summary->spans) + table_last(&summary->threads) + 2, sizeof *estimates);
  if (!estimates) {
    summary->failed = true;
    return;
  }
  const struct table *profile = &summary->profile;
  for (uint32_t id = 0; id <= table_last(profile); id++)
    fill(estimate_of(summary, estimates, id), table_row(profile, id));
  for (uint32_t id = 0; id <= table_last(profile); id++)
    share(estimate_of(summary, estimates, id), table_row(profile, id));
  free(estimates);
}

static void align_strips(struct summary *summary) {
  size_t count;
  const struct process_row *processes = summary_processes(summary, &count);
  for (size_t i = 0; i < count; i++) {
    if (i == 0 || processes[i].began < summary->began) summary->began = processes[i].began;
    if (i == 0 || processes[i].ended > summary->ended) summary->ended = processes[i].ended;
  }
  summary->grid = grid_covering(summary->began, summary->ended);
  for (uint32_t id = 0; id <= table_last(&summary->threads); id++) {
    struct thread_row *thread = table_row(&summary->threads, id);
    if (thread->strip) activity_strip_regrid(thread->strip, summary->grid);
    history_shrink(&thread->history, history_limit(table_last(&summary->threads)));
  }
}

void summary_finish(struct summary *summary) {
  share_all(summary);
  align_strips(summary);
}
