// Adds one summary to another. Ids are each summary's own, so every row is looked up again by what it stands for.
#include "analysis/sites.h"

struct merge {
  struct summary *into;
  const struct summary *from;
};

static uint32_t thread_in(struct merge merge, uint32_t id) {
  if (!id) return 0;

  const struct thread_figures *figures = &((const struct thread_row *)table_row(&merge.from->threads, id))->figures;
  enum priority priority = priority_of(figures->caused, figures->time[STATE_WANTS_GVL]);
  return table_add(&merge.into->threads, intern_key(&merge.from->threads.keys, id), priority);
}

static uint32_t span_in(struct merge merge, uint32_t id) {
  if (!id || id == NO_SPAN) return id;

  const struct span_row *row = table_row(&merge.from->spans, id);
  enum priority priority = priority_of(row->totals.caused + row->stall.duration, row->totals.waited);
  return table_add(&merge.into->spans, intern_key(&merge.from->spans.keys, id), priority);
}

static uint32_t link_in(struct merge merge, uint32_t id) {
  return id ? table_add(&merge.into->links, intern_key(&merge.from->links.keys, id), PRIORITY_ORDINARY) : 0;
}

static uint32_t word_in(struct merge merge, uint32_t id) {
  return id ? summary_add_word(merge.into, intern_key(&merge.from->words, id)) : 0;
}

static uint32_t stack_in(struct merge merge, uint32_t id) {
  struct frame frames[STACK_MAX_DEPTH];
  return id ? summary_add_stack(merge.into, symbols_stack(&merge.from->symbols, id, frames)) : 0;
}

static uint32_t site_in(struct merge merge, uint32_t id) {
  if (!id) return 0;

  const struct site_key *site = table_key(&merge.from->sites, id);
  struct site_key same = {stack_in(merge, site->stack)};
  same.method = word_in(merge, site->method);
  same.location = word_in(merge, site->location);
  same.noticed_at = word_in(merge, site->noticed_at);
  return sites_add_key(merge.into, same);
}

static void merge_process(struct merge merge) {
  size_t count;
  const struct process_row *later = summary_processes(merge.from, &count);
  if (!count) return;
  if (!merge.into->processes.size) {
    summary_add_process(merge.into, later);
    return;
  }
  struct process_row *row = (struct process_row *)(void *)merge.into->processes.bytes;
  row->ended = later->ended;
  row->waiting_now = later->waiting_now;
  row->held += later->held;
  row->waited += later->waited;
  row->unattributed += later->unattributed;
  row->gc += later->gc;
  row->lost += later->lost;
}

static void merge_thread(struct merge merge, uint32_t id) {
  const struct thread_row *later = table_row(&merge.from->threads, id);
  uint32_t same = thread_in(merge, id);
  struct thread_row *row = table_row(&merge.into->threads, same);
  thread_figures_merge(&row->figures, &later->figures);
  if (!same) return;

  row->pid = later->pid;
  row->other_ractor = later->other_ractor;
  if (later->name.size) text_assign(&row->name, later->name);
  if (later->lane) summary_open_lane(merge.into, row, later->lane->grid);
  if (later->lane && row->lane) lane_merge(row->lane, later->lane);
}

static void merge_span(struct merge merge, uint32_t id) {
  struct span_row row = *(const struct span_row *)table_row(&merge.from->spans, id);
  row.longest.thread = thread_in(merge, row.longest.thread);
  row.most_caused.thread = thread_in(merge, row.most_caused.thread);
  row.stall.thread = thread_in(merge, row.stall.thread);
  row.stall.site = site_in(merge, row.stall.site);
  summary_add_span(merge.into, span_in(merge, id), &row);
}

static void merge_profile_row(struct merge merge, uint32_t id) {
  struct profile_key key = *(const struct profile_key *)table_key(&merge.from->profile, id);
  key.span = span_in(merge, key.span);
  key.thread = thread_in(merge, key.thread);
  key.link = link_in(merge, key.link);
  key.site = site_in(merge, key.site);
  summary_charge(merge.into, key, table_row(&merge.from->profile, id));
}

void summary_merge(struct summary *into, const struct summary *from) {
  struct merge merge = {into, from};
  merge_process(merge);
  for (uint32_t id = 0; id <= table_last(&from->threads); id++) merge_thread(merge, id);
  for (uint32_t id = 0; id <= table_last(&from->spans); id++) merge_span(merge, id);
  for (uint32_t id = 1; id <= table_last(&from->profile); id++) merge_profile_row(merge, id);

  into->threads.overflowed |= from->threads.overflowed;
  into->spans.overflowed |= from->spans.overflowed;
  into->sites.overflowed |= from->sites.overflowed;
  into->profile.overflowed |= from->profile.overflowed;
  into->links.overflowed |= from->links.overflowed;
  into->stacks_overflowed |= from->stacks_overflowed;
  into->failed |= from->failed;
}
